"""Find the bundles of one catalog that meet a need. What is worked out stays with the packages it came from."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping
from functools import cached_property
from threading import Lock

from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.constraints import Need, Traits, merge_traits, passes
from clubhaul.catalog.cost import MAX_STEPS, SCANNING, Shape, price, shapes_of, too_costly
from clubhaul.catalog.model import Bundle, Package
from clubhaul.versions import parse_range
from clubhaul.versions.ranges import places

_KEPT_INDEXES = 16


def package_traits(package: Package) -> Traits:
    if (traits := package.__dict__.get("traits")) is None:
        traits = package.__dict__["traits"] = merge_traits(package.bundles.values())
    return traits


def _listing(package: Package) -> list[tuple[str, Bundle]]:
    """Each bundle once, under its first channel: the default one, then by name. Highest first within a channel."""
    if (listing := package.__dict__.get("listing")) is None:
        first: dict[str, str] = {}
        for channel in sorted(package.channels, key=lambda name: (name != package.default_channel, name)):
            bundles = [package.bundles[e.name] for e in package.channels[channel] if e.name in package.bundles]
            for bundle in sorted(bundles, key=lambda b: (b.order, b.name), reverse=True):
                first.setdefault(bundle.name, channel)
        listing = package.__dict__["listing"] = [(channel, package.bundles[name]) for name, channel in first.items()]
    return listing


def _near(package: Package, need: Need) -> list[tuple[str, Bundle]]:
    """The listing, less what bisection shows to be out of a need's range."""
    listing = _listing(package)
    if need.kind != "package" or not need.range:
        return listing
    if (ascending := package.__dict__.get("ascending")) is None:
        pairs = sorted((bundle.order.precedence, index) for index, (_, bundle) in enumerate(listing))
        ascending = package.__dict__["ascending"] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    within = parse_range(need.range, "catalog").select(ascending[0])
    return [listing[index] for index in sorted(ascending[1][place] for place in places(within))]


class Providers:
    def __init__(self, packages: Mapping[str, Package]) -> None:
        self.packages = packages
        self._found: dict[Need, list[tuple[str, Bundle]] | TooCostlyError] = {}

    def meeting(self, need: Need) -> list[tuple[str, Bundle]]:
        """Channels and bundles, preferred first: default channels, package name, channel name, highest."""
        if (found := self._found.get(need)) is None:
            try:
                found = self._search(need)
            except TooCostlyError as error:
                found = error
            self._found[need] = found
        if isinstance(found, TooCostlyError):
            raise found.with_traceback(None)
        return found

    def price(self, need: Need) -> int:
        """The most steps that `meeting` can take."""
        if need.kind not in SCANNING:
            return 0
        names = self.packages.keys() & set(self._shortlist(need)) if need.kind in ("all", "any") else self.packages
        if len(names) == len(self.packages):
            return price(need, self._shapes)
        return price(need, shapes_of(bundle for name in names for bundle in self.packages[name].bundles.values()))

    def meeting_within_limit(self, need: Need) -> list[tuple[str, Bundle]]:
        if self.price(need) > MAX_STEPS:
            raise too_costly()
        return self.meeting(need)

    @cached_property
    def _shapes(self) -> Counter[Shape]:
        return shapes_of(bundle for package in self.packages.values() for bundle in package.bundles.values())

    def _search(self, need: Need) -> list[tuple[str, Bundle]]:
        packages = [self.packages[name] for name in sorted(self._shortlist(need)) if name in self.packages]
        found = [pair for package in packages for pair in _near(package, need) if passes(pair[1], need)]
        return sorted(found, key=lambda pair: pair[0] != self.packages[pair[1].package].default_channel)

    def _shortlist(self, need: Need) -> Iterable[str]:
        match need.kind:
            case "package":
                return [need.name]
            case "api" | "label":
                return self._claims.get(need.name, ())
            case "any":
                return {name for term in need.terms for name in self._shortlist(term)}
            case "all":
                return set(self.packages).intersection(*map(self._shortlist, need.terms))
            case "unreadable":
                return ()
        return self.packages

    @cached_property
    def _claims(self) -> dict[str, list[str]]:
        claims: dict[str, list[str]] = {}
        for name, package in self.packages.items():
            traits = package_traits(package)
            for claim in traits.apis | traits.labels:
                claims.setdefault(claim, []).append(name)
        return claims


_indexes: OrderedDict[int, Providers] = OrderedDict()
_lock = Lock()


def providers_in(packages: Mapping[str, Package]) -> Providers:
    """The index of a mapping, which must not change afterwards. The index holds it, so its id stays its own."""
    with _lock:
        index = _indexes[id(packages)] = _indexes.get(id(packages)) or Providers(packages)
        _indexes.move_to_end(id(packages))
        if len(_indexes) > _KEPT_INDEXES:
            _indexes.popitem(last=False)
    return index


def forget_providers(packages: Mapping[str, Package]) -> None:
    """Let go of a mapping that is out of use, and so of the packages that only it has."""
    with _lock:
        _indexes.pop(id(packages), None)
