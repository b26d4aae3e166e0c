"""What a comparison of two CRDs finds. A finding holds enough to be tried on a stored object later."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum

from clubhaul.documents import Object


class Each(Enum):
    """A step in a field path that stands for every member of a list or a map."""

    ITEM = "[*]"
    VALUE = ".*"


Path = tuple[str | Each, ...]


class Change(StrEnum):
    SCOPE = "scope"
    KIND = "kind"
    STORED_VERSION = "storedVersion"
    REMOVED = "removed"
    PRUNED = "pruned"
    TYPE = "type"
    REQUIRED = "required"
    NULLABLE = "nullable"
    CONSTRAINT = "constraint"
    UNIQUE = "unique"
    RULE = "rule"


@dataclass(frozen=True)
class Finding:
    crd: str
    version: str
    path: Path
    change: Change
    message: str
    # The field's schema today, and the part of its new schema that this finding is about.
    before: Object = field(default_factory=dict, repr=False, compare=False)
    after: Object = field(default_factory=dict, repr=False, compare=False)

    @property
    def field(self) -> str:
        return "".join(step.value if isinstance(step, Each) else f".{step}" for step in self.path).removeprefix(".")

    def __str__(self) -> str:
        return f"{' '.join(filter(None, (self.crd, self.version, self.field)))}: {self.message}"


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...] = ()
    # New fields in places that took anything. They are safe unless someone has already used the name.
    doubts: tuple[Finding, ...] = ()

    @property
    def safe(self) -> bool:
        return not self.findings

    def explain(self) -> str:
        return "\n".join(map(str, self.findings)) or "The change is safe."
