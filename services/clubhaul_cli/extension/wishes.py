"""What the arguments of `install` and `upgrade` ask for, as ClusterExtensions and as edits of one."""

import re
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace
from pydantic import ValidationError

from clubhaul.api import ClusterExtension
from clubhaul.cluster.dependencies import extension_for, requesters
from clubhaul.documents import Object
from clubhaul.documents.keys import field_name
from clubhaul.errors import InputError
from clubhaul.kube import Ref
from clubhaul.resolve import Decision, Request, Snapshots, Want, parse_want
from clubhaul.versions import parse_range
from clubhaul_cli.extension.spec import merge_patch


@dataclass(frozen=True)
class Wish:
    name: str
    want: Want
    namespace: str = ""
    config: Object | None = None
    service_account: str = ""
    approval: Literal["Automatic", "Manual"] = "Automatic"

    def manifest(self, suggested: str = "") -> Object:
        want = self.want
        catalog = {"packageName": want.package, "channels": list(want.channels), "version": want.version}
        spec: Object = {
            "namespace": self.namespace or suggested or self.name.replace(".", "-"),
            "source": {"sourceType": "Catalog", "catalog": {key: value for key, value in catalog.items() if value}},
        }
        # An account is in the namespace, which is therefore there.
        account = {"serviceAccount": {"name": self.service_account}}
        spec |= account if self.service_account else {"install": {"createNamespace": True}}
        spec |= {"config": {"configType": "Inline", "inline": self.config}} if self.config else {}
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
        if self.config is not None and self.config != inline:
            whole = {"configType": "Inline", "inline": merge_patch(inline, self.config)}
            edit["config"] = whole if self.config else None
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
                f"Change those with `kubectl edit clusterextension {name}`."
            )


def read_want(text: str, version: str | None, channels: list[str] | None) -> Want:
    """A want may also be spelt with the options that helm has."""
    if text.startswith((".", "/", "~")):
        raise InputError(f"{text} is a path. Install a folder with `clubhaul run`, or manifests with `kubectl apply`.")
    want = parse_want(text)
    if (version is not None and want.version) or (channels and want.channels):
        raise InputError(f"{text} already has what --version or --channel gives. Say it once.")
    if version is not None and not version.strip():
        raise InputError("--version is empty. Give a version or a range, or '*' for any.")
    parse_range(version or "")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?", want.package):
        raise InputError(
            f"{want.package[:80]!r} cannot be a name, which has only lower-case letters, digits, dots and dashes. "
            "`clubhaul search` finds packages."
        )
    return replace(want, version=version or want.version, channels=tuple(channels or want.channels))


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
