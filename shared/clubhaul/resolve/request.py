"""Everything that a decision depends on. It is recorded with the decision, and replay needs nothing else."""

from collections.abc import Mapping, Sequence
from typing import Any

from clubhaul.catalog import Bundle
from clubhaul.catalog.model import Record

# Raise this when the same request could give another decision, and keep the old rules for replay.
RULES = 1


class Want(Record, frozen=True):
    package: str
    channels: Sequence[str] = ()
    version: str | None = None
    # A label selector over catalogs, as Kubernetes writes it.
    selector: dict[str, Any] | None = None
    self_certified: bool = False
    # The extension that wants it. Offline, the package's name stands in.
    name: str = ""

    @property
    def key(self) -> str:
        return self.name or self.package


class Installed(Record, frozen=True):
    """What an extension runs, in enough detail to outlive its catalog."""

    name: str
    bundle: Bundle
    catalog: str = ""
    # A pivot to it has started and not completed.
    in_flight: bool = False


class CatalogRef(Record, frozen=True):
    name: str
    # Empty for a catalog that has never loaded.
    snapshot: str = ""
    priority: int = 0
    labels: Mapping[str, str] = {}


class Facts(Record, frozen=True):
    """What is known of the cluster. A fact that is not given is not checked."""

    kube_version: str | None = None


class Request(Record, frozen=True):
    rules: int
    wants: tuple[Want, ...]
    catalogs: tuple[CatalogRef, ...] = ()
    installed: tuple[Installed, ...] = ()
    facts: Facts = Facts()
