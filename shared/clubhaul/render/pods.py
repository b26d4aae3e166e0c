"""The pods that a set of objects would run, and the objects that each refers to.

Nothing has checked these manifests yet, so a field of the wrong shape counts as absent. The API server reports it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from clubhaul.documents import Object, at, mapping_at, mappings_in
from clubhaul.render.manifests import Kind, kind_of

_TEMPLATES: dict[Kind, tuple[str, ...]] = {
    **{("apps", kind): ("spec", "template") for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    ("batch", "Job"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("", "Pod"): (),
}


class Reference(NamedTuple):
    kind: str
    name: str
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pod:
    # Such as "Deployment manager".
    workload: str
    namespace: str
    metadata: Object
    spec: Object

    @property
    def account(self) -> str:
        return str(self.spec.get("serviceAccountName") or self.spec.get("serviceAccount") or "default")

    @property
    def containers(self) -> list[Object]:
        return [*mappings_in(self.spec.get("initContainers")), *mappings_in(self.spec.get("containers"))]

    def own_references(self) -> Iterator[Reference]:
        """What must exist before any of its containers starts."""
        yield Reference("ServiceAccount", self.account)
        yield from _required("PriorityClass", self.spec, "priorityClassName")
        mounts = (
            mappings_in(holder.get(key)) for holder in self.containers for key in ("volumeMounts", "volumeDevices")
        )
        mounted = [mount.get("name") for found in mounts for mount in found]
        for volume in mappings_in(self.spec.get("volumes")):
            # The scheduler waits for every claim, but a kubelet sets up only the volumes that are mounted.
            yield from _required("PersistentVolumeClaim", volume.get("persistentVolumeClaim"), "claimName")
            if volume.get("name") in mounted:
                yield from _required("Secret", volume.get("secret"), "secretName")
                for source in (volume, *mappings_in(at(volume, "projected", "sources"))):
                    yield from _required("ConfigMap", source.get("configMap"))
                    yield from _required("Secret", source.get("secret"))


def container_references(container: Object) -> Iterator[Reference]:
    """What must exist before this one container starts."""
    for source in mappings_in(container.get("envFrom")):
        yield from _required("ConfigMap", source.get("configMapRef"))
        yield from _required("Secret", source.get("secretRef"))
    for variable in mappings_in(container.get("env")):
        yield from _required("ConfigMap", at(variable, "valueFrom", "configMapKeyRef"))
        yield from _required("Secret", at(variable, "valueFrom", "secretKeyRef"))


def pods_of(objects: Iterable[Object], *, idle: bool = False) -> Iterator[Pod]:
    """One for each workload, and only with `idle` for one that is scaled to zero or suspended."""
    for obj in objects:
        path = _TEMPLATES.get(kind_of(obj))
        if path is None or (not idle and (at(obj, "spec", "replicas") == 0 or at(obj, "spec", "suspend") is True)):
            continue
        spec = mapping_at(obj, *path, "spec")
        # A StatefulSet's own claims replace the volumes of the same names.
        if claims := [at(claim, "metadata", "name") for claim in mappings_in(at(obj, "spec", "volumeClaimTemplates"))]:
            spec = spec | {"volumes": [v for v in mappings_in(spec.get("volumes")) if v.get("name") not in claims]}
        workload = f"{obj['kind']} {obj['metadata']['name']}"
        yield Pod(workload, obj["metadata"].get("namespace") or "", mapping_at(obj, *path, "metadata"), spec)


def _required(kind: str, source: Any, field: str = "name") -> Iterator[Reference]:
    if isinstance(name := at(source, field), str) and name and not source.get("optional"):
        keys = (holder.get("key") for holder in (source, *mappings_in(source.get("items"))))
        yield Reference(kind, name, tuple(key for key in keys if key and isinstance(key, str)))
