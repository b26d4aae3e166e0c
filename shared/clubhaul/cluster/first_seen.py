"""When this cluster first saw each bundle of its catalogs. A ConfigMap holds that, so it outlasts NATS."""

import asyncio
import base64
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

import msgspec
import structlog
import zstandard

from clubhaul.api.model import now
from clubhaul.catalog import Bundle, Package
from clubhaul.digests import canonical, digest_of, short
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, Ref

FIRST_SEEN = "clubhaul-first-seen"
# A ConfigMap holds about 150,000. Beyond this many, those that no catalog offers are forgotten.
_KEPT = 100_000
_log = structlog.get_logger()


def key_of(bundle: Bundle) -> str:
    """A bundle whose entry names another image is a new one."""
    return short(digest_of([bundle.package, bundle.name, bundle.image]))


class FirstSeen:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._ref = kube, Ref("v1", "ConfigMap", FIRST_SEEN, namespace)
        # Seconds since 1970, by key.
        self._times: dict[str, int] = {}
        # What was last noted, and the ConfigMap's text as it was last read or written.
        self._noted: Mapping[str, Mapping[str, Package]] = {}
        self._stored = ""
        self.unsaved = False

    def of(self, bundle: Bundle) -> datetime | None:
        seconds = self._times.get(key_of(bundle))
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    async def load(self) -> None:
        """Of two times, the earlier holds."""
        found = await self._kube.get(self._ref) or {}
        if (stored := found.get("binaryData", {}).get("bundles", "")) and stored != self._stored:
            self._times |= {key: min(time, self._times.get(key, time)) for key, time in _decode(stored).items()}
        self._stored = stored

    async def note(self, snapshots: Mapping[str, Mapping[str, Package]]) -> None:
        """While the ConfigMap cannot be used, bundles count as younger than they are, and nothing else suffers."""
        if snapshots.keys() <= self._noted.keys() and not self.unsaved:
            # A deleted catalog's packages are let go.
            self._noted = dict(snapshots)
            return
        # Snapshots share the objects of the packages that did not change.
        known = set(map(id, _packages(self._noted)))
        offered = await asyncio.to_thread(_keys, [p for p in _packages(snapshots) if id(p) not in known])
        self._times |= dict.fromkeys(offered - self._times.keys(), int(now().timestamp()))
        self._noted, self.unsaved = dict(snapshots), True
        try:
            await self.load()
            if len(self._times) > _KEPT:
                self._times = {key: self._times[key] for key in await asyncio.to_thread(_keys, _packages(snapshots))}
            if self._times and (text := _encode(self._times)) != self._stored:
                await self._kube.apply(self._ref.stub() | {"binaryData": {"bundles": text}})
                self._stored = text
        except ClubhaulError as error:
            _log.warning("the ages of bundles cannot be kept", error=str(error))
        else:
            self.unsaved = False


def _packages(snapshots: Mapping[str, Mapping[str, Package]]) -> list[Package]:
    return [package for packages in snapshots.values() for package in packages.values()]


def _keys(packages: Iterable[Package]) -> set[str]:
    return {key_of(bundle) for package in packages for bundle in package.bundles.values()}


def _encode(times: Mapping[str, int]) -> str:
    by_time: dict[str, list[str]] = defaultdict(list)
    for key in sorted(times):
        by_time[str(times[key])].append(key)
    return base64.b64encode(zstandard.compress(canonical(by_time))).decode()


def _decode(text: str) -> dict[str, int]:
    try:
        by_time = msgspec.json.decode(zstandard.decompress(base64.b64decode(text)), type=dict[int, list[str]])
    except (ValueError, zstandard.ZstdError, msgspec.DecodeError):
        _log.warning("the ages of bundles are damaged, and are counted anew")
        return {}
    return {key: seconds for seconds, keys in by_time.items() for key in keys}
