"""What every service runs on: settings, logs and traces, a work queue, and one mapping from outcomes to retries."""

import importlib
from typing import TYPE_CHECKING

from clubhaul.runtime.outcome import Done, Failed, Outcome, Wait

__all__ = ["Context", "Done", "Failed", "Outcome", "Service", "Settings", "Wait", "caused_by"]

if TYPE_CHECKING:
    from clubhaul.runtime.service import Context, Service
    from clubhaul.runtime.settings import Settings
    from clubhaul.runtime.telemetry import caused_by
else:
    # These load every adapter, which a program that wants only `runtime.http` should not pay for.
    _LAZY = {"Context": "service", "Service": "service", "Settings": "settings", "caused_by": "telemetry"}

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
