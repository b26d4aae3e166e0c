"""The ClusterExtensions that carry out a plan."""

from collections.abc import Mapping

from clubhaul.api import ClusterExtension
from clubhaul.cluster.dependencies import extension_for, requesters
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.resolve import Decision, Request, Snapshots, Want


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


def _wanted(want: Want, written: Object | None) -> Object:
    written = written or {}
    kept = {key: value for key, value in written.get("metadata", {}).items() if key in ("labels", "annotations")}
    manifest = Ref.to(ClusterExtension, want.key).stub()
    manifest["metadata"] |= {key: value for key, value in kept.items() if value}
    spec = written.get("spec") or {"namespace": want.namespace or want.key.replace(".", "-"), "source": {}}
    if want.bundles is None:
        others = {k: v for k, v in (spec["source"].get("catalog") or {}).items() if k not in ("channels", "version")}
        choice = {"packageName": want.package, "channels": list(want.channels), "version": want.version}
        catalog = {key: value for key, value in choice.items() if value} | others
        spec = spec | {"source": {"sourceType": "Catalog", "catalog": catalog}}
    return manifest | {"spec": spec}
