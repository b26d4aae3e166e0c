"""Where sources may be fetched from, and how much of them."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ByteSize, Field, IPvAnyNetwork, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from clubhaul.errors import InputError


class SourceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    registry_mirrors: Annotated[dict[str, str], NoDecode] = {}
    """Where to ask instead of a registry or a repository prefix, as FROM=TO,FROM=TO."""
    default_pull_secret: str = ""
    """A pull secret in the system namespace, for every image."""
    plain_http_registries: Annotated[list[str], NoDecode] = []
    """Registries that have no TLS, as host:port. Loopback ones need not be listed."""
    source_ca_file: Path | None = None
    """A PEM file of authorities that sources may be signed by, besides the system's."""
    blocked_networks: Annotated[list[IPvAnyNetwork], NoDecode] = []
    """Networks that no source may be in. Link-local addresses are always refused."""
    max_download_bytes: ByteSize = Field(ByteSize(2**30), gt=0)
    """The most that one source may download, or one upload send. Units such as 200MiB are understood."""
    max_unpacked_bytes: ByteSize = Field(ByteSize(2**30), gt=0)
    """The most that one source may unpack to."""
    max_files: int = Field(50_000, gt=0)
    """The most files, folders and links in one source."""
    fetch_timeout_seconds: float = Field(600, gt=0)
    """The longest that one fetch or upload may take."""
    min_fetch_bytes_per_second: ByteSize = Field(ByteSize(1024), ge=0)
    """A download that stays slower than this is ended, and tried again later. 0 allows any speed."""
    slow_fetch_seconds: float = Field(60, gt=0)
    """The time over which that speed is measured."""

    @field_validator("plain_http_registries", "blocked_networks", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("registry_mirrors", mode="before")
    @classmethod
    def _split_mirrors(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        pairs = [[side.strip().rstrip("/") for side in item.split("=")] for item in value.split(",") if item.strip()]
        if any(len(pair) != 2 or not all(pair) or "://" in "".join(pair) for pair in pairs):
            raise ValueError("write it as FROM=TO,FROM=TO with no scheme, such as quay.io/team=mirror.example/team")
        return dict(pairs)

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise InputError(f"CLUBHAUL_{str(first['loc'][0]).upper()} is invalid: {cause}. Correct it.") from None
