"""The API server's refusals."""

from collections.abc import Mapping
from typing import Any

from clubhaul.errors import ClubhaulError


class KubeError(ClubhaulError):
    def __init__(self, status: int, message: str, reason: str = "", details: Mapping[str, Any] | None = None) -> None:
        """`reason` and `details` are those of the server's Status."""
        super().__init__(message)
        self.status, self.reason, self.details = status, reason, details or {}
        # For code to read, and never to show: the message may have a user's values taken out, and this has not.
        self.said = message

    @property
    def invalid_fields(self) -> list[str]:
        """The fields that validation refused. An admission policy's refusal names none."""
        return [cause["field"] for cause in self.details.get("causes") or () if cause.get("field")]


class UnknownKindError(KubeError):
    """The cluster does not serve this kind, or not yet."""
