"""What the services count. Nothing is recorded until `telemetry.configure_metrics` gives it somewhere to go."""

from collections.abc import Iterable, Mapping

from opentelemetry import metrics

_meter = metrics.get_meter("clubhaul")
Readings = Iterable[tuple[Mapping[str, str], float]]

RECONCILES = _meter.create_histogram(
    "clubhaul.reconcile.duration",
    "s",
    "How long handlers take, by outcome.",
    explicit_bucket_boundaries_advisory=[0.01, 0.05, 0.25, 1, 5, 30, 120],
)


class Gauge:
    """Each service replaces all of its readings at once, so those of a deleted object go away."""

    def __init__(self, name: str, description: str) -> None:
        self._readings: dict[str, list[metrics.Observation]] = {}
        _meter.create_observable_gauge(f"clubhaul.{name}", [self._observe], description=description)

    def set(self, service: str, readings: Readings) -> None:
        # Prometheus gives the label `service` to the Kubernetes Service that it scrapes.
        found = [metrics.Observation(float(value), {"component": service, **labels}) for labels, value in readings]
        self._readings = self._readings | {service: found}

    def _observe(self, options: metrics.CallbackOptions) -> list[metrics.Observation]:
        return [reading for readings in self._readings.values() for reading in readings]


ACTIVE = Gauge("active", "1 on the replica that holds the Lease, and 0 on a standby.")
READY = Gauge("ready", "1 while JetStream and the API server answer this replica.")
QUEUE_DEPTH = Gauge("queue.depth", "Objects that wait for a worker.")
CONSUMER_LAG = Gauge("consumer.lag", "Events that a consumer has not been handed yet.")
DEAD_LETTERS = Gauge("dead_letters", "Unreadable events that were set aside.")
EXTENSION_READY = Gauge("extension.ready", "1 while an extension is Ready.")
PIVOT_STUCK = Gauge("pivot.stuck", "1 while an extension is refused, blocked, retrying, crashing or past its deadline.")
EXTENSION_UNHEALTHY = Gauge("extension.unhealthy", "1 while the installed version is not healthy.")
OPERANDS_NOT_READY = Gauge("operands.not_ready", "Custom resources that an upgrade left unready, named by `resources`.")
EXTENSION_BEHIND = Gauge("extension.behind", "1 while there is a newer version, which the label `newest` names.")
EXTENSION_DEPRECATED = Gauge("extension.deprecated", "1 while its package, channel or version is deprecated.")
EXTENSION_UNSUPPORTED = Gauge("extension.unsupported", "1 while the cluster is past the highest version it declares.")
CATALOG_STALE = Gauge("catalog.stale", "1 while a catalog's last load or poll has failed.")
STORAGE_USED = Gauge("storage.used_bytes", "The size of the events, or of the content, in NATS.")
STORAGE_LIMIT = Gauge("storage.limit_bytes", "The size at which no more of them is taken.")
STORAGE_DAYS_LEFT = Gauge("storage.days_left", "Days until that limit, at the history's mean rate.")
SIGNING_FAILED = Gauge("history.signing_failed", "1 while the latest try to sign the history has failed.")
SINK_BACKLOG = Gauge("sink.backlog", "Events that the forwarder has yet to offer a sink.")
ARCHIVING_FAILED = Gauge("archiving_failed", "1 while the forwarder's latest try to archive or trim has failed.")
