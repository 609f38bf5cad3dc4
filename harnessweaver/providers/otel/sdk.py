"""`otel.sdk`: sets up the OpenTelemetry SDK for an application that hasn't."""

import sys
from typing import TYPE_CHECKING

from harnessweaver import Duration, provider
from harnessweaver.errors import SpecError
from harnessweaver.kit import Frozen
from harnessweaver.ports import network_allowed

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics.export import MetricExporter
    from opentelemetry.sdk.trace.export import SpanExporter


class SdkConfig(Frozen):
    export_interval: Duration | None = None


@provider(port="Telemetry", name="sdk", config=SdkConfig)
class OtelSdk:
    """The SDK's providers are global and can be set once, so the first setup in a process wins."""

    def __init__(self, config: SdkConfig | None = None) -> None:
        interval = config.export_interval if config else None
        self._interval_ms = interval.total_seconds() * 1000 if interval else None

    def configure(self, *, service_name: str, exporter: str, endpoint: str | None) -> None:
        if exporter == "none" or (exporter == "otlp" and not network_allowed()):
            return
        from opentelemetry import metrics, trace
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        spans, points = _exporters(exporter, endpoint)
        resource = Resource.create({"service.name": service_name})
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            tracers = TracerProvider(resource=resource)
            tracers.add_span_processor(BatchSpanProcessor(spans))
            trace.set_tracer_provider(tracers)
        if not isinstance(metrics.get_meter_provider(), MeterProvider):
            reader = PeriodicExportingMetricReader(points, self._interval_ms)
            metrics.set_meter_provider(MeterProvider([reader], resource))


def _exporters(exporter: str, endpoint: str | None) -> tuple["SpanExporter", "MetricExporter"]:
    if exporter == "console":
        from opentelemetry.sdk.metrics.export import ConsoleMetricExporter
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter(out=sys.stdout), ConsoleMetricExporter(out=sys.stdout)
    if exporter != "otlp":
        raise SpecError(f"{exporter!r} is not an exporter. Use none, console or otlp.")
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    if not endpoint:
        return OTLPSpanExporter(), OTLPMetricExporter()
    if not endpoint.startswith(("http://", "https://")):
        raise SpecError(
            "observability.endpoint must be the address of an OTLP/HTTP receiver, such as "
            "http://127.0.0.1:4318."
        )
    base = endpoint.rstrip("/").removesuffix("/v1/traces")
    return (
        OTLPSpanExporter(endpoint=f"{base}/v1/traces"),
        OTLPMetricExporter(endpoint=f"{base}/v1/metrics"),
    )
