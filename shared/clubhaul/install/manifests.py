"""The ClusterExtensions that carry out a decision, its added dependencies included."""

from collections.abc import Mapping

from pydantic import ValidationError

from clubhaul.api import ClusterExtension
from clubhaul.api.ref import Ref
from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.differences import field_name
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.resolve import Choice, Decision, Request, Snapshots, Want


def manifests_for(
    decision: Decision, request: Request, snapshots: Snapshots, written: Mapping[str, Object]
) -> list[Object]:
    """One for each want, starting from what was `written` for it, and one for each added dependency."""
    manifests = {want.key: _wanted(want, written.get(want.key)) for want in request.wants}
    for choice in decision.choices:
        if choice.wanted_by:
            parents = [manifests[name]["spec"] for name in requesters(choice, decision) if name in manifests]
            parent = parents[0] if parents else {"namespace": choice.name}
            manifests[choice.name] = extension_for(choice, decision, parent, request, snapshots)
    return list(manifests.values())


def catalog_source(want: Want) -> Object:
    given: Object = {"packageName": want.package, "channels": list(want.channels), "version": want.version}
    given["selector"] = want.selector
    return {"sourceType": "Catalog", "catalog": {key: value for key, value in given.items() if value}}


def _wanted(want: Want, written: Object | None) -> Object:
    written = written or {}
    kept = {key: value for key, value in written.get("metadata", {}).items() if key in ("labels", "annotations")}
    manifest = Ref.to(ClusterExtension, want.key).stub()
    manifest["metadata"] |= {key: value for key, value in kept.items() if value}
    spec = written.get("spec") or {"namespace": want.namespace or want.key.replace(".", "-"), "source": {}}
    if want.bundles is None:
        others = {k: v for k, v in (spec["source"].get("catalog") or {}).items() if k not in ("channels", "version")}
        spec = spec | {"source": catalog_source(want)}
        spec["source"]["catalog"] |= others
    return manifest | {"spec": spec}


def requesters(added: Choice, decision: Decision) -> list[str]:
    """The extensions for whose sake a package is added, directly or through other added packages."""
    found, queue = [], list(added.wanted_by)
    for name in queue:
        if (choice := decision.choice(name)) and choice.wanted_by:
            queue += [other for other in choice.wanted_by if other not in queue]
        else:
            found.append(name)
    return found


def extension_for(added: Choice, decision: Decision, parent: Object, request: Request, snapshots: Snapshots) -> Object:
    """It follows its channel and is not pinned, so that it can move together with what needs it."""
    source: Object = {"packageName": added.package, "channels": [added.channel]}
    if sum(added.package in snapshots[ref.snapshot] for ref in request.catalogs if ref.snapshot) > 1:
        source["selector"] = {"matchLabels": {NAME_LABEL: added.catalog}}
    spec: Object = {key: parent[key] for key in ("namespace", "serviceAccount", "dependencies") if key in parent}
    if (parent.get("approval") or {}).get("mode") == "Manual":
        spec["approval"] = {"mode": "Manual"}
    extension = Ref.to(ClusterExtension, added.name).stub()
    extension["metadata"]["annotations"] = {REQUIRED_BY_ANNOTATION: ",".join(requesters(added, decision))}
    return extension | {"spec": spec | {"source": {"sourceType": "Catalog", "catalog": source}}}


def as_extension(manifest: Object) -> ClusterExtension:
    try:
        return ClusterExtension.model_validate(manifest)
    except ValidationError as error:
        fault = error.errors()[0]
        field, given = field_name(fault["loc"]), repr(fault["input"])[:80]
        raise InputError(f"{given} cannot be the extension's {field}: {fault['msg']}. Give another.") from None


def added_for(name: str, decision: Decision, parent: Object, request: Request, snapshots: Snapshots) -> list[Object]:
    """The extensions for the dependencies that one lacks. They go into its namespace, as the resolver's would."""
    added = [choice for choice in decision.choices if choice.wanted_by and name in requesters(choice, decision)]
    manifests = [extension_for(choice, decision, parent["spec"], request, snapshots) for choice in added]
    for manifest in manifests if (parent["spec"].get("install") or {}).get("createNamespace") else ():
        manifest["spec"]["install"] = {"createNamespace": True}
    return manifests
