"""A chart's hooks: objects that are made at one step of a pivot or an uninstall, and are not maintained."""

from collections.abc import Iterable, Iterator

from clubhaul.documents import Object, at
from clubhaul.render.manifests import CRD, kind_of

# Bundles that were made from charts carry Helm's annotation too, and there it means nothing. So a hook gets this one.
EVENTS_ANNOTATION = "clubhaul.dev/hook"
EVENTS = tuple(f"{when}-{what}" for what in ("install", "upgrade", "rollback", "delete") for when in ("pre", "post"))
BEFORE_CREATION, SUCCEEDED, FAILED = "before-hook-creation", "hook-succeeded", "hook-failed"
# Helm orders hooks of one weight and name by their kinds. Charts rely on it, as for a Role and its binding.
_KINDS = """PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret
ConfigMap StorageClass PersistentVolume PersistentVolumeClaim ClusterRole ClusterRoleBinding Role RoleBinding Service
DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass
Ingress APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration"""
_PLACES = {kind: place for place, kind in enumerate(_KINDS.split())}


def _listed(obj: object, annotation: str) -> list[str]:
    return str(at(obj, "metadata", "annotations", annotation) or "").lower().replace(",", " ").split()


def as_installed(obj: Object) -> Object | None:
    """A chart's object, marked if it is a hook. None for a hook that never runs, such as a test."""
    if not (named := _listed(obj, "helm.sh/hook")):
        return obj
    events = [event for event in EVENTS if event in named]
    # A CRD holds users' data, so it is applied and checked like any other, also one for Helm 2's crd-install.
    if kind_of(obj) == CRD and (events or "crd-install" in named):
        return obj
    obj["metadata"]["annotations"][EVENTS_ANNOTATION] = ",".join(events)
    return obj if events else None


def is_hook(obj: Object) -> bool:
    return bool(_listed(obj, EVENTS_ANNOTATION))


def split_hooks(objects: Iterable[Object]) -> tuple[list[Object], list[Object]]:
    """The objects that are maintained, and the hooks."""
    objects = list(objects)
    return [obj for obj in objects if not is_hook(obj)], list(filter(is_hook, objects))


def hooks_for(event: str, objects: Iterable[Object]) -> list[Object]:
    """In the order in which they run."""

    def place(hook: Object) -> tuple[int, str, int, str]:
        weight = "".join(_listed(hook, "helm.sh/hook-weight")).removeprefix("+")
        number = int(weight) if weight.removeprefix("-").isdecimal() else 0
        return number, hook["metadata"]["name"], _PLACES.get(hook["kind"], len(_PLACES)), hook["kind"]

    return sorted((obj for obj in objects if event in _listed(obj, EVENTS_ANNOTATION)), key=place)


def hook_names(objects: list[Object], *occasions: str) -> Iterator[tuple[str, list[str]]]:
    """Each event of these occasions, such as `upgrade`, that has hooks."""
    for event in (f"{when}-{occasion}" for occasion in occasions for when in ("pre", "post")):
        if hooks := hooks_for(event, objects):
            yield event, [f"{hook['kind']} {hook['metadata']['name']}" for hook in hooks]


def deletion_policies(hook: Object) -> list[str]:
    return _listed(hook, "helm.sh/hook-delete-policy") or [BEFORE_CREATION]


def runs_to_an_end(hook: Object) -> bool:
    """Any other hook is done once it exists."""
    return kind_of(hook) in (("batch", "Job"), ("", "Pod"))
