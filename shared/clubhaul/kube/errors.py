"""The API server's refusals."""

from clubhaul.errors import ClubhaulError


class KubeError(ClubhaulError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class UnknownKindError(KubeError):
    """The cluster does not serve this kind, or not yet."""
