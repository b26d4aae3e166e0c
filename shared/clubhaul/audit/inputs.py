"""Load what a decision was made from: its request, and the catalog snapshots that the request names."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

import msgspec

from clubhaul.audit.history import Envelope, History, MissingInputError
from clubhaul.catalog import Package
from clubhaul.catalog.snapshot import decode_package, decode_snapshot
from clubhaul.digests import canonical, digest
from clubhaul.errors import InputError
from clubhaul.resolve import Request
from clubhaul.resolve.request import KNOWN_RULES

_SPARE_SNAPSHOTS = 2
_AT_ONCE = 16


class Inputs:
    """Packages that snapshots share are read once, and only recent snapshots are held."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._packages: dict[str, Package] = {}
        self._snapshots: dict[str, tuple[set[str], dict[str, Package]]] = {}

    async def recorded(self, decision: Envelope) -> bytes:
        name, inline = decision.text("inputsDigest"), decision.data.get("inputs")
        data = await self._history.content(name) if inline is None else canonical(inline)
        if digest(data) != name:
            raise MissingInputError("Its inputs do not match their digest.")
        return data

    async def as_json(self, decision: Envelope) -> object:
        """The request as it was recorded, whatever its rules. None if it is gone."""
        try:
            return msgspec.json.decode(await self.recorded(decision))
        except (MissingInputError, msgspec.DecodeError):
            return None

    async def request(self, decision: Envelope) -> Request:
        data = await self.recorded(decision)
        try:
            if (rules := msgspec.json.decode(data, type=_Versioned).rules) not in KNOWN_RULES:
                raise MissingInputError(
                    f"It was made under rules {rules}, which this release does not know. Replay it with a later one."
                )
            return msgspec.json.decode(data, type=Request)
        except msgspec.DecodeError as error:
            raise MissingInputError(f"Its inputs cannot be read ({error}).") from None

    async def snapshots(self, request: Request, *, besides: str = "") -> dict[str, dict[str, Package]]:
        names = dict.fromkeys(ref.snapshot for ref in request.catalogs if ref.snapshot)
        wanted = [name for name in names if not (besides and name.startswith(besides))]
        try:
            loaded = {name: await self._snapshot(name) for name in wanted}
        except (msgspec.DecodeError, InputError) as error:
            raise MissingInputError(f"One of its catalog snapshots cannot be read: {error}") from None
        if len(self._snapshots) > (most := len(loaded) + _SPARE_SNAPSHOTS):
            self._snapshots = dict(list(self._snapshots.items())[-most:])
            used = set().union(*(indexes for indexes, _ in self._snapshots.values()))
            self._packages = {name: package for name, package in self._packages.items() if name in used}
        return loaded

    async def _snapshot(self, name: str) -> dict[str, Package]:
        held = self._snapshots.pop(name, None)
        if held is None:
            indexes = decode_snapshot(await self._history.content(name)).packages
            missing = sorted(set(indexes.values()) - self._packages.keys())
            for start in range(0, len(missing), _AT_ONCE):
                batch = missing[start : start + _AT_ONCE]
                found = await asyncio.gather(*map(self._history.content, batch))
                self._packages.update(zip(batch, map(decode_package, found), strict=True))
            held = set(indexes.values()), {package: self._packages[index] for package, index in indexes.items()}
        self._snapshots[name] = held
        return held[1]


class _Versioned(msgspec.Struct):
    rules: int


class _Named(msgspec.Struct):
    snapshot: str = ""


class _Naming(msgspec.Struct):
    """The part of a request that names content, whatever its rules."""

    catalogs: list[_Named] = []


async def unreadable_among(history: History, snapshots: Collection[str], others: Collection[str]) -> list[str]:
    """The digests of the content that is absent or changed. A snapshot includes its packages."""
    unreadable, rest = [], set(others)

    async def check(name: str) -> None:
        try:
            data = await history.content(name)
            rest.update(decode_snapshot(data).packages.values() if name in snapshots else ())
        except (MissingInputError, msgspec.DecodeError):
            unreadable.append(name)

    async def check_all(names: list[str]) -> None:
        for start in range(0, len(names), _AT_ONCE):
            await asyncio.gather(*map(check, names[start : start + _AT_ONCE]))

    await check_all(list(snapshots))
    await check_all(list(rest.difference(snapshots)))
    return sorted(unreadable)


async def needed_by(decision: Envelope, read: Callable[[str], Awaitable[bytes]]) -> tuple[str, set[str]]:
    """The digest of a decision's request, if that is stored apart, and those of its snapshots."""
    inline = decision.data.get("inputs")
    stored = decision.text("inputsDigest") if inline is None else ""
    try:
        request = msgspec.convert(msgspec.json.decode(await read(stored)) if inline is None else inline, _Naming)
    except (ValueError, RecursionError, MissingInputError):
        request = _Naming()
    return stored, {ref.snapshot for ref in request.catalogs if ref.snapshot}
