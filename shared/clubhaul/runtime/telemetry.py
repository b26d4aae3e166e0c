"""JSON logs on stderr, metrics, and traces that follow a cause from service to service."""

import logging
import os
import sys
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

import structlog
from opentelemetry import metrics, propagate, trace

from clubhaul.api.model import Cause
from clubhaul.runtime.settings import Settings

# A collector that is away must not hold up a stop.
_EXPORT_SECONDS = 5


def exports(signal: str) -> bool:
    """Whether OpenTelemetry's own variables ask for TRACES or METRICS to be sent over OTLP."""
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return bool(endpoint) and os.environ.get(f"OTEL_{signal}_EXPORTER") != "none"


def _origin(service: str) -> Any:
    """Our name for the service is a default, which OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES override."""
    from opentelemetry.sdk import resources

    given = resources.OTELResourceDetector().detect().attributes
    return resources.Resource.create({"service.name": f"clubhaul-{service}", **given})


def configure_metrics(service: str, settings: Settings) -> None:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader

    readers: list[MetricReader] = []
    if settings.health_address:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader

        readers.append(PrometheusMetricReader())
    if exports("METRICS"):
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter

        readers.append(PeriodicExportingMetricReader(OTLPMetricExporter(timeout=_EXPORT_SECONDS)))
    if readers:
        metrics.set_meter_provider(MeterProvider(readers, _origin(service)))


def configure_telemetry(service: str, settings: Settings) -> None:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=_origin(service))
    if exports("TRACES"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(timeout=_EXPORT_SECONDS)))
    trace.set_tracer_provider(provider)

    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _add_trace,
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, structlog.processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # Libraries log through the standard module, and their lines should be JSON too.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=structlog.processors.JSONRenderer(), foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def _add_trace(logger: object, method: str, entry: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if (span := trace.get_current_span().get_span_context()).is_valid:
        entry["trace_id"] = trace.format_trace_id(span.trace_id)
    return entry


@contextmanager
def caused_by(cause: Cause, work: str) -> Iterator[Cause]:
    """Run some work as a span in the trace of its cause.

    The cause is read from status rather than from whatever woke the handler, so a made-up event cannot become one.
    """
    parent = propagate.extract({"traceparent": cause.traceparent or ""})
    with trace.get_tracer("clubhaul").start_as_current_span(work, parent, attributes={"clubhaul.cause": cause.id}):
        yield cause
