"""Everything that a decision depends on. It is recorded with the decision, and replay needs nothing else."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.model import Record
from clubhaul.errors import InputError
from clubhaul.versions import parse_range

# Raise this when the same request could give another choice or other causes, and keep the old behaviour for requests
# that name the old number. Rewording needs no new number.
# Rules 2 record the terms of causes, and order the handover of a CRD also between different versions of its API.
# Rules 3 tell a chain of needs in its order, and shorten a long one in the middle. They also say what is newer than
# an installed bundle that has left its catalog.
# Rules 4 say when a release meets a dependent's need, but lacks the install mode to watch where the dependent does.
# Rules 5 know the charts of catalogs, which no earlier request has.
RULES = 5
KNOWN_RULES = range(1, RULES + 1)

Components = Literal["All", "APIs", "Controller"]
# The packages of each catalog snapshot, by its digest.
Snapshots = Mapping[str, Mapping[str, Package]]


class Rollback(Record, frozen=True):
    """A person's way back. Releases go by their versions or their names."""

    to: str
    avoid: tuple[str, ...] = ()
    # Whether `to` has run here. Nothing else may be reached without an edge and an approval.
    completed: bool = True
    # For a want that has `bundles`, the one that `to` names.
    bundle: Bundle | None = None
    # For a catalog's chart, where it came from when it ran. It may have been published again since.
    image: str = ""


class Want(Record, frozen=True):
    package: str
    channels: Sequence[str] = ()
    version: str | None = None
    # A label selector over catalogs, as Kubernetes writes it.
    selector: dict[str, Any] | None = None
    self_certified: bool = False
    # The extension that wants it. Offline, the package's name stands in.
    name: str = ""
    # Candidates that come from no catalog, newest first.
    bundles: tuple[Bundle, ...] | None = None
    components: Components = "All"
    # Where it is installed. Without this, install modes are not checked.
    namespace: str = ""
    # The namespaces that it is told to watch.
    watch: tuple[str, ...] = ()
    # Whether packages that it needs may be added. If not, it waits for them.
    add_dependencies: bool = True
    # None when no approval is needed; otherwise the approved version or bundle, if there is one yet.
    approved: str | None = None
    paused: bool = False
    # The extensions that it is there for, while none of them exists. Its version is theirs to settle.
    awaits: tuple[str, ...] = ()
    # With a label selector over namespaces, `watch` has those that it matches, and none does not mean all.
    watch_selector: dict[str, Any] | None = None
    # Why that selector cannot be used.
    watch_problem: str = ""
    # "Patch", "Minor" or "Major": a step up to that size, and a first install, need no approval.
    automatic_up_to: str = ""
    # The bundles that are younger than a policy's minimum age, each with the time at which it no longer is.
    young: Mapping[str, str] = {}
    # The version or bundle that an override lets pass the policies.
    urgent: str = ""
    rollback: Rollback | None = None
    # While `approved` is None: the version that is approved all the same, as a chart's next major version must be.
    approved_major: str = ""

    @property
    def idle(self) -> bool:
        return self.watch_selector is not None and not self.watch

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
    # That pivot is blocked or past its deadline, so it may be displaced.
    stuck: bool = False
    # While in flight, the last completed bundle and its catalog.
    previous: Bundle | None = None
    previous_catalog: str = ""
    # Bundles whose pivots failed. Their successors count as successors of what is installed.
    failed: tuple[Bundle, ...] = ()
    # The names of failed bundles to roll back from and not to try again.
    skipped: tuple[str, ...] = ()
    # What was applied, where that is known. No namespaces means all of them.
    components: Components | None = None
    watch: tuple[str, ...] | None = None
    # Who manages it, if not Clubhaul.
    manager: str = ""
    # Its controller watches no namespace, since its selector matched none.
    idle: bool = False
    # For a chart, the APIs of the CRDs that it has installed. They depend on its values, so no catalog can say.
    apis: tuple[str, ...] = ()


class CatalogRef(Record, frozen=True):
    name: str
    # Empty for a catalog that has never loaded.
    snapshot: str = ""
    priority: int = 0
    labels: Mapping[str, str] = {}


class Facts(Record, frozen=True):
    """What is known of the cluster. A fact that is not given is not checked."""

    kube_version: str | None = None
    # Served APIs, as `group/version Kind`.
    apis: tuple[str, ...] | None = None
    # Those of them that an extension brought, present or removed. Being served does not make them meet a need.
    managed_apis: tuple[str, ...] = ()
    # Of the nodes, as `os/arch`.
    platforms: tuple[str, ...] = ()


class Request(Record, frozen=True):
    rules: int
    # An earlier want chooses first. Where two cannot both be met, the installed one wins, and then the earlier.
    wants: tuple[Want, ...]
    catalogs: tuple[CatalogRef, ...] = ()
    installed: tuple[Installed, ...] = ()
    facts: Facts = Facts()


def parse_want(text: str) -> Want:
    """Read `package[/channel][@range]`."""
    found = re.fullmatch(r"([^/@\s]+)(?:/([^@]+))?(?:@(.*\S.*))?", text.strip())
    if not found:
        raise InputError(f"{text[:200]!r} is not a want. Write package[/channel][@range], like etcd/stable@1.x.")
    package, channel, version = found.groups()
    parse_range(version or "")
    return Want(package, (channel,) if channel else (), version)
