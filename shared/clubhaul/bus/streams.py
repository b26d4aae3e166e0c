"""The streams and consumers that Clubhaul needs, using only what NATS 2.9 has."""

import asyncio
import math
import re
import uuid
from dataclasses import replace

from nats.js import JetStreamContext
from nats.js.api import (
    AckPolicy,
    ConsumerConfig,
    ConsumerInfo,
    DeliverPolicy,
    DiscardPolicy,
    ObjectStoreConfig,
    StreamConfig,
    StreamInfo,
)
from nats.js.errors import BadRequestError, NotFoundError

from clubhaul.bus.settings import BusSettings
from clubhaul.errors import UnreachableError
from clubhaul.events import SUBJECTS, Fact

EVENTS = "CLUBHAUL"
DEAD_LETTERS = "CLUBHAUL_DEAD"
DEAD_SUBJECTS = "clubhaul.dead"
BUCKET = "clubhaul"
OBJECTS = f"OBJ_{BUCKET}"
# Bundles' content is apart, since NATS grants the right to read by stream.
BUNDLE_BUCKET = "clubhaul-bundles"
BUNDLE_OBJECTS = f"OBJ_{BUNDLE_BUCKET}"
# Readers may subscribe to the usual inboxes, so the services that handle bundles get their answers elsewhere.
BUNDLE_INBOX = "_CLUBHAUL_INBOX"
BUNDLE_USERS = ("unpacker", "applier", "all")
# The id of a history that is being restored. No service writes to it, or signs it.
IMPORTING = "importing"
ACK_SECONDS = 30
_REPEAT_SECONDS = 600
_NAME_IN_USE = 10058
# Long enough for a cluster to store what it has already accepted.
_DRAIN_SECONDS = 0.25


async def ensure_streams(jetstream: JetStreamContext, settings: BusSettings, history: str = "") -> str:
    """Create what is missing. Returns the id of the history, which is new whenever the stream is, unless given."""
    replicas = settings.nats_replicas
    # There is no max_bytes: lowering it, or nearly reaching it on 2.9, drops the oldest events. Publishers check.
    events = StreamConfig(
        name=EVENTS,
        description=description_of(history or str(uuid.uuid4())),
        subjects=[f"{SUBJECTS}.>"],
        deny_delete=True,
        deny_purge=True,
        discard=DiscardPolicy.NEW,
        num_replicas=replicas,
    )
    dead = StreamConfig(name=DEAD_LETTERS, subjects=[f"{DEAD_SUBJECTS}.>"], max_bytes=16 * 2**20, num_replicas=replicas)
    await _ensure(jetstream, dead)
    for bucket in (BUCKET, BUNDLE_BUCKET):
        try:
            await jetstream.stream_info(f"OBJ_{bucket}")
        except NotFoundError:
            await jetstream.create_object_store(bucket, ObjectStoreConfig(bucket=bucket, replicas=replicas))
    return history_id(await _ensure(jetstream, _retaining(events, settings)))


async def update_streams(jetstream: JetStreamContext, settings: BusSettings) -> None:
    """Bring the retention and the replicas of existing streams into line with the settings."""
    for name in (EVENTS, OBJECTS, BUNDLE_OBJECTS, DEAD_LETTERS):
        present = (await jetstream.stream_info(name)).config
        wanted = replace(_retaining(present, settings) if name == EVENTS else present)
        wanted.num_replicas = settings.nats_replicas
        if wanted != present and present.description != description_of(IMPORTING):
            await jetstream.update_stream(wanted)


def _retaining(config: StreamConfig, settings: BusSettings) -> StreamConfig:
    seconds = math.ceil((settings.history_days or 0) * 86400)
    return replace(config, max_age=seconds, duplicate_window=min(_REPEAT_SECONDS, seconds or _REPEAT_SECONDS))


def description_of(history: str, trimmed: int = 0) -> str:
    """The id comes last, where 0.1.0 reads it."""
    return f"Trimmed through {trimmed}: " * bool(trimmed) + f"Clubhaul history {history}"


def history_id(stream: StreamInfo) -> str:
    return (stream.config.description or "").rpartition(" ")[2]


def open_history_id(stream: StreamInfo) -> str:
    if (history := history_id(stream)) == IMPORTING:
        raise UnreachableError("The history is being restored. If that was interrupted, run the command again.")
    return history


def first_sequence(stream: StreamInfo) -> int:
    """Where the history begins. After a crash, NATS brings back dropped messages that share a file with others."""
    trimmed = re.match(r"Trimmed through (\d+):", stream.config.description or "")
    return max(stream.state.first_seq, int(trimmed[1]) + 1 if trimmed else 0)


async def _ensure(jetstream: JetStreamContext, config: StreamConfig) -> StreamInfo:
    try:
        return await jetstream.stream_info(str(config.name))
    except NotFoundError:
        try:
            return await jetstream.add_stream(config)
        except BadRequestError as error:
            if error.err_code != _NAME_IN_USE:
                raise
            # Another service made it first.
            return await jetstream.stream_info(str(config.name))


async def ensure_consumer(jetstream: JetStreamContext, config: ConsumerConfig) -> ConsumerInfo:
    try:
        found: ConsumerInfo = await jetstream.consumer_info(EVENTS, str(config.durable_name))
    except NotFoundError:
        found = await jetstream.add_consumer(EVENTS, config)
    return found


def consumer_config(durable: str, subject: str, *, max_ack_pending: int) -> ConsumerConfig:
    """A new consumer of this kind skips the past."""
    return ConsumerConfig(
        durable_name=durable,
        filter_subject=subject,
        deliver_policy=DeliverPolicy.NEW,
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=ACK_SECONDS,
        max_ack_pending=max_ack_pending,
    )


async def drop_events(jetstream: JetStreamContext, through: int) -> None:
    """New events are refused meanwhile, since each would push out one more. Their publishers try again."""
    await reopen(jetstream)
    stream = await jetstream.stream_info(EVENTS)
    closed = replace(usual := stream.config, max_msg_size=1)
    try:
        await jetstream.update_stream(closed)
        last = -1
        while last != stream.state.last_seq:
            last = stream.state.last_seq
            await asyncio.sleep(_DRAIN_SECONDS)
            stream = await jetstream.stream_info(EVENTS)
        usual.description = description_of(history_id(stream), max(through, first_sequence(stream) - 1))
        # Newer servers apply a lower limit to what they hold only if they may discard the old.
        dropping, kept = replace(usual, max_msg_size=1, discard=DiscardPolicy.OLD), last - through
        await jetstream.update_stream(replace(dropping, max_msgs=kept) if kept > 0 else replace(dropping, max_bytes=1))
        await asyncio.sleep(_DRAIN_SECONDS)
    finally:
        await jetstream.update_stream(usual)


async def reopen(jetstream: JetStreamContext) -> None:
    """Undo what a drop that was cut short has left."""
    if (config := (await jetstream.stream_info(EVENTS)).config).max_msg_size == 1:
        max_bytes = -1 if config.max_bytes == 1 else config.max_bytes
        config = replace(config, max_msg_size=-1, max_msgs=-1, max_bytes=max_bytes, discard=DiscardPolicy.NEW)
        await jetstream.update_stream(config)


def durable_name(service: str, kind: type[Fact]) -> str:
    """A service has one consumer for each topic, since NATS 2.9 knows only one filter a consumer."""
    return f"{service}-{kind.TOPIC.replace('.', '-')}"
