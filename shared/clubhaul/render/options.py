"""What a rendering depends on, besides the bundle's files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class Options:
    namespace: str
    config: Mapping[str, Any] = field(default_factory=dict)
    # The extension's name, which keeps generated names apart. Offline, the package's name stands in.
    name: str = ""
    # Also grant the controller its permissions in its own namespace, where it keeps its leader lease.
    own_namespace_permissions: bool = False
    # What a chart sees as .Capabilities. Without them, Helm's own defaults.
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    # What it sees as .Release, and the address at which `lookup` reads. Without one, that finds nothing.
    release_name: str = ""
    revision: int = 1
    is_upgrade: bool = False
    lookup_server: str = ""

    # The rest is for registry+v1. With these defaults, a bundle renders as it does in OLM v1.
    user_roles: bool = False
    operator_condition: bool = False
    api_services: bool = False
    # olm.operatorGroup and operatorframework.io/properties.
    pod_annotations: bool = False
    # The cluster's HTTP_PROXY, HTTPS_PROXY and NO_PROXY, by those names.
    proxy: Mapping[str, str] = field(default_factory=dict)
    # Certificates as PEM, for operators to trust beside their image's own.
    trusted_ca: str = ""
    # What config.inline.watchNamespaceSelector matches. None where there is no cluster to ask.
    selected_namespaces: tuple[str, ...] | None = None

    def as_installed(self) -> Self:
        """With all that an operator expects of OLM v0, and that depends on no cluster."""
        return replace(
            self,
            own_namespace_permissions=True,
            user_roles=True,
            operator_condition=True,
            api_services=True,
            pod_annotations=True,
        )
