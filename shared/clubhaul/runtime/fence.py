"""End the process when a Lease that it holds runs out.

A timer in the event loop would come too late: after a freeze or a long computation, handlers would run before it.
An alarm signal is handled before the next line of Python.
"""

import json
import os
import signal
import time
from datetime import UTC, datetime


class Fence:
    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}
        signal.signal(signal.SIGALRM, self._check)

    def allow(self, lease: str, *, until: float) -> None:
        self._deadlines[lease] = until
        self._check()

    def lift(self, lease: str) -> None:
        self._deadlines.pop(lease, None)
        self._check()

    def _check(self, *_: object) -> None:
        if not self._deadlines:
            signal.setitimer(signal.ITIMER_REAL, 0)
            return
        lease = min(self._deadlines, key=self._deadlines.__getitem__)
        if (left := self._deadlines[lease] - time.monotonic()) > 0:
            signal.setitimer(signal.ITIMER_REAL, max(left, 0.001))
            return
        # The signal may have interrupted the logger while it held its lock.
        event = "exiting, because the Lease could not be renewed in time"
        line = {"event": event, "lease": lease, "level": "error", "timestamp": datetime.now(UTC).isoformat()}
        try:
            os.write(2, f"{json.dumps(line)}\n".encode())
        finally:
            os._exit(1)
