"""Where sources may be fetched from, and how much of them."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ByteSize, Field, IPvAnyNetwork, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from clubhaul.errors import InputError


class SourceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True)

    # From a registry or a repository prefix to the place that is asked instead.
    registry_mirrors: Annotated[dict[str, str], NoDecode] = {}
    # A pull secret in the system namespace, for every image. Catalog installs have no other.
    default_pull_secret: str = ""
    # Registries that have no TLS. Loopback ones need not be listed.
    plain_http_registries: Annotated[list[str], NoDecode] = []
    # Authorities that are trusted as well as the system's.
    source_ca_file: Path | None = None
    # Refused as well as link-local addresses, which always are.
    blocked_networks: Annotated[list[IPvAnyNetwork], NoDecode] = []

    max_download_bytes: ByteSize = Field(ByteSize(2**30), gt=0)
    max_unpacked_bytes: ByteSize = Field(ByteSize(2**30), gt=0)
    max_files: int = Field(50_000, gt=0)
    fetch_timeout_seconds: float = Field(600, gt=0)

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
