"""What each service's NATS user may do: publish its own events, and consume through its own consumers."""

from clubhaul.bus.permissions import reader_permissions
from clubhaul.bus.streams import (
    BUCKET,
    BUNDLE_BUCKET,
    BUNDLE_INBOX,
    BUNDLE_OBJECTS,
    BUNDLE_USERS,
    DEAD_LETTERS,
    DEAD_SUBJECTS,
    EVENTS,
    OBJECTS,
)
from clubhaul.documents import Object
from clubhaul.events import SUBJECTS, Fact
from clubhaul.runtime.delivery import durables
from clubhaul_cli.services import SERVICES, service_class

_STREAMS = (EVENTS, DEAD_LETTERS, OBJECTS, BUNDLE_OBJECTS)
_CONSUME = (
    "$JS.API.CONSUMER.INFO.{}",
    "$JS.API.CONSUMER.CREATE.{}.>",
    "$JS.API.CONSUMER.DURABLE.CREATE.{}",
    "$JS.API.CONSUMER.MSG.NEXT.{}",
    "$JS.ACK.{}.>",
    # The longer form, which newer servers can be set to use.
    "$JS.ACK.*.*.{}.>",
)
_READ_OBJECTS = (
    "$JS.API.STREAM.NAMES",
    f"$JS.API.STREAM.MSG.GET.{OBJECTS}",
    f"$JS.API.CONSUMER.CREATE.{OBJECTS}",
    f"$JS.API.CONSUMER.CREATE.{OBJECTS}.>",
    f"$JS.API.CONSUMER.INFO.{OBJECTS}.*",
    f"$JS.API.CONSUMER.DELETE.{OBJECTS}.*",
    f"$JS.API.CONSUMER.MSG.NEXT.{OBJECTS}.*",
    f"$JS.FC.{OBJECTS}.>",
    f"$JS.FC.*.*.{OBJECTS}.>",
)
_WRITE_OBJECTS = (f"$O.{BUCKET}.>", f"$JS.API.STREAM.PURGE.{OBJECTS}")
_READ_BUNDLES = f"$JS.API.STREAM.MSG.GET.{BUNDLE_OBJECTS}"
_BESIDES = {
    "catalog-watcher": _WRITE_OBJECTS,
    # It stores oversized inputs, keeps the streams' settings, and reads events to sign them.
    "resolver": (
        *_WRITE_OBJECTS,
        f"$JS.API.STREAM.MSG.GET.{EVENTS}",
        *(f"$JS.API.STREAM.UPDATE.{stream}" for stream in _STREAMS),
    ),
    "unpacker": (*_WRITE_OBJECTS, _READ_BUNDLES, f"$O.{BUNDLE_BUCKET}.>", f"$JS.API.STREAM.PURGE.{BUNDLE_OBJECTS}"),
    "applier": (_READ_BUNDLES,),
}


def nats_permissions() -> dict[str, Object]:
    """By user. The user `admin` has no limits, so it is not listed."""
    allowed = {name: _publishes(name) for name in SERVICES}
    allowed["all"] = set().union(*allowed.values())
    users: dict[str, Object] = {
        name: {"publish": {"allow": sorted(subjects)}, "subscribe": {"allow": ["_INBOX.>"]}}
        for name, subjects in allowed.items()
    }
    for name in BUNDLE_USERS:
        users[name]["subscribe"]["allow"].append(f"{BUNDLE_INBOX}.>")
    for name in ("resolver", "all"):
        users[name]["subscribe"]["allow"].append(f"{SUBJECTS}.>")
    theirs = [durable for name in SERVICES for durable in durables(service_class(name))]
    forwarder = reader_permissions(theirs)
    # Like every service, it makes the streams that it finds missing.
    forwarder["publish"]["allow"] += [f"$JS.API.STREAM.CREATE.{stream}" for stream in _STREAMS]
    return users | {"forwarder": forwarder, "reader": reader_permissions(theirs)}


def _publishes(service: str) -> set[str]:
    consumers = durables(service_class(service))
    return {
        *(kind.subject() for kind in Fact.KINDS.values() if service == kind.PUBLISHER),
        f"{DEAD_SUBJECTS}.{service}",
        *(f"$JS.API.STREAM.{verb}.{stream}" for verb in ("INFO", "CREATE") for stream in _STREAMS),
        *(subject.format(f"{EVENTS}.{durable}") for durable in consumers for subject in _CONSUME),
        *_READ_OBJECTS,
        *_BESIDES[service],
    }
