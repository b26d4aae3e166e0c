"""The file that says what goes where. Addresses and headers may hold secrets, so no message quotes a value."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from clubhaul.api.model import DnsLabel, Model
from clubhaul.audit.history import NOT_EXTENSIONS, Envelope
from clubhaul.differences import field_name
from clubhaul.documents import read_documents
from clubhaul.documents.keys import check_keys, shape_of
from clubhaul.errors import InputError
from clubhaul.events import topics_named

_Line = Annotated[str, Field(pattern=r"^[^\r\n]*$")]


class Sink(Model):
    name: DnsLabel
    webhook: str = Field("", pattern=r"^https?://[^\s/]+\S*$", repr=False)
    headers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], _Line] = Field({}, repr=False)
    apprise: str = Field("", repr=False)
    types: list[str] = []
    extensions: list[str] = []

    @field_validator("types")
    @classmethod
    def _as_topics(cls, types: list[str]) -> list[str]:
        if unknown := [given for given in types if not topics_named(given)]:
            raise ValueError(f"{unknown[0][:80]!r} is no event type. Write one like pivot.failed, or a noun like pivot")
        return [topic for given in types for topic in topics_named(given)]

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if bool(self.webhook) == bool(self.apprise) or (self.headers and not self.webhook):
            raise ValueError("give either webhook, with any headers, or apprise")
        return self

    def wants(self, event: Envelope) -> bool:
        ours = not event.topic.startswith(NOT_EXTENSIONS) and any(
            fnmatchcase(event.subject, e) for e in self.extensions
        )
        return (not self.types or event.topic in self.types) and (not self.extensions or ours)


class S3(Model):
    region: str | None = None
    endpoint: str | None = Field(None, pattern=r"^https?://[^\s/@]+(/\S*)?$")
    access_key_id: str | None = None
    secret_access_key: str | None = Field(None, repr=False)


class Archiving(Model):
    to: str = Field(pattern=r"^(/|s3://[^/@]+(/|$))")
    s3: S3 = S3()
    every_hours: PositiveFloat = 7 * 24
    trim_after_days: NonNegativeFloat | None = None
    accept: list[str] = []


class Config(Model):
    sinks: list[Sink] = []
    archive: Archiving | None = None
    ca_file: str = ""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if len({sink.name for sink in self.sinks}) < len(self.sinks):
            raise ValueError("two sinks have the same name")
        if not (self.sinks or self.archive):
            raise ValueError("give sinks, an archive, or both")
        return self


def read_config(path: Path) -> Config:
    documents = list(read_documents(path))
    if len(documents) != 1:
        raise InputError(f"{path} has {len(documents)} documents. Write one, with sinks or an archive.")
    check_keys(documents[0], shape_of(Config.model_json_schema()) or {})
    try:
        return Config.model_validate(documents[0].value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        where = ": ".join(filter(None, (documents[0].at(*first["loc"]), field_name(first["loc"]))))
        raise InputError(f"{where}: {cause}. Correct it, and start the forwarder again.") from None


class ForwarderSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    forwarder_config: Path = Path("/etc/clubhaul/forwarder/config.yaml")
    """The file that lists its sinks, and where archives go."""
