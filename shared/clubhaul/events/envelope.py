"""The CloudEvent around every fact, and the subject that it travels on."""

import builtins
import re
from datetime import datetime
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import Field

from clubhaul.api.model import Cause, Model
from clubhaul.documents import Object

SUBJECTS = "clubhaul.v1"


def subject_token(name: str) -> str:
    """Escape an object's name into one NATS token: a dot becomes %2E."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)


class Fact(Model):
    """An event's data. A subclass names its topic, `<noun>.<verb>`, and the service that publishes it."""

    TOPIC: ClassVar[str]
    PUBLISHER: ClassVar[str]
    # Every kind of fact, by event type.
    KINDS: ClassVar[dict[str, type["Fact"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "TOPIC" in cls.__dict__:
            Fact.KINDS[cls.event_type()] = cls

    @classmethod
    def event_type(cls) -> str:
        return f"dev.clubhaul.{cls.TOPIC}.v1"

    @classmethod
    def subject(cls, name: str | None = None) -> str:
        """The NATS subject for one object, or the filter for all."""
        return f"{SUBJECTS}.{cls.TOPIC}.{'*' if name is None else subject_token(name)}"

    def summary(self) -> str:
        """One line for `audit log`."""
        raise NotImplementedError


def topics_named(name: str) -> list[str]:
    """A type is given in full, as `pivot.failed`, or by its noun."""
    name = name.removeprefix("dev.clubhaul.").removesuffix(".v1")
    return [kind.TOPIC for kind in Fact.KINDS.values() if name in (kind.TOPIC, kind.TOPIC.partition(".")[0])]


F = TypeVar("F", bound=Fact)


class Event(Model):
    specversion: Literal["1.0"] = "1.0"
    id: str = Field(min_length=1)
    source: str
    """The service that published it."""
    type: str
    subject: str = Field(min_length=1, max_length=253)
    """The name of the catalog, bundle or extension, or `cluster`."""
    time: datetime
    datacontenttype: Literal["application/json"] = "application/json"
    causationid: str | None = None
    """The id of the event that led to this one, or the change or timer that did."""
    traceparent: str | None = None
    """The W3C trace context."""
    data: Object

    def fact(self, kind: builtins.type[F]) -> F:
        return kind.model_validate(self.data)

    def as_cause(self) -> Cause:
        return Cause(id=self.id, time=self.time, traceparent=self.traceparent)
