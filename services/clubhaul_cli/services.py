"""The services by name."""

import importlib.util
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clubhaul.runtime import Service

SERVICES = {"catalog-watcher": "CatalogWatcher", "resolver": "Resolver", "unpacker": "Unpacker", "applier": "Applier"}
OPTIONAL = {"forwarder": "Forwarder"}


def service_class(name: str) -> "type[Service]":
    """Import one service alone, so that its process does not pay for the others."""
    module = importlib.import_module(f"clubhaul_{name.replace('-', '_')}.service")
    kind: type[Service] = getattr(module, (SERVICES | OPTIONAL)[name])
    return kind


def leave_out_unused_imports() -> None:
    """Call it before any service is imported. These would cost each process a fifth of its memory."""
    # structlog and OpenTelemetry load them if they can, for colours and for a detector that we do not use.
    for name in ("rich", "psutil"):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    # All that these two packages do is import every client, the synchronous one too. Their modules load without that.
    for name in ("kubernetes", "kubernetes.aio"):
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = importlib.util.module_from_spec(spec)
