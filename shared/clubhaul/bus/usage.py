"""Events and content each have a limit of their own, so neither can crowd the other out."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from nats.js import JetStreamContext
from nats.js.errors import APIError

from clubhaul.bus.settings import BusSettings
from clubhaul.bus.streams import BUNDLE_OBJECTS, EVENTS, OBJECTS
from clubhaul.errors import ClubhaulError

TRIM = "Run `clubhaul audit trim --before TIME --to FILE`, which archives old events and frees what only they need"
# JetStream's codes for an account or a server that has no free space, and for a stream that could not store.
_NO_SPACE = (10002, 10023, 10047, 10077)
# The first installs and the first load of a catalog come all at once, and are no daily rate.
_SHORTEST_DAYS = 7


class HistoryFullError(ClubhaulError):
    """The event or content was not stored, so what it announces must not happen."""


class Usage(NamedTuple):
    store: str
    used: int
    limit: int
    # None if the retention frees space before it runs out.
    days_left: float | None


@contextmanager
def storing() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        if error.err_code not in _NO_SPACE:
            raise
        raise HistoryFullError(
            f"NATS has no free space ({error.description}), so nothing new is decided or started. "
            f"Give it more storage. Or: {TRIM}."
        ) from None


def days_left(used: int, limit: int, days: float, retention: float | None) -> float | None:
    """At the mean rate of the `days` that the history spans."""
    left = max(limit - used, 0) * max(days, _SHORTEST_DAYS) / max(used, 1)
    return None if retention and left and days + left > retention else left


async def content_bytes(jetstream: JetStreamContext) -> int:
    return sum([(await jetstream.stream_info(stream)).state.bytes for stream in (OBJECTS, BUNDLE_OBJECTS)])


async def usage(jetstream: JetStreamContext, settings: BusSettings) -> list[Usage]:
    events, content = await jetstream.stream_info(EVENTS), await content_bytes(jetstream)
    now = datetime.now(UTC)
    oldest = (await jetstream.get_msg(EVENTS, events.state.first_seq)).time if events.state.messages else now
    days, retention = (now - (oldest or now)) / timedelta(days=1), (events.config.max_age or 0) / 86400
    stores = {
        "events": (events.state.bytes, settings.history_max_bytes),
        "content": (content, settings.content_max_bytes),
    }
    return [Usage(name, used, limit, days_left(used, limit, days, retention)) for name, (used, limit) in stores.items()]
