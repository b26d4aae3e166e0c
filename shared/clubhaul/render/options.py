"""What a rendering depends on, besides the bundle's files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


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
