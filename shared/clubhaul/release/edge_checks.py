"""What the bundles' own files tell of a release: its new bundles, and each new edge."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from clubhaul import crds
from clubhaul.crds.findings import Each
from clubhaul.documents import Object
from clubhaul.documents.document import Steps
from clubhaul.errors import InputError
from clubhaul.install.diff import difference
from clubhaul.install.pod_needs import Need
from clubhaul.release.bundle_checks import found_at, lines_of_crd, rules_of
from clubhaul.release.content import NAMESPACE, WATCHED, Content
from clubhaul.release.findings import Finding, listing
from clubhaul.render.manifests import CRD, kind_of


def check_pods(new: Content, earlier: Sequence[Content]) -> Iterator[Finding]:
    """A need that the upgrade brings stops pods that run today. One that was there before is only worth knowing."""

    def is_old(need: Need) -> bool:
        same = [[n for n in old.needs if (n.kind, n.name) == (need.kind, need.name)] for old in earlier]
        return bool(same) and all(found and set(need.keys) <= set(found[0].keys) for found in same)

    for need in new.needs:
        if need.kind != "Namespace":
            yield new.finding_for(need, "error" if need.blocking and not is_old(need) else "warning")
        elif earlier and not is_old(need) and not _is_relaxed(need, earlier):
            yield new.finding_for(need, "warning")


def _is_relaxed(need: Need, earlier: Sequence[Content]) -> bool:
    return need.keys[0].endswith("=baseline") and all(any(n.kind == "Namespace" for n in old.needs) for old in earlier)


def check_edges(name: str, new: Content, earlier: Mapping[str, Content]) -> Iterator[Finding]:
    """`earlier` is by version. What holds for several edges into one bundle is told once."""
    changes: dict[crds.Finding, list[str]] = {}
    dropped: dict[str, list[str]] = {}
    permissions: dict[str, list[str]] = {}
    now = _crds(new)
    for version, old in earlier.items():
        for crd, was in _crds(old).items():
            if crd not in now:
                dropped.setdefault(crd, []).append(version)
            # No cluster serves v1beta1 any more, so none holds such a CRD.
            elif was != now[crd] and not was["apiVersion"].endswith("v1beta1"):
                for change in crds.compare_crds(was, now[crd]).findings:
                    changes.setdefault(change, []).append(version)
        for line in _gains(old, new):
            permissions.setdefault(line, []).append(version)

    def along(versions: list[str]) -> str:
        return f"From {listing(versions)} to {name}"

    documents = {crd: lines_of_crd(new.files, crd) for crd in {change.crd for change in changes}}
    for change, versions in changes.items():
        fix = "Keep what was valid, or make the change in a new version of the API."
        steps = _steps_of(change, now[change.crd])
        yield found_at(documents[change.crd], steps, "crd", "error", f"{along(versions)}: {change}.", fix)
    for crd, versions in dropped.items():
        message = f"{along(versions)}: the CRD {crd} is no longer shipped, so nothing maintains its objects."
        yield found_at(new.csv, ("spec", "customresourcedefinitions"), "crd", "error", message, "Keep shipping it.")
    for line, versions in permissions.items():
        message, fix = f"{along(versions)} it gains: {line}.", "Remove the rule, or tell those who approve upgrades."
        yield found_at(new.csv, _rule_for(line, new), "permissions", "warning", message, fix)


def _gains(old: Content, new: Content) -> list[str]:
    """With AllNamespaces, `permissions` hold cluster-wide, so only a narrower mode shows that one became so."""
    lines = difference(old.objects, new.objects).permissions_gained
    shared = {*old.install_modes} & {*new.install_modes}
    if shared & {"OwnNamespace", "SingleNamespace"}:
        namespace = NAMESPACE if "OwnNamespace" in shared else WATCHED
        # Some bundles declare a mode that their webhooks rule out.
        with suppress(InputError):
            gained = difference(old.watching(namespace), new.watching(namespace)).permissions_gained
            lines += [line for line in gained if ", cluster-wide: " in line and line not in lines]
    return lines


def dropped_modes(name: str, now: Collection[str], earlier: Mapping[str, Collection[str]]) -> Iterator[tuple[str, str]]:
    """The message and the fix for each. `earlier` is by version."""
    for mode in sorted({mode for modes in earlier.values() for mode in modes} - set(now)):
        versions = listing([version for version, modes in earlier.items() if mode in modes])
        yield (
            f"From {versions} to {name}: the install mode {mode} is dropped. Whoever runs it in that mode, "
            "or runs an operator that depends on that, cannot upgrade.",
            "Keep supporting it.",
        )


def _crds(content: Content) -> dict[str, Object]:
    return {obj["metadata"]["name"]: obj for obj in content.objects if kind_of(obj) == CRD}


def _steps_of(change: crds.Finding, crd: Object) -> Steps:
    names = [version["name"] for version in crd["spec"]["versions"]]
    if change.version not in names:
        return ("spec", "versions" if change.version else "scope" if change.change == "scope" else "names")
    steps: list[str | int] = ["spec", "versions", names.index(change.version), "schema", "openAPIV3Schema"]
    for step in change.path:
        steps += (
            ["items"] if step is Each.ITEM else ["additionalProperties"] if step is Each.VALUE else ["properties", step]
        )
    return tuple(steps)


def _rule_for(line: str, content: Content) -> Steps:
    """The first of the CSV's rules that names the resource and one of the verbs."""
    words = set(re.split(r"[ .,()]+", line.partition(": ")[2]))
    for steps, rule in rules_of(content.registry) if content.registry else ():
        targets = (*(rule.get("resources") or ()), *(rule.get("nonResourceURLs") or ()))
        if words.intersection(targets) and words.intersection(rule.get("verbs") or ()):
            return steps
    return ("spec", "install")
