"""What a pivot would change, for the person who approves it. It names fields and never quotes their values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import filterfalse, pairwise
from typing import NamedTuple

from clubhaul.api.conditions import clip
from clubhaul.api.rollout import Changes
from clubhaul.crds import compare_crds
from clubhaul.crds.upgrade import storage_version
from clubhaul.differences import Change, changes
from clubhaul.documents import Object, mappings_in
from clubhaul.install.pod_needs import pod_needs
from clubhaul.render.hooks import hook_names, split_hooks
from clubhaul.render.images import images_named, images_run
from clubhaul.render.manifests import CRD, RBAC, asks_to_be_kept, kind_of
from clubhaul.render.rules import Permission, allows, permissions_in
from clubhaul.resolve.selectors import matches, selector_problem

_EVERYWHERE = "cluster-wide"
_LISTED = 300
_CLUSTER_ROLE = (RBAC, "ClusterRole")
PRIVILEGES = "What the new permissions allow"
_SECTIONS = {
    "permissions_gained": "Permissions gained",
    "needs": "Its pods need",
    "crd_findings": "CRD findings",
    "migrations": "Stored objects to rewrite first",
    "hooks": "Hooks",
    "images_added": "Images added",
    "images_removed": "Images removed",
    "patches": "Patches",
    "added": "Objects added",
    "changed": "Objects changed",
    "removed": "Objects removed",
}
# A status and the history hold the permissions only as the lines that the applier's diff wrote.
_LINE = re.compile(r"(.+?), (cluster-wide|where it is bound|in \S+): (.+)")
_RULE = re.compile(r"([^\s.]+)\.?(\S*) \(([^()]*)\)")
_ROLE = re.compile(r"all that the ClusterRole (cluster-admin|admin|edit) allows")
_EVERYTHING = "do anything"
_READ, _WRITE = "get list watch", "create update patch"
_SECRETS, _PODS = "read every Secret", "run pods as any service account"
_OF_ROLES = {"cluster-admin": [_EVERYTHING], "admin": [_SECRETS, _PODS], "edit": [_SECRETS, _PODS]}
# What it can do, given any of these verbs on any of these resources of this group.
_PRIVILEGES = (
    (_EVERYTHING, "*", "*", "*"),
    (_SECRETS, _READ, "", "secrets"),
    ("write Secrets", _WRITE, "", "secrets"),
    ("give itself more permissions", "escalate bind", RBAC, "roles clusterroles"),
    ("act as others", "impersonate", "", "users groups serviceaccounts"),
    ("get a token of any service account", "create", "", "serviceaccounts/token"),
    (_PODS, "create", "", "pods"),
    (_PODS, _WRITE, "apps", "deployments daemonsets statefulsets replicasets"),
    (_PODS, _WRITE, "batch", "jobs cronjobs"),
    ("run commands in any pod", "create get", "", "pods/exec"),
)
# These resources are in no namespace, so a RoleBinding does not grant them.
_CLUSTER_PRIVILEGES = (
    ("run commands in any pod", "create get", "", "nodes/proxy"),
    ("change what others write", _WRITE, "admissionregistration.k8s.io", "mutatingwebhookconfigurations"),
)


@dataclass(frozen=True)
class Difference:
    permissions_gained: list[str]
    images_added: list[str]
    images_removed: list[str]
    added: list[str]
    changed: list[str]
    removed: list[str]


class _Grant(NamedTuple):
    subject: str
    place: str
    # With no verb, the resource names a role whose rules are not in the bundle.
    permission: Permission


def changes_between(
    old: list[Object], new: list[Object], patched: Sequence[str] = (), occasion: str | None = None
) -> Changes:
    """As a status holds them. `occasion` says which hooks run, if not those of an install or an upgrade."""
    lists = asdict(difference(old, new))
    before = {_title(obj): obj for obj in old if kind_of(obj) == CRD}
    pairs = [(before[_title(obj)], obj) for obj in new if _title(obj) in before]
    lists["crd_findings"] = [str(finding) for pair in pairs for finding in compare_crds(*pair).findings]
    if migrations := [line for pair in pairs for line in _migrations(*pair)]:
        lists["migrations"] = migrations
    lists["needs"] = [need.message for need in pod_needs(new)]
    lists["patches"] = list(patched)
    if hooks := list(hook_names(new, ("upgrade" if old else "install") if occasion is None else occasion, "delete")):
        lists["hooks"] = [f"{event}: {', '.join(names)}" for event, names in hooks]
    return Changes.model_validate({name: _shortened(lines) for name, lines in lists.items()})


def changes_along(old: list[Object], hops: Sequence[list[Object]], patched: Sequence[str]) -> Changes:
    """From end to end, with what only happens on the way."""
    whole = changes_between(old, hops[-1], patched)
    if hops[1:]:
        each = [changes_between(*pair) for pair in pairwise([old, *hops])]
        for name in ("crd_findings", "migrations", "hooks"):
            setattr(whole, name, list(dict.fromkeys(line for hop in each for line in getattr(hop, name) or ())))
        for hop in hops[:-1]:
            passing = {line.rpartition(" (")[0] for line in _permissions_gained(hops[-1], hop)}
            lines = [line for line in _permissions_gained(old, hop) if line.rpartition(" (")[0] in passing]
            whole.permissions_gained = list(dict.fromkeys([*whole.permissions_gained, *lines]))
    return whole


def _migrations(old: Object, new: Object) -> Iterator[str]:
    before, after = ({version["name"] for version in crd["spec"]["versions"]} for crd in (old, new))
    if (dropped := sorted(before - after)) and (storage := storage_version(old)) in after:
        yield f"{old['metadata']['name']}: any that are still stored in {' or '.join(dropped)}, as {storage}"


def _shortened(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _LISTED} more"] if lines[_LISTED:] else []
    return [clip(line, 1024) for line in lines[:_LISTED]] + more


def difference(old: Sequence[Object], new: Sequence[Object]) -> Difference:
    before, after = ({_title(obj): obj for obj in split_hooks(objects)[0]} for objects in (old, new))
    old_images, new_images = ({*images_run(objects), *images_named(objects)} for objects in (old, new))
    return Difference(
        permissions_gained=_permissions_gained(old, new),
        images_added=sorted(new_images - old_images),
        images_removed=sorted(old_images - new_images),
        added=sorted(after.keys() - before.keys()),
        changed=[
            line for title in sorted(after.keys() & before.keys()) if (line := change_of(before[title], after[title]))
        ],
        removed=sorted(title for title in before.keys() - after.keys() if not asks_to_be_kept(before[title])),
    )


def change_of(old: Object, new: Object) -> str:
    """An object with the fields that differ, or nothing."""
    fields = list(_changed_fields(old, new))
    return f"{_title(new)} ({', '.join(fields[:4])}{', ...' if fields[4:] else ''})" if fields else ""


def _title(obj: Object) -> str:
    metadata = obj["metadata"]
    return f"{obj['kind']} {'/'.join(filter(None, (metadata.get('namespace'), metadata['name'])))}"


def _changed_fields(old: Object, new: Object) -> Iterator[str]:
    def whole(change: Change) -> bool:
        return len(change.path) >= 4 or change.path[-1:] == ("annotations",) or isinstance(change.before, list)

    return (change.field for change in changes(old, new, whole=whole))


def cluster_permissions(objects: Sequence[Object]) -> list[str]:
    return _lines({grant for grant in _grants(objects) if grant.place == _EVERYWHERE})


def _permissions_gained(old: Sequence[Object], new: Sequence[Object]) -> list[str]:
    held: dict[tuple[str, str], set[Permission]] = defaultdict(set)
    for subject, place, permission in _grants(old):
        held[subject, place].add(permission)

    def covered(grant: _Grant) -> bool:
        wanted, sets = grant.permission, (held[grant.subject, place] for place in (grant.place, _EVERYWHERE))
        return any(allows(found, wanted) if wanted.verb else wanted in found for found in sets)

    return _lines(set(filterfalse(covered, _grants(new))))


def _lines(grants: set[_Grant]) -> list[str]:
    verbs: dict[str, list[str]] = {}
    for subject, place, p in sorted(grants, key=lambda g: (g.subject, g.place, g.permission[1:], g.permission.verb)):
        target = p.url or ".".join(filter(None, (p.resource, p.group))) + (p.name and f" named {p.name}")
        verbs.setdefault(f"{subject}, {place}: {target}", []).append(p.verb)
    return [f"{target} ({', '.join(found)})" if any(found) else target for target, found in verbs.items()]


def _grants(objects: Sequence[Object]) -> Iterator[_Grant]:
    rbac = [obj for obj in _with_aggregated_rules(objects) if kind_of(obj)[0] == RBAC]
    roles = {(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]): obj for obj in rbac}
    for obj in rbac:
        namespace = obj["metadata"].get("namespace")
        for label, value in (obj["metadata"].get("labels") or {}).items() if obj["kind"] == "ClusterRole" else ():
            if "/aggregate-to-" in label and value == "true":
                holders = f"Holders of the role {label.partition('/aggregate-to-')[2]}"
                yield from _spell_out(holders, "where it is bound", obj)
        reference = obj.get("roleRef") or {}
        kind, name = reference.get("kind", ""), reference.get("name", "")
        role = roles.get((kind, namespace if kind == "Role" else None, name))
        place = f"in {namespace}" if namespace else _EVERYWHERE
        for subject in obj.get("subjects") or ():
            home = subject.get("namespace") or (namespace if subject.get("kind") == "ServiceAccount" else None)
            who = f"{subject.get('kind')} {'/'.join(filter(None, (home, subject.get('name'))))}"
            if role is None or role.get("aggregationRule"):
                yield _Grant(who, place, Permission("", resource=f"all that the {kind} {name} allows"))
            if role is not None:
                yield from _spell_out(who, place, role)


def _spell_out(subject: str, place: str, role: Object) -> Iterator[_Grant]:
    return (_Grant(subject, place, permission) for permission in permissions_in(role.get("rules")))


def _with_aggregated_rules(objects: Sequence[Object]) -> list[Object]:
    """What Kubernetes' controller writes into a ClusterRole that has an aggregationRule."""
    roles = [obj for obj in objects if kind_of(obj) == _CLUSTER_ROLE]
    return [obj | {"rules": _rules(obj, roles)} if kind_of(obj) == _CLUSTER_ROLE else obj for obj in objects]


def _rules(role: Object, roles: list[Object]) -> list[Object]:
    reached = [role]
    for each in reached:
        rule = each.get("aggregationRule")
        for selector in mappings_in(rule.get("clusterRoleSelectors")) if isinstance(rule, dict) else ():
            if not selector_problem(selector):
                reached += [
                    r for r in roles if r not in reached and matches(selector, r["metadata"].get("labels") or {})
                ]
    return [rule for each in reached for rule in mappings_in(each.get("rules"))]


def sections_of(changes: Changes) -> dict[str, list[str]]:
    """By title, the weightiest first. That no permission is gained is worth saying too."""
    sections = {PRIVILEGES: privileges_of(changes.permissions_gained)}
    sections |= {title: getattr(changes, field) or [] for field, title in _SECTIONS.items()}
    # A name from a bundle must not be able to pass for a line of ours.
    return {
        title: [" ".join(line.split()) for line in lines] or ["none"]
        for title, lines in sections.items()
        if lines or title == _SECTIONS["permissions_gained"]
    }


def privileges_of(gained: Sequence[str]) -> list[str]:
    """A sentence for each holder and place. It names the well-known dangers, and not every one."""
    targets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in filter(None, map(_LINE.fullmatch, gained)):
        targets[line[1], line[2]].append(line[3])
    said = []
    for (holder, place), granted in targets.items():
        if privileges := list(dict.fromkeys(_privileges(granted, everywhere=place == "cluster-wide"))):
            where = "in the whole cluster" if place == "cluster-wide" else place
            said.append(f"{holder}, {where}: can {_EVERYTHING if _EVERYTHING in privileges else '; '.join(privileges)}")
    return said


def _privileges(targets: Sequence[str], *, everywhere: bool) -> Iterator[str]:
    rules = filter(None, map(_RULE.fullmatch, targets))
    held = {Permission(verb, rule[2], rule[1]) for rule in rules for verb in rule[3].split(", ")}
    for privilege, verbs, group, resources in _PRIVILEGES + _CLUSTER_PRIVILEGES * everywhere:
        if any(allows(held, Permission(verb, group, name)) for verb in verbs.split() for name in resources.split()):
            yield privilege
    for role in filter(None, map(_ROLE.fullmatch, targets)):
        yield from _OF_ROLES[role[1]]
