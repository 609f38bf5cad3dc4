"""The standard variables. The SDK is global, so each case has a process of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from harnessweaver.errors import SpecError
from harnessweaver.providers.otel.exporters import metric_exporters, span_exporters
from harnessweaver.providers.otel.sdk import resource_of
from tests.support.server import REPO

APP = """
import asyncio, json, sys
from tests.support.vendors import harness_of

async def main():
    models = {"provider": "scripted", "replies": ["Hi"]}
    sections = {"models": models, "tasks": {"help": {}}, "observability": json.loads(sys.argv[1])}
    async with harness_of(sections) as harness:
        await harness.run("help", "Hello")

asyncio.run(main())
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OTEL_", "HARNESSWEAVER_TEST_M"))]:
        monkeypatch.delenv(name)


def run_app(observability, **env):
    command = [sys.executable, "-c", APP, observability]
    return subprocess.check_output(command, cwd=REPO, env={**os.environ, **env}, text=True)


class Collector:
    def __init__(self, response):
        self.response, self.received = response, []

    def Export(self, request, context):
        self.received.append(request)
        return self.response


def test_grpc_and_the_services_name():
    spans = Collector(trace_service_pb2.ExportTraceServiceResponse())
    points = Collector(metrics_service_pb2.ExportMetricsServiceResponse())
    server = grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(spans, server)
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(points, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        run_app(
            '{"configure_sdk": true}',
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}",
            OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
            OTEL_SERVICE_NAME="named-outside",
        )
    finally:
        server.stop(None).wait()
    for batch in (spans.received[0].resource_spans[0], points.received[0].resource_metrics[0]):
        described = {each.key: each.value.string_value for each in batch.resource.attributes}
        assert described["service.name"] == "named-outside"


def test_a_name_in_the_spec_wins():
    spec = '{"configure_sdk": true, "exporter": "console", "service_name": "in-the-spec"}'
    printed = run_app(spec, OTEL_SERVICE_NAME="named-outside")
    assert "in-the-spec" in printed
    assert "named-outside" not in printed


def test_resource_attributes_may_name_the_service(monkeypatch):
    assert resource_of("desk").attributes["service.name"] == "desk"
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=outside")
    assert resource_of("desk").attributes["service.name"] == "outside"


def test_each_signal_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    assert (len(span_exporters("console", None)), len(metric_exporters("console", None))) == (0, 1)
    monkeypatch.setenv("OTEL_SDK_DISABLED", "True")
    assert metric_exporters("console", None) == []


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("OTEL_METRICS_EXPORTER", "prometheus", "pass --metrics-port"),
        ("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/json", "Use http/protobuf or grpc"),
    ],
)
def test_a_value_that_we_cannot_follow_is_refused(monkeypatch, name, value, said):
    monkeypatch.setenv(name, value)
    with pytest.raises(SpecError, match=f"{name}.*{said}"):
        metric_exporters("otlp", None)
