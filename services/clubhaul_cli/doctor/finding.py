"""The result of one check."""

from typing import Literal

import msgspec


class Finding(msgspec.Struct):
    check: str
    # Only a fault makes the exit code 1.
    state: Literal["ok", "warning", "fault"]
    message: str
    mend: str = ""
