"""The streams and consumers that Clubhaul needs, using only what NATS 2.9 has."""

import uuid

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, DiscardPolicy, StreamConfig, StreamInfo
from nats.js.errors import BadRequestError, NotFoundError

from clubhaul.bus.settings import BusSettings
from clubhaul.events import SUBJECTS

EVENTS = "CLUBHAUL"
DEAD_LETTERS = "CLUBHAUL_DEAD"
DEAD_SUBJECTS = "clubhaul.dead"
BUCKET = "clubhaul"
ACK_SECONDS = 30


async def ensure_streams(jetstream: JetStreamContext, settings: BusSettings) -> str:
    """Create what is missing. Returns the id of the history, which is new whenever the stream is."""
    events = StreamConfig(
        name=EVENTS,
        description=f"Clubhaul history {uuid.uuid4()}",
        subjects=[f"{SUBJECTS}.>"],
        deny_delete=True,
        deny_purge=True,
        discard=DiscardPolicy.NEW,
        duplicate_window=600,
    )
    dead = StreamConfig(name=DEAD_LETTERS, subjects=[f"{DEAD_SUBJECTS}.>"], max_bytes=16 * 2**20)
    await _ensure(jetstream, dead)
    try:
        await jetstream.stream_info(f"OBJ_{BUCKET}")
    except NotFoundError:
        await jetstream.create_object_store(BUCKET)
    return history_id(await _ensure(jetstream, events))


def history_id(stream: StreamInfo) -> str:
    return (stream.config.description or "").rpartition(" ")[2]


async def _ensure(jetstream: JetStreamContext, config: StreamConfig) -> StreamInfo:
    try:
        return await jetstream.stream_info(str(config.name))
    except NotFoundError:
        try:
            return await jetstream.add_stream(config)
        except BadRequestError:
            # Another service made it first.
            return await jetstream.stream_info(str(config.name))


async def ensure_consumer(jetstream: JetStreamContext, durable: str, subject: str) -> None:
    # A new consumer skips the past, because a service looks at every object when it starts.
    config = ConsumerConfig(
        durable_name=durable,
        filter_subject=subject,
        deliver_policy=DeliverPolicy.NEW,
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=ACK_SECONDS,
        max_ack_pending=4096,
    )
    try:
        await jetstream.consumer_info(EVENTS, durable)
    except NotFoundError:
        await jetstream.add_consumer(EVENTS, config)
