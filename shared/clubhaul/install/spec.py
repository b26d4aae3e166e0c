"""What a user asks of an extension's spec, as a manifest or a merge patch, and which tools would undo that."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.names import api
from clubhaul.api.ref import Ref
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.install.manifests import catalog_source
from clubhaul.install.values import with_set
from clubhaul.resolve import Request, Snapshots, Want

# By the start of their field manager's name. Argo CD and Helm may write with plain updates.
_TOOLS = {
    "argocd": "Argo CD",
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
    "helm": "Helm",
    "fleetagent": "Fleet",
    "configsync.gke.io": "Config Sync",
    "clubhaul-bootstrap": "The bootstrap list of Clubhaul's chart",
}


@dataclass(frozen=True)
class SpecRequest:
    name: str
    want: Want
    namespace: str = ""
    config: Object | None = None
    service_account: str = ""
    approval: Literal["Automatic", "Manual"] = "Automatic"
    # The arguments of --set.
    settings: Sequence[str] = ()

    def inline(self, present: Object) -> Object:
        return with_set(present if self.config is None else self.config, self.settings)

    def in_named_catalog(self, request: Request, snapshots: Snapshots) -> "SpecRequest":
        """Helm takes repository/chart, and so catalog/package[/channel] is read, unless it can be package/channel."""
        first, rest = self.want.package, self.want.channels
        channels = {channel for found in snapshots.values() if first in found for channel in found[first].channels}
        if not rest or rest[0] in channels or all(ref.name != first for ref in request.catalogs):
            return self
        (package, *channel), selector = rest[0].split("/", 1), {"matchLabels": {NAME_LABEL: first}}
        want = replace(self.want, package=package, channels=(*filter(None, channel), *rest[1:]), selector=selector)
        return dataclasses.replace(self, want=want, name=package if self.name == first else self.name)

    def manifest(self, suggested: str = "") -> Object:
        spec: Object = {
            "namespace": self.namespace or suggested or self.name.replace(".", "-"),
            "source": catalog_source(self.want),
        }
        # An account is in the namespace, which is therefore there.
        account = {"serviceAccount": {"name": self.service_account}}
        spec |= account if self.service_account else {"install": {"createNamespace": True}}
        spec |= {"config": {"configType": "Inline", "inline": inline}} if (inline := self.inline({})) else {}
        spec |= {"approval": {"mode": "Manual"}} if self.approval == "Manual" else {}
        return Ref.to(ClusterExtension, self.name).stub() | {"spec": spec}

    def edit_of(self, extension: ClusterExtension) -> Object:
        """A merge patch of its spec, with only what differs. What is not given stays as it is."""
        present, want = extension.spec.source.catalog, self.want
        assert present
        catalog: Object = {"version": want.version} if want.version not in (None, present.version) else {}
        if want.channels and list(want.channels) != present.channels:
            catalog["channels"] = list(want.channels)
        edit: Object = {"source": {"catalog": catalog}} if catalog else {}
        inline = extension.spec.own_configuration.inline
        if (wanted := self.inline(inline)) != inline:
            whole = {"configType": "Inline", "inline": merge_patch(inline, wanted)}
            edit["config"] = whole if wanted else {"inline": None} if extension.spec.values_from else None
        return edit

    def require_same(self, present: ClusterExtension) -> None:
        """Installing again only waits, so it must ask for nothing new."""
        name, spec = self.name, present.spec
        if present.metadata.deletion_timestamp:
            raise InputError(f"{name} is being uninstalled. Wait for that with `clubhaul uninstall {name}`.")
        if not spec.source.catalog or spec.source.catalog.package_name != self.want.package:
            raise InputError(f"The extension {name} exists, and installs something else. Choose another --name.")
        if self.namespace not in ("", spec.namespace):
            raise InputError(f"{name} is already installed, in the namespace {spec.namespace}. Leave out --namespace.")
        if self.edit_of(present):
            raise InputError(
                f"{name} is already installed, with another version, channel or configuration. "
                f"Change those with `clubhaul upgrade {name}`."
            )
        account = spec.service_account.name if spec.service_account else ""
        if self.service_account not in ("", account) or self.approval not in ("Automatic", spec.approval.mode):
            raise InputError(
                f"{name} is already installed, with another service account or approval mode. "
                f"Change those with `kubectl edit {api().for_kubectl('extension')} {name}`."
            )


def merge_patch(present: Any, wanted: Any) -> Any:
    """The edit that leaves `wanted` and nothing else of `present`."""
    if not isinstance(wanted, dict):
        return wanted
    present = present if isinstance(present, dict) else {}
    patch = _Replacement(dict.fromkeys(present) | {k: merge_patch(present.get(k), v) for k, v in wanted.items()})
    patch.wanted = wanted
    return patch


class _Replacement(dict[str, Any]):
    """A merge patch that knows its result. Merging it would lose the nulls that remove a chart's defaults."""

    wanted: Object


def apply_merge_patch(present: Any, patch: Any) -> Any:
    if isinstance(patch, _Replacement):
        return patch.wanted
    if not isinstance(patch, dict):
        return patch
    present = present if isinstance(present, dict) else {}
    merged = present | {key: apply_merge_patch(present.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def tool_of(manager: str) -> str:
    return next((tool for start, tool in _TOOLS.items() if manager.startswith(start)), "")


def appliers_of(extension: ClusterExtension, edit: Object | None = None) -> list[str]:
    """The field managers that apply a field of the spec which `edit` changes. Without one, any field of it."""
    spec, found = extension.spec.to_object(), []
    for entry in extension.metadata.managed_fields:
        fields, manager = entry.get("fieldsV1", {}).get("f:spec"), entry.get("manager", "")
        applies = entry.get("operation") == "Apply" or tool_of(manager)
        if fields and applies and (edit is None or _changes(fields, spec, edit)):
            found.append(manager)
    return list(dict.fromkeys(found))


def _changes(fields: Object, present: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict) or not isinstance(present, dict) or not fields.keys() - {"."}:
        return bool(wanted != present)
    return any(_changes(fields[f"f:{k}"], present.get(k), value) for k, value in wanted.items() if f"f:{k}" in fields)
