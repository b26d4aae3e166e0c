"""What a bundle's pods need that the bundle does not ship.

    needs = pod_needs(objects)           # with no cluster: everything that the cluster must have
    live = [the object for each of to_look_up(objects) that exists]
    needs = pod_needs(objects, live)     # what is still missing

Nothing should be applied while a need is `blocking`. The others can be met only once the bundle is applied.
"""

import json
import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from clubhaul.documents import Object, at, mapping_at, mappings_in
from clubhaul.install.permissions import role_of
from clubhaul.install.pod_security import ENFORCE_LABEL, LEVELS, refused_by, strictest_level, violations
from clubhaul.render.components import BINDINGS, CLUSTER_ROLE
from clubhaul.render.manifests import RBAC, kind_of
from clubhaul.render.pods import Pod, Reference, container_references, pods_of
from clubhaul.render.rules import Permission, allows, permissions_in
from clubhaul.render.serving_certificates import asks_for_authority, requested_secrets

# A kind, a namespace and a name.
_Key = tuple[str, str, str]
_RESOURCES = {
    "ConfigMap": ("", "configmaps"),
    "PersistentVolumeClaim": ("", "persistentvolumeclaims"),
    "PriorityClass": ("scheduling.k8s.io", "priorityclasses"),
    "Secret": ("", "secrets"),
    "ServiceAccount": ("", "serviceaccounts"),
}
_BUILT_IN = {
    ("ConfigMap", "kube-root-ca.crt"),
    ("PriorityClass", "system-cluster-critical"),
    ("PriorityClass", "system-node-critical"),
    ("ServiceAccount", "default"),
}
# Resources whose controllers make a Secret, and where they name it. Otherwise it has the resource's name.
_SECRET_SOURCES = {
    ("cert-manager.io", "Certificate"): ("spec", "secretName"),
    ("external-secrets.io", "ExternalSecret"): ("spec", "target", "name"),
    ("bitnami.com", "SealedSecret"): ("spec", "template", "metadata", "name"),
}
_REASONS_SHOWN = 4


@dataclass(frozen=True)
class Need:
    # ConfigMap, PersistentVolumeClaim, PriorityClass, Secret, ServiceAccount, or Namespace for Pod Security.
    kind: str
    name: str
    # Empty for a PriorityClass and a Namespace.
    namespace: str
    # The keys that are read by name and are missing. For a Namespace, the label as key=value.
    keys: tuple[str, ...]
    # Such as "Deployment manager".
    workloads: tuple[str, ...]
    # The workload that may create it.
    creator: str = ""
    # The bundle ships it, or the cluster has it, but without these keys.
    shipped: bool = False
    exists: bool = False
    # Why the pods fail the stricter levels of Pod Security.
    reasons: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return api_version_of(self.kind)

    @property
    def blocking(self) -> bool:
        return not self.creator and not self.shipped

    @property
    def message(self) -> str:
        """Who needs what, and how to supply it."""
        who = f"{' and '.join(self.workloads)} need{'s' * (len(self.workloads) == 1)}"
        if self.kind == "Namespace":
            more = len(self.reasons) - _REASONS_SHOWN
            why = "; ".join(self.reasons[:_REASONS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
            what = f"the Pod Security level {self.keys[0].partition('=')[2]} in the namespace {self.name} ({why})"
            return f"{who} {what}. {'Allow' if self.exists else 'If that is stricter, allow'} it: {self._command()}"
        what = f"the {self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"
        keys = f"the key{'s' * (len(self.keys) > 1)} {', '.join(self.keys)}"
        if self.exists or self.shipped:
            when = "" if self.exists else " once the bundle is applied"
            return f"{who} {keys} in {what}. Add what is missing{when}: {self._command()}"
        what += f" with {keys}" if self.keys else ""
        step = f"{self.creator} may create it. If it does not, create" if self.creator else "Create"
        how = " with the size and class that suit." if self.kind == "PersistentVolumeClaim" else f": {self._command()}"
        return f"{who} {what}, which the bundle does not ship. {step} it{how}"

    def _command(self) -> str:
        if self.kind == "Namespace":
            words = ["label", "--overwrite", "namespace", self.name, *self.keys]
        elif self.exists or self.shipped:
            values = {"stringData" if self.kind == "Secret" else "data": dict.fromkeys(self.keys, "VALUE")}
            words = ["patch", self.kind.lower(), self.name, "--type=merge", "-p", json.dumps(values)]
        else:
            words = ["create", self.kind.lower(), *["generic"] * (self.kind == "Secret"), self.name]
            if self.kind == "PriorityClass":
                words.append("--value=NUMBER")
            elif self.kind != "ServiceAccount":
                words += [f"--from-literal={key}=VALUE" for key in self.keys or ["KEY"]]
        return shlex.join(["kubectl", *words, *(["-n", self.namespace] if self.namespace else [])])


def api_version_of(kind: str) -> str:
    return "scheduling.k8s.io/v1" if kind == "PriorityClass" else "v1"


def to_look_up(objects: list[Object]) -> list[_Key]:
    """What `pod_needs` takes as `live`, where it exists."""
    pods = list(pods_of(objects))
    return [
        *_unprovided(pods, objects, None),
        *(("Namespace", "", name) for name in {pod.namespace for pod in pods} if name),
    ]


def pod_needs(objects: list[Object], live: Iterable[Object] | None = None) -> list[Need]:
    """`live` has those of the needed objects that exist. It is None where there is no cluster to ask."""
    pods, live = list(pods_of(objects)), None if live is None else list(live)
    needs = _unprovided(pods, objects, live)
    creators = _creators(objects, pods, needs) if needs else {}
    found = [replace(need, creator=creators.get(key, "")) for key, need in sorted(needs.items())]
    return [*found, *_security_needs(pods, objects, live)]


def _unprovided(pods: list[Pod], objects: list[Object], live: list[Object] | None) -> dict[_Key, Need]:
    shipped, present = dict(_provided(objects)), dict(_provided(live))
    needs: dict[_Key, Need] = {}
    for pod in pods:
        read = (reference for container in pod.containers for reference in container_references(container))
        for reference in (*pod.own_references(), *read):
            key = _key(pod, reference)
            holders = [found[key] for found in (shipped, present) if key in found]
            lacking = {k for k in reference.keys if all(keys is not None and k not in keys for keys in holders)}
            if reference[:2] not in _BUILT_IN and (lacking or not holders):
                need = needs.get(key) or Need(key[0], key[2], key[1], (), (), "", key in shipped, key in present)
                workloads = tuple(dict.fromkeys((*need.workloads, pod.workload)))
                needs[key] = replace(need, keys=tuple(sorted({*need.keys, *lacking})), workloads=workloads)
    return needs


def _key(pod: Pod, reference: Reference) -> _Key:
    return reference.kind, "" if reference.kind == "PriorityClass" else pod.namespace, reference.name


def _provided(objects: list[Object] | None) -> Iterator[tuple[_Key, set[str] | None]]:
    """Each with its keys, or with None where a controller fills it. Those come last, so that they win."""
    for obj in objects or ():
        kind, namespace, name = obj["kind"], obj["metadata"].get("namespace") or "", obj["metadata"]["name"]
        if kind in _RESOURCES and kind_of(obj)[0] == _RESOURCES[kind][0]:
            keys = {key for field in ("data", "binaryData", "stringData") for key in mapping_at(obj, field)}
            keys |= {"service-ca.crt"} if asks_for_authority(obj) else set()
            yield (kind, namespace, name), None if obj.get("type") == "kubernetes.io/service-account-token" else keys
    for obj in objects or ():
        path = _SECRET_SOURCES.get(kind_of(obj))
        for name in [str(at(obj, *path) or obj["metadata"]["name"])] if path else requested_secrets(obj):
            yield ("Secret", obj["metadata"].get("namespace") or "", name), None


def _creators(objects: list[Object], pods: list[Pod], needs: dict[_Key, Need]) -> dict[_Key, str]:
    """Who may create each need: a pod that has the right, and can run without it."""
    held = [_permissions(objects, pod) for pod in pods]

    def creator(key: _Key, missing: Collection[_Key]) -> str:
        wanted = Permission("create", *_RESOURCES[key[0]], key[2], key[1])
        able = (pod for pod, rules in zip(pods, held, strict=True) if allows(rules, wanted) and _runs(pod, missing))
        return next((pod.workload for pod in able), "")

    # What nobody could create will be supplied first. What is left over here waits in a circle.
    waiting = {key for key, need in needs.items() if not need.shipped and creator(key, {key})}
    found: dict[_Key, str] = {}
    while more := {key: name for key in waiting if (name := creator(key, waiting))}:
        found |= more
        waiting -= more.keys()
    return found


def _runs(pod: Pod, missing: Collection[_Key]) -> bool:
    """Whether any container starts. Variables are read for one container at a time, init containers first."""

    def met(references: Iterable[Reference]) -> bool:
        return not any(_key(pod, reference) in missing for reference in references)

    first = pod.containers[:1] if pod.spec.get("initContainers") else pod.containers
    return met(pod.own_references()) and any(met(container_references(container)) for container in first)


def _permissions(objects: list[Object], pod: Pod) -> set[Permission]:
    writer = [{"verbs": ["create"], "apiGroups": [""], "resources": ["*"]}]
    everything = [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}]
    roles: dict[tuple[str, str, str], object] = {("ClusterRole", "cluster-admin", ""): everything}
    roles |= {("ClusterRole", name, ""): writer for name in ("admin", "edit")}
    for role in (obj for obj in objects if kind_of(obj) in (CLUSTER_ROLE, (RBAC, "Role"))):
        roles[role["kind"], role["metadata"]["name"], role["metadata"].get("namespace") or ""] = role.get("rules")
    names = [
        ("ServiceAccount", pod.account, pod.namespace),
        ("User", f"system:serviceaccount:{pod.namespace}:{pod.account}", None),
        ("Group", f"system:serviceaccounts:{pod.namespace}", None),
        ("Group", "system:serviceaccounts", None),
    ]
    held: set[Permission] = set()
    for binding in (obj for obj in objects if kind_of(obj) in BINDINGS):
        place = binding["metadata"].get("namespace") or ""
        for subject in mappings_in(binding.get("subjects")):
            home = subject.get("namespace") or place if subject.get("kind") == "ServiceAccount" else None
            if (subject.get("kind"), subject.get("name"), home) in names:
                held |= permissions_in(roles.get(role_of(binding)), place)
    return held


def _security_needs(pods: list[Pod], objects: list[Object], live: list[Object] | None) -> Iterator[Need]:
    def namespaces(among: list[Object]) -> dict[str, Object]:
        return {obj["metadata"]["name"]: obj for obj in among if kind_of(obj) == ("", "Namespace")}

    shipped, present = namespaces(objects), namespaces(live or [])
    for name in sorted({pod.namespace for pod in pods}):
        # A label that the bundle ships is the one that will hold.
        own = ENFORCE_LABEL in mapping_at(shipped.get(name), "metadata", "labels")
        judge = shipped[name] if own else None if live is None else present.get(name, {})
        found = [(pod.workload, violations(pod)) for pod in pods if pod.namespace == name]
        refused = {w: broken for w, every in found if (broken := every if judge is None else refused_by(judge, every))}
        if refused:
            broken = [violation for every in refused.values() for violation in every]
            broken.sort(key=lambda violation: LEVELS.index(violation.level))
            reasons = tuple(dict.fromkeys(violation.reason for violation in broken))
            label = f"{ENFORCE_LABEL}={strictest_level(broken)}"
            yield Need("Namespace", name, "", (label,), tuple(refused), "", own, judge is not None, reasons)
