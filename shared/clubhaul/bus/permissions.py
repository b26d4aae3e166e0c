"""What a read-only NATS user may do, in the form of the server's `permissions`."""

from collections.abc import Iterable

from clubhaul.bus.streams import BUNDLE_OBJECTS, DEAD_LETTERS, EVENTS, OBJECTS
from clubhaul.events import SUBJECTS

_OVERVIEW = (
    "$JS.API.INFO",
    "$JS.API.STREAM.NAMES",
    f"$JS.API.STREAM.INFO.{DEAD_LETTERS}",
    f"$JS.API.STREAM.INFO.{BUNDLE_OBJECTS}",
    f"$JS.API.CONSUMER.LIST.{EVENTS}",
)
_ALLOWED = (
    "$JS.API.STREAM.INFO.{}",
    "$JS.API.STREAM.MSG.GET.{}",
    "$JS.API.DIRECT.GET.{}.>",
    "$JS.API.CONSUMER.CREATE.{}",
    "$JS.API.CONSUMER.CREATE.{}.>",
    "$JS.API.CONSUMER.DURABLE.CREATE.{}.*",
    "$JS.API.CONSUMER.INFO.{}.*",
    "$JS.API.CONSUMER.DELETE.{}.*",
    "$JS.API.CONSUMER.MSG.NEXT.{}.*",
    "$JS.ACK.{}.>",
    "$JS.FC.{}.>",
)
_DENIED = ("$JS.API.CONSUMER.*.{}", "$JS.API.CONSUMER.CREATE.{}.>", "$JS.API.CONSUMER.*.*.{}", "$JS.ACK.{}.>")


def reader_permissions(durables: Iterable[str]) -> dict[str, dict[str, list[str]]]:
    """A reader may keep consumers of its own, and may not touch `durables`, which are the services'."""
    allowed = [subject.format(stream) for stream in (EVENTS, OBJECTS) for subject in _ALLOWED]
    denied = [subject.format(f"{EVENTS}.{durable}") for durable in durables for subject in _DENIED]
    return {
        "publish": {"allow": [*_OVERVIEW, *allowed], "deny": denied},
        "subscribe": {"allow": ["_INBOX.>", f"{SUBJECTS}.>"]},
    }
