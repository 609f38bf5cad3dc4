"""Chooses each signal's exporters, from the spec and the standard `OTEL_*` variables."""

import os
import sys
from typing import TYPE_CHECKING, Any, Literal

from harnessweaver.errors import SpecError
from harnessweaver.kit import require
from harnessweaver.ports import network_allowed

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics.export import MetricExporter
    from opentelemetry.sdk.trace.export import SpanExporter

_Signal = Literal["traces", "metrics"]
_EXPORTERS = ("none", "console", "otlp")
_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}
_CLASSES = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}


def is_disabled() -> bool:
    return _variable("OTEL_SDK_DISABLED").lower() == "true"


def span_exporters(exporter: str, endpoint: str | None) -> list["SpanExporter"]:
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter

    return _build("traces", exporter, endpoint, ConsoleSpanExporter)


def metric_exporters(exporter: str, endpoint: str | None) -> list["MetricExporter"]:
    from opentelemetry.sdk.metrics.export import ConsoleMetricExporter

    return _build("metrics", exporter, endpoint, ConsoleMetricExporter)


def _build(signal: _Signal, exporter: str, endpoint: str | None, console: type) -> list[Any]:
    names = () if is_disabled() else _chosen(signal, exporter)
    built = [console(out=sys.stdout)] if "console" in names else []
    if "otlp" in names and network_allowed():
        built.append(_otlp(signal, endpoint))
    return built


def _chosen(signal: _Signal, exporter: str) -> list[str]:
    if exporter not in _EXPORTERS:
        raise SpecError(f"{exporter!r} is not an exporter. Use none, console or otlp.")
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    names = _variable(variable).lower().replace(",", " ").split()
    for name in names:
        if name not in _EXPORTERS:
            advice = " For Prometheus, pass --metrics-port." if name == "prometheus" else ""
            raise SpecError(f"{variable} names {name!r}. Use none, console or otlp.{advice}")
    if not names and exporter == "none" and _otlp_variable(signal, "ENDPOINT"):
        return ["otlp"]
    return names or [exporter]


def _otlp(signal: _Signal, endpoint: str | None) -> Any:
    """Without `endpoint` the exporter reads its own, as it does its headers and the rest."""
    variable = _otlp_variable(signal, "PROTOCOL")
    protocol = _variable(variable).lower() if variable else "http/protobuf"
    if protocol not in _PACKAGES:
        raise SpecError(f"{variable} is {protocol!r}. Use http/protobuf or grpc.")
    if endpoint and protocol != "grpc":
        if not endpoint.startswith(("http://", "https://")):
            raise SpecError(
                "observability.endpoint must be the address of an OTLP/HTTP receiver, such as "
                "http://127.0.0.1:4318. For gRPC, set OTEL_EXPORTER_OTLP_PROTOCOL=grpc."
            )
        endpoint = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/{signal}"
    module, name = _CLASSES[signal]
    found = require(f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}.{module}", "grpc")
    return getattr(found, name)(endpoint=endpoint or None)


def _otlp_variable(signal: _Signal, setting: str) -> str | None:
    """The name of the variable that gives a setting: the signal's own, or else the general one."""
    names = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_{setting}", f"OTEL_EXPORTER_OTLP_{setting}")
    return next(filter(_variable, names), None)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
