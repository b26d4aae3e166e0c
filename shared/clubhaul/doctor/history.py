"""The checks of NATS: its streams and consumers, its free space, and whether the history is signed."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager

from nats.js.errors import NotFoundError

from clubhaul.bus import Bus, BusSettings
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import DEAD_LETTERS, EVENTS, durable_name
from clubhaul.bus.usage import TRIM, Usage, usage
from clubhaul.doctor.cluster import Finding
from clubhaul.events import CONSUMERS
from clubhaul.kube import Kube, Ref
from clubhaul.kube.audit import AnchorStore

OpenBus = Callable[[], AbstractAsyncContextManager[Bus]]
_SOON_DAYS = 30
_LIMITS = {"events": "history_max_bytes", "content": "content_max_bytes"}
# A burst of installs leaves fewer events than this waiting.
_LAG = 100


async def history(kube: Kube, open_bus: OpenBus, namespace: str) -> AsyncIterator[Finding]:
    async with open_bus() as bus:
        stored = (await bus.jetstream.stream_info(EVENTS)).state.last_seq
        opened = await StreamHistory.open_anchored(bus, AnchorStore(kube, namespace).read)
        stores = await usage(bus.jetstream, await _limits(kube, namespace, bus.settings))
    for store in stores:
        yield _free_space(store)
    if (signed := checkpoint.sequence if (checkpoint := opened.origin.checkpoint) else 0) < stored:
        yield Finding(
            "history", "warning", f"The last {stored - signed} events are unsigned.", "Read the resolver's log."
        )


def _free_space(found: Usage) -> Finding:
    message = f"The {found.store} store is at {found.used / found.limit:.0%} of {found.limit / 2**20:,.0f} MiB"
    if found.days_left is None:
        return Finding("history", "ok", f"{message}, and the retention keeps it there.")
    if found.days_left >= _SOON_DAYS:
        left = f"{found.days_left:,.0f}" if found.days_left < 3650 else "over 3,650"
        return Finding("history", "ok", f"{message}, with {left} days left.")
    message += f", with {found.days_left:.0f} days left. When it is full, upgrades stop."
    mend = f"{TRIM}. Or raise CLUBHAUL_{_LIMITS[found.store].upper()}."
    return Finding("history", "warning" if found.days_left else "fault", message, mend)


async def _limits(kube: Kube, namespace: str, settings: BusSettings) -> BusSettings:
    """The services' own limits where the chart sets them, and else those of this shell."""
    ours = await kube.items(Ref("apps/v1", "Deployment", namespace=namespace), labels="app.kubernetes.io/name=clubhaul")
    variables = {
        variable["name"].removeprefix("CLUBHAUL_").lower(): variable.get("value", "")
        for deployment in ours
        for variable in deployment["spec"]["template"]["spec"]["containers"][0].get("env", ())
    }
    given = {name: max(int(variables[name]), 1) for name in _LIMITS.values() if variables.get(name, "").isdigit()}
    return settings.model_copy(update=given)


async def nats(open_bus: OpenBus) -> AsyncIterator[Finding]:
    async with open_bus() as bus:
        try:
            stream = await bus.jetstream.stream_info(EVENTS)
            dead = (await bus.jetstream.stream_info(DEAD_LETTERS)).state.messages
            consumers = {consumer.name: consumer for consumer in await bus.jetstream.consumers_info(EVENTS)}
        except NotFoundError:
            yield Finding("nats", "fault", "The streams are missing.", "Start the services, which make them.")
            return
    yield Finding("nats", "ok", f"The history has {stream.state.messages} events.")
    if behind := [peer.name or "" for peer in (stream.cluster and stream.cluster.replicas) or () if not peer.current]:
        yield Finding("nats", "warning", f"Copies are behind or away: {', '.join(behind)}.", "Check those nodes.")
    if dead:
        mend = f"Find who publishes them: they are in the stream {DEAD_LETTERS}. Purge it afterwards."
        yield Finding("nats", "warning", f"{dead} unreadable events were set aside.", mend)
    for name, consumer in consumers.items():
        if name.startswith("forwarder-") and consumer.num_redelivered:
            stalled = (
                f"The sink {name.removeprefix('forwarder-')} takes no events, and {consumer.num_pending} more wait."
            )
            yield Finding("nats", "warning", stalled, "Read the forwarder's log.")
    expected = {durable_name(service, kind): service for service, kinds in CONSUMERS.items() for kind in kinds}
    for durable, service in expected.items():
        if durable not in consumers:
            yield Finding("nats", "fault", f"The consumer {durable} is missing.", f"Restart the {service}.")
        elif (lag := consumers[durable].num_pending or 0) > _LAG:
            yield Finding("nats", "warning", f"{durable} is {lag} events behind.", f"Read the {service}'s log.")
