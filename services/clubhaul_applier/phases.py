"""The order in which objects are applied. A phase starts when the one before it is healthy."""

from collections.abc import Iterable
from itertools import groupby

from clubhaul.documents import Object
from clubhaul.render.manifests import ADMISSION, RBAC, Kind, kind_of

_ORDER: list[set[Kind]] = [
    {("", "Namespace")},
    {
        ("networking.k8s.io", "NetworkPolicy"),
        ("policy", "PodDisruptionBudget"),
        ("scheduling.k8s.io", "PriorityClass"),
        ("", "LimitRange"),
        ("", "ResourceQuota"),
    },
    {("", "ServiceAccount")},
    {("", "Secret"), ("", "ConfigMap")},
    {("storage.k8s.io", "StorageClass"), ("", "PersistentVolume"), ("", "PersistentVolumeClaim")},
    {("apiextensions.k8s.io", "CustomResourceDefinition")},
    {(RBAC, "ClusterRole"), (RBAC, "Role")},
    {(RBAC, "ClusterRoleBinding"), (RBAC, "RoleBinding")},
    {("", "Service")},
    {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("batch", "Job"), ("batch", "CronJob")},
    {(ADMISSION, "MutatingWebhookConfiguration"), (ADMISSION, "ValidatingWebhookConfiguration")},
]
_PHASE = {kind: place for place, kinds in enumerate(_ORDER) for kind in kinds}


def phase_of(kind: Kind) -> int:
    # Other kinds go with the workloads: their CRDs exist by then, and a workload may need them to start.
    return _PHASE.get(kind, _PHASE["apps", "Deployment"])


def in_phases(objects: Iterable[Object]) -> list[list[Object]]:
    def place(obj: Object) -> int:
        return phase_of(kind_of(obj))

    return [list(members) for _, members in groupby(sorted(objects, key=place), place)]
