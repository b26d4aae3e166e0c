"""NATS JetStream: one append-only stream of events, and an object store of content by digest."""

from clubhaul.bus.connection import Bus
from clubhaul.bus.settings import BusSettings
from clubhaul.bus.store import MissingContentError, Store
from clubhaul.bus.usage import HistoryFullError

__all__ = ["Bus", "BusSettings", "HistoryFullError", "MissingContentError", "Store"]
