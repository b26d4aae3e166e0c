"""Write one service's share of a status, and only when it differs from what is there."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from clubhaul.api.conditions import Conditioned, ConditionUpdate
from clubhaul.api.extension import ClusterExtension
from clubhaul.api.model import Resource
from clubhaul.api.ref import Ref
from clubhaul.documents import Object
from clubhaul.kube.client import Kube

R = TypeVar("R", bound=Resource)


async def write_status(
    kube: Kube,
    resource: R,
    fields: Mapping[str, Any],
    verdicts: Iterable[ConditionUpdate],
    *,
    if_unchanged: bool = False,
) -> R:
    """Apply every field and condition that the caller owns; None removes a field. Returns the object as it then is.

    With `if_unchanged`, the API server answers 409 if anyone has written the object since it was read.
    """
    status: Conditioned = vars(resource)["status"]
    generation, verdicts = resource.metadata.generation, list(verdicts)
    if all(getattr(status, name) == value for name, value in fields.items()) and status.says(generation, verdicts):
        return resource
    conditions = status.stated(generation, verdicts)
    share = {to_camel(name): value for name, value in fields.items() if value is not None} | {"conditions": conditions}
    body = Ref.to(type(resource), resource.name).stub()
    # With the UID, the write fails on a new object of the same name.
    body["metadata"]["uid"] = resource.metadata.uid
    if if_unchanged:
        body["metadata"]["resourceVersion"] = resource.metadata.resource_version
    body["status"] = to_jsonable_python(share, by_alias=True, exclude_none=True)
    writer = _writer(kube, resource)
    written = await writer.apply(body, subresource="status")
    # A backup tool restores a status as its own, and applying takes away only what we wrote.
    stale = dict.fromkeys((written["status"].keys() & map(to_camel, fields)) - share.keys())
    if stale and _has_foreign_status(written):
        version = {"resourceVersion": written["metadata"]["resourceVersion"]}
        written = await writer.patch(Ref.of(body), {"metadata": version, "status": stale}, subresource="status")
    return type(resource).model_validate(written)


def _has_foreign_status(obj: Object) -> bool:
    entries = obj["metadata"].get("managedFields") or ()
    return any("f:status" in entry.get("fieldsV1", ()) and entry["operation"] != "Apply" for entry in entries)


async def set_finalizer(kube: Kube, resource: R, finalizer: str, *, present: bool) -> R:
    if (finalizer in resource.metadata.finalizers) == present:
        return resource
    finalizers = [name for name in resource.metadata.finalizers if name != finalizer] + [finalizer] * present
    changes = {"metadata": {"finalizers": finalizers, "resourceVersion": resource.metadata.resource_version}}
    return type(resource).model_validate(
        await _writer(kube, resource).patch(Ref.to(type(resource), resource.name), changes)
    )


def _writer(kube: Kube, resource: Resource) -> Kube:
    """An admission policy sees the whole object, and may quote its spec."""
    return kube.hiding_values_of(resource) if isinstance(resource, ClusterExtension) else kube
