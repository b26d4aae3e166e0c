"""What all resources share: camelCase fields, metadata, and the markers that become CRD validation."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from clubhaul.api.names import OWN, Names
from clubhaul.documents import Object

DnsLabel = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
DnsName = Annotated[
    str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
]


class Model(BaseModel):
    # Unknown fields are ignored, so that what a later release wrote can still be read.
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )

    def to_object(self) -> Object:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def as_written(self) -> Object:
        """Without the defaults, as a person would write it."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def rules(*checks: tuple[str, str]) -> dict[str, Any]:
    """CEL rules with their messages, for `json_schema_extra`."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in checks]}


def immutable(name: str, advice: str = "create another resource") -> dict[str, Any]:
    return rules(("self == oldSelf", f"{name} cannot be changed; {advice}"))


def union(tag: str, members: dict[str, str]) -> list[tuple[str, str]]:
    """Rules that tie each optional field to one value of a tag."""
    return [
        (f"(self.{tag} == '{value}') == has(self.{field})", f"set {field} when, and only when, {tag} is {value}")
        for value, field in members.items()
    ]


def now() -> datetime:
    """The time as Kubernetes stores it."""
    return datetime.now(UTC).replace(microsecond=0)


class Metadata(Model):
    name: str
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    managed_fields: list[Object] = []


class Cause(Model):
    """The event behind a status. Whoever acts on that status names it as the cause, and joins its trace."""

    id: str
    time: datetime | None = None
    traceparent: str | None = None


def latest(first: Cause, *others: Cause | None) -> Cause:
    return max([first, *filter(None, others)], key=lambda cause: cause.time.timestamp() if cause.time else 0)


class Requirement(Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] | None = None


class LabelSelector(Model):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Requirement] | None = None


class Column(Model):
    name: str
    json_path: str
    type: str = "string"
    priority: int | None = None


def condition_column(kind: str) -> Column:
    return Column(name=kind, json_path=f".status.conditions[?(@.type=='{kind}')].status")


AGE = Column(name="Age", json_path=".metadata.creationTimestamp", type="date")


class Resource(Model):
    PLURAL: ClassVar[str]
    COLUMNS: ClassVar[list[Column]]
    # CEL rules on the whole object.
    RULES: ClassVar[list[tuple[str, str]]] = []

    metadata: Metadata

    @classmethod
    def names(cls) -> Names:
        return Names(OWN.api_version, cls.__name__, cls.PLURAL)

    @classmethod
    def trimmed(cls, obj: Object) -> Self:
        """For an informer to hold. Who wrote each field of the status takes more memory than the status does."""
        resource = cls.model_validate(obj)
        metadata = resource.metadata
        metadata.managed_fields = [entry for entry in metadata.managed_fields if "subresource" not in entry]
        return resource

    def packed(self) -> bytes:
        """For an informer to hold what is rarely read, in a tenth of the memory. `model_validate_json` reads it."""
        return self.model_dump_json(by_alias=True, exclude_none=True).encode()

    @property
    def name(self) -> str:
        return self.metadata.name


def spec_change(resource: Resource) -> Cause:
    """The cause when no event is: somebody wrote this spec."""
    return Cause(id=f"spec:{type(resource).__name__}/{resource.name}@{resource.metadata.generation}")
