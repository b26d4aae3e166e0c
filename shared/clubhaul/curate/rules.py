"""What to keep of a catalog, and the entries that this selects before anything is added."""

import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from clubhaul.catalog import Bundle, Catalog, Entry, Package
from clubhaul.catalog.charts import is_chart
from clubhaul.catalog.model import Record
from clubhaul.curate.channels import heads
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError
from clubhaul.resolve import find_installed
from clubhaul.versions import parse_range

# As the name of a package to keep: all of them.
EVERY = "*"
_UNDECLARED = ("linux/amd64",)
# The names of the kept entries, by package and channel.
Kept = dict[str, dict[str, set[str]]]


class Keep(Record, frozen=True):
    """Some bundles of one package. Several of these for a package add up."""

    package: str
    # With none, every channel.
    channels: tuple[str, ...] = ()
    version: str = ""
    heads_only: bool = False
    # An OLM v0 Subscription that names no channel follows the default one.
    default_channel_only: bool = False
    # The channel to make the default.
    default_channel: str = ""
    # A bundle to keep even when it is no head, such as a Subscription's startingCSV.
    also: str = ""
    # By name: only these bundles, or only this one and those of a higher version.
    bundles: tuple[str, ...] = ()
    min_bundle: str = ""


class Running(Record, frozen=True):
    """An installed version, known by its version, its bundle's name or both."""

    package: str
    version: str = ""
    bundle: str = ""
    # The channels that it upgrades through. With none, any.
    channels: tuple[str, ...] = ()


class Rules(Record, frozen=True):
    # With none, every package.
    keep: tuple[Keep, ...] = ()
    heads_only: bool = False
    platforms: tuple[str, ...] = ()
    installed: tuple[Running, ...] = ()
    # What their author should know of how they were read.
    notes: tuple[str, ...] = ()
    # Images to mirror that belong to no bundle.
    images: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for platform in self.platforms:
            if not re.fullmatch(r"[a-z0-9]+/[a-z0-9_]+", platform):
                raise InputError(f"{platform!r} is not a platform. Write it as os/arch, like linux/arm64.")

    def __or__(self, other: "Rules") -> "Rules":
        return Rules(
            self.keep + other.keep,
            self.heads_only or other.heads_only,
            self.platforms + other.platforms,
            self.installed + other.installed,
            self.notes + other.notes,
            self.images + other.images,
        )

    @property
    def keeps_every_package(self) -> bool:
        return not self.keep or any(keep.package == EVERY for keep in self.keep)

    def suits(self, bundle: Bundle) -> bool:
        """A chart cannot say where it runs."""
        return (
            not self.platforms
            or is_chart(bundle)
            or not set(self.platforms).isdisjoint(bundle.platforms or _UNDECLARED)
        )


class NoMatchError(InputError):
    """The rules ask for something that the catalog does not have."""


def entries_of(package: Package, channel: str) -> dict[str, Entry]:
    return {entry.name: entry for entry in package.channels[channel] if entry.name in package.bundles}


def top_of(package: Package, channel: str, names: set[str]) -> str:
    """The head of some entries of a channel, or the highest if they have several."""
    return max(heads(entries_of(package, channel), names) or names, key=lambda n: (package.bundles[n].order, n))


def select(packages: Mapping[str, Package], rules: Rules) -> tuple[Kept, list[str]]:
    """Also return a sentence for each rule that keeps nothing."""
    kept: Kept = {}
    faults: list[str] = []
    passed_over: list[str] = []
    for rule in rules.keep or (Keep(EVERY),):
        for keep in [replace(rule, package=name) for name in packages] if rule.package == EVERY else [rule]:
            try:
                for channel, names in _select(packages, keep, rules):
                    kept.setdefault(keep.package, {}).setdefault(channel, set()).update(names)
            except NoMatchError as error:
                (passed_over if rule.package == EVERY else faults).append(str(error))
    if not kept:
        causes = faults or passed_over[:1] or ["The catalog has no packages."]
        raise NoMatchError(" ".join(["Nothing would be kept.", *dict.fromkeys(causes)]))
    return kept, list(dict.fromkeys(faults))


def _select(packages: Mapping[str, Package], keep: Keep, rules: Rules) -> Iterator[tuple[str, set[str]]]:
    wanted = parse_range(keep.version)
    if (package := packages.get(keep.package)) is None:
        raise NoMatchError(f"The catalog has no package {keep.package}. {_suggest(keep.package, packages)}")
    if package.problem:
        raise NoMatchError(f"{package.name} cannot be read from the catalog. {package.problem}")
    channels = keep.channels or ((package.default_channel,) if keep.default_channel_only else tuple(package.channels))
    if missing := [channel for channel in channels if channel not in package.channels]:
        raise NoMatchError(f"{package.name} has no channel {missing[0]}. Choose from {', '.join(package.channels)}.")
    offered = {channel: [package.bundles[name] for name in entries_of(package, channel)] for channel in channels}
    offered = _by_name(package, offered, keep)
    everything = sorted((bundle for bundles in offered.values() for bundle in bundles), key=lambda b: b.order)
    if not everything:
        raise NoMatchError(f"{package.name} has no bundles in its channels. Correct the catalog.")
    if not any(bundle.order in wanted for bundle in everything):
        raise NoMatchError(
            f"{package.name} has no version in {keep.version}. "
            f"Its versions there go from {everything[0].version} to {everything[-1].version}: change the range."
        )
    if not any(bundle.order in wanted and rules.suits(bundle) for bundle in everything):
        raise NoMatchError(
            f"No kept version of {package.name} supports {' or '.join(rules.platforms)}. "
            "Add a platform, or leave the package out."
        )
    for channel, bundles in offered.items():
        if is_chart(package) and not (keep.version or keep.bundles):
            bundles = [bundle for bundle in bundles if not bundle.order.is_prerelease] or bundles
        if names := {bundle.name for bundle in bundles if bundle.order in wanted and rules.suits(bundle)}:
            if keep.heads_only or rules.heads_only:
                names &= {top_of(package, channel, names), keep.also}
            yield channel, names


def _by_name(package: Package, offered: dict[str, list[Bundle]], keep: Keep) -> dict[str, list[Bundle]]:
    for name in filter(None, (*keep.bundles, keep.min_bundle)):
        if name not in package.bundles:
            raise NoMatchError(f"{package.name} has no bundle {name}. {_suggest(name, package.bundles)}")

    def wanted(bundle: Bundle) -> bool:
        high_enough = not keep.min_bundle or bundle.order >= package.bundles[keep.min_bundle].order
        return high_enough and (not keep.bundles or bundle.name in keep.bundles)

    left = {channel: list(filter(wanted, bundles)) for channel, bundles in offered.items()}
    if any(offered.values()) and not any(left.values()):
        named = ", ".join(keep.bundles) or f"{keep.min_bundle} or later"
        raise NoMatchError(f"{package.name} does not have {named} in {', '.join(offered)}. Name another channel.")
    return left


def _suggest(name: str, known: Iterable[str]) -> str:
    return did_you_mean(name, known).strip() or "Check its name."


def installed_bundle(package: Package, running: Running) -> Bundle | None:
    """The installed bundle, or a stand-in for one that has left the catalog. None when its version is unknown."""
    if running.bundle in package.bundles:
        return package.bundles[running.bundle]
    if not running.version:
        return None
    if running.bundle:
        return Bundle(package.name, running.bundle, running.version)
    return find_installed([Catalog("source", {package.name: package})], package.name, running.version)
