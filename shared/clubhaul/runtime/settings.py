"""The settings that every service has, read from `CLUBHAUL_*` variables."""

from typing import Literal, TypeVar

from pydantic import PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings

from clubhaul.bus import BusSettings
from clubhaul.errors import InputError

S = TypeVar("S", bound=BaseSettings)


class Settings(BusSettings):
    system_namespace: str = "clubhaul-system"
    """Where Clubhaul keeps its own objects."""
    resync_seconds: PositiveFloat = 60
    """How often every object is looked at, whether or not anything woke it."""
    max_retry_seconds: PositiveFloat = 60
    """The longest pause between tries of something that fails."""
    workers: PositiveInt = 4
    """How many objects a service works on at once."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged."""


def load_settings(kind: type[S]) -> S:
    try:
        return kind()
    except ValidationError as error:
        # Values are left out, since they may be secret.
        faults = "; ".join(f"CLUBHAUL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InputError(f"{faults}. Correct the variable or unset it.") from None
