"""A Helm release: which of its revisions runs, and the extension and first revision that it becomes.

A chart may render differently each time, as with a random password. So the first revision is the release's own
manifest, with the values that its objects have now. Only the CRDs that Helm never upgrades come from the chart.
"""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec

from clubhaul.api import ClusterExtension
from clubhaul.api.ref import Ref
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.catalog.charts import semver
from clubhaul.digests import fit_name
from clubhaul.documents import Object, at, dump_yaml
from clubhaul.errors import InputError
from clubhaul.install.ownership import collision, is_of_olm_v0, owner_of, release_of
from clubhaul.render.chart import with_helms_marks
from clubhaul.render.manifests import CRD, bundle_budget, kind_of, read_objects
from clubhaul.render.plain import placed
from clubhaul.takeover.live import as_live, differing
from clubhaul.takeover.marks import ADOPTED_FROM, Source

_MAX_RECORD_BYTES = 64 * 2**20
_SECRET, _JOB = ("", "Secret"), ("batch", "Job")
_WORKLOADS = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
# The objects that exist, by their identity in a manifest.
Live = Mapping[tuple[str, str, str, str], Object]


class _Metadata(msgspec.Struct):
    name: str
    version: str


class _Chart(msgspec.Struct):
    metadata: _Metadata


class _Info(msgspec.Struct):
    status: str


class Revision(msgspec.Struct, dict=True):
    """One record of a release, as Helm 3 and 4 store it."""

    name: str
    namespace: str
    number: int = msgspec.field(name="version")
    info: _Info
    chart: _Chart
    # What the user gave, without the chart's defaults.
    config: Object | None = None
    manifest: str = ""

    @cached_property
    def objects(self) -> list[Object]:
        source = f"Revision {self.number} of the release {self.name}"
        documents = list(read_objects(self.manifest.encode(), source, bundle_budget()))
        objects = placed(documents, self.namespace) if documents else []
        return [with_helms_marks(obj, self.name, self.namespace) for obj in objects]

    @property
    def version(self) -> str:
        return semver(self.chart.metadata.version)

    @property
    def bundle(self) -> str:
        return f"{self.chart.metadata.name}-{self.chart.metadata.version}"

    def __str__(self) -> str:
        return f"revision {self.number} ({self.bundle}, {self.info.status})"


def read_revision(secret: Object) -> Revision:
    try:
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        return msgspec.json.decode(zlib.decompressobj(31).decompress(packed, _MAX_RECORD_BYTES), type=Revision)
    except (KeyError, ValueError, RecursionError, zlib.error, msgspec.MsgspecError):
        raise InputError(
            f"The {Ref.of(secret)} is not a record of Helm 3 or 4, or holds more than {_MAX_RECORD_BYTES // 2**20} "
            "MiB. Restore it, or delete it and lose that revision."
        ) from None


@dataclass
class Release:
    # The last one that was deployed, and the attempts since. Oldest first.
    revisions: list[Revision]
    live: Live

    @cached_property
    def applied(self) -> Revision:
        """An upgrade may have failed before or after it wrote the objects, and only they can tell."""

        def fit(revision: Revision) -> tuple[int, bool, int]:
            off = sum(not (live := self._live(obj)) or bool(differing(obj, live)) for obj in revision.objects)
            return -off, revision.info.status == "deployed", revision.number

        return max(self.revisions, key=fit)

    @cached_property
    def running(self) -> Revision:
        """The applied one, unless it never got a workload rolled out and the pods of the deployed one still serve."""
        deployed = self.revisions[0]
        changed = [
            live
            for obj in deployed.objects
            if kind_of(obj) in _WORKLOADS and (live := self._live(obj))
            if any(field.startswith("spec.template") for field in differing(obj, live))
        ]
        stuck = deployed.info.status == "deployed" and changed and all(map(_old_pods_serve, changed))
        return deployed if stuck else self.applied

    def first_objects(self, rendered: list[Object]) -> list[Object]:
        """`rendered` is what the chart gives now. Beyond that, only what has the release's marks is taken."""
        fresh, attempted = _by_identity(rendered), _by_identity(self.applied.objects)
        objects = []
        for identity, obj in (own := _by_identity(self.running.objects)).items():
            if (live := self.live.get(identity)) is None:
                objects += [obj if kind_of(obj) == _SECRET else fresh[identity]] if identity in fresh else []
            elif identity in fresh or self._is_marked(live):
                goes_back = attempted.get(identity, obj) != obj and kind_of(obj) not in (_SECRET, CRD)
                objects.append(obj if goes_back else as_live(obj, live))
        return [*(obj for identity, obj in fresh.items() if kind_of(obj) == CRD and identity not in own), *objects]

    def leftovers(self) -> list[Object]:
        """What only another revision has, and an interrupted upgrade has left."""
        own = _by_identity(self.running.objects)
        return [live for identity, live in self.live.items() if identity not in own and self._is_marked(live)]

    def foreign(self, found: list[Object], extension: str) -> list[str]:
        """Why some of these cannot be taken. Helm marks no CRD of `crds/`, and uses one that is another's."""
        others = (live for live in found if not owner_of(live) and not self._is_marked(live))
        claimed = (live for live in others if release_of(live) or is_of_olm_v0(live))
        return [collision(live, extension, applied=False) for live in claimed]

    def finished_jobs(self) -> list[Ref]:
        """They have been cleaned up, and must not run again."""
        return [Ref.of(obj) for obj in self.running.objects if kind_of(obj) == _JOB and not self._live(obj)]

    def with_marks(self, obj: Object) -> Object:
        return with_helms_marks(obj, self.running.name, self.running.namespace)

    def _live(self, obj: Object) -> Object | None:
        return self.live.get(Ref.of(obj).identity)

    def _is_marked(self, live: Object) -> bool:
        return release_of(live) == f"{self.running.namespace}/{self.running.name}"


def _by_identity(objects: list[Object]) -> dict[tuple[str, str, str, str], Object]:
    return {Ref.of(obj).identity: obj for obj in objects}


def _old_pods_serve(workload: Object) -> bool:
    status = workload.get("status") or {}
    pods = status.get("replicas") or status.get("currentNumberScheduled", 0)
    updated = status.get("updatedReplicas") or status.get("updatedNumberScheduled", 0)
    return bool(updated < pods and (status.get("availableReplicas") or status.get("numberAvailable")))


def flux_release_of(helm_release: Object) -> set[str]:
    """The release that a HelmRelease of Flux manages, as the namespace of its objects and its name."""
    metadata, spec = helm_release["metadata"], helm_release.get("spec") or {}
    target = spec.get("targetNamespace")
    name = spec.get("releaseName") or "-".join(filter(None, (target, metadata["name"])))
    # Flux shortens a long name, and then only its history tells.
    names = {name, *(at(entry, "name") for entry in at(helm_release, "status", "history") or ())}
    return {f"{target or metadata['namespace']}/{name}" for name in names}


def resources_for(
    source: Source, revision: Revision, name: str, catalog: str, version: str, account: str
) -> tuple[Object, Object | None]:
    """The extension, and the Secret with its values if it has any. It stays at this version, as a release does."""
    annotations = {ADOPTED_FROM: source.annotation}
    wanted = {"packageName": revision.chart.metadata.name, "version": version}
    selector = {"selector": {"matchLabels": {NAME_LABEL: catalog}}}
    spec: Object = {"namespace": revision.namespace, "source": {"sourceType": "Catalog", "catalog": wanted | selector}}
    spec |= {"serviceAccount": {"name": account}} if account else {}
    spec |= {"install": {"releaseName": revision.name}} if name != revision.name else {}
    secret = None
    if revision.config:
        secret = Ref("v1", "Secret", f"{name}-clubhaul-values", revision.namespace).stub()
        secret["metadata"]["annotations"] = annotations
        secret["data"] = {"values.yaml": base64.b64encode(dump_yaml([revision.config]).encode()).decode()}
        values = {"secret": {"name": secret["metadata"]["name"], "key": "values.yaml"}}
        spec["config"] = {"configType": "Inline", "valuesFrom": [values]}
    metadata = {"name": name, "annotations": dict(annotations)}
    return Ref.to(ClusterExtension).stub() | {"metadata": metadata, "spec": spec}, secret


def name_for(revision: Revision, taken: set[str]) -> str:
    """Releases of one name may be in several namespaces, and extensions are in none."""
    longer = f"{revision.name}-{revision.namespace}"
    return revision.name if revision.name not in taken else longer if len(longer) <= 63 else fit_name(longer, longer)
