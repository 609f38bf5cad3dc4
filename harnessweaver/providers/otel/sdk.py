"""`otel.sdk`: sets up the OpenTelemetry SDK for an application that hasn't."""

from typing import TYPE_CHECKING

from harnessweaver import Duration, provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.otel.exporters import metric_exporters, span_exporters

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource


class SdkConfig(Frozen):
    export_interval: Duration | None = None
    service_name: str | None = None


@provider(port="Telemetry", name="sdk", config=SdkConfig)
class OtelSdk:
    """The SDK's providers are global and can be set once, so the first setup in a process wins."""

    def __init__(self, config: SdkConfig | None = None) -> None:
        self._config = config or SdkConfig()

    def configure(self, *, service_name: str, exporter: str, endpoint: str | None) -> None:
        from opentelemetry import metrics, trace
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        # The variables may be meant for an SDK that is already there, with exporters that we lack.
        has_tracers = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        has_meters = isinstance(metrics.get_meter_provider(), MeterProvider)
        spans = [] if has_tracers else span_exporters(exporter, endpoint)
        points = [] if has_meters else metric_exporters(exporter, endpoint)
        if not (spans or points):
            return
        resource = resource_of(service_name, is_chosen=bool(self._config.service_name))
        if spans:
            tracers = TracerProvider(resource=resource)
            for each in spans:
                tracers.add_span_processor(BatchSpanProcessor(each))
            trace.set_tracer_provider(tracers)
        if points:
            interval = self._config.export_interval
            milliseconds = interval.total_seconds() * 1000 if interval else None
            readers = [PeriodicExportingMetricReader(each, milliseconds) for each in points]
            metrics.set_meter_provider(MeterProvider(readers, resource))


def resource_of(service_name: str, *, is_chosen: bool = False) -> "Resource":
    """The standard variables name the service, unless the spec has chosen a name."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    is_named_outside = "service.name" in OTELResourceDetector().detect().attributes
    keeps_name = is_chosen or not is_named_outside
    return Resource.create({"service.name": service_name} if keeps_name else {})
