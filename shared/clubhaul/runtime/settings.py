"""The settings that every service has, read from `CLUBHAUL_*` variables."""

from typing import Literal, TypeVar

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings

from clubhaul.bus import BusSettings
from clubhaul.errors import InputError
from clubhaul.kube.passwords import private_namespace

S = TypeVar("S", bound=BaseSettings)


class Settings(BusSettings):
    system_namespace: str = "clubhaul-system"
    """Where Clubhaul keeps its own objects."""
    api: str = Field("OLM", pattern="(?i)^(OLM|Own)?$")
    """What catalogs and extensions are called, as the chart value `api` says. A command asks the cluster, if it can."""
    nats_secret: str | None = None
    """A Secret in the namespace SYSTEM_NAMESPACE-private, whose `user` and `password` are the login to NATS."""
    resync_seconds: PositiveFloat = 60
    """How often objects are looked at, whether or not anything woke them. Many take turns, 30 at most."""
    max_retry_seconds: PositiveFloat = 60
    """The longest pause between tries of something that fails."""
    workers: PositiveInt = 4
    """How many objects a service works on at once."""
    lease_seconds: int = Field(30, ge=2)
    """How long a standby waits for a silent active replica, which exits after four fifths of that."""
    replica_name: str | None = None
    """A name that no other running replica has, such as its pod's. A restart under it takes its Lease back at once."""
    health_address: str | None = Field(None, pattern=r"^[^/\s]*:([1-5]?\d{1,4}|6[0-4]\d{3})$")
    """The HOST:PORT for `/healthz`, `/readyz` and `/metrics`. With no host, every address."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged."""

    @property
    def private_namespace(self) -> str:
        """Where the Secrets are that only one service may read."""
        return private_namespace(self.system_namespace)


def load_settings(kind: type[S]) -> S:
    try:
        return kind()
    except ValidationError as error:
        # Values are left out, since they may be secret.
        faults = "; ".join(f"CLUBHAUL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InputError(f"{faults}. Correct the variable or unset it.") from None
