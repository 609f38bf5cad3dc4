import os
import subprocess
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harnessweaver.errors import SpecError
from harnessweaver.providers.otel.sdk import OtelSdk


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received[self.path] += self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()


def python(*arguments):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "HARNESSWEAVER_"))
    }
    root = Path(__file__).parents[3]
    return subprocess.check_output([sys.executable, *arguments], cwd=root, env=inherited, text=True)


@pytest.fixture(scope="module")
def received(tmp_path_factory):
    database = tmp_path_factory.mktemp("otel") / "runs.db"
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received = defaultdict(bytes)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            python("-m", "tests.providers.otel.traced_app", str(database), endpoint)
        finally:
            server.shutdown()
    return server.received


def attributes(item):
    return {
        pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes
    }


def test_a_run_is_one_trace_across_a_wait(received):
    batches = ExportTraceServiceRequest.FromString(received["/v1/traces"]).resource_spans
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    assert attributes(batches[0].resource)["service.name"] == "desk"
    assert [span.name for span in spans] == [
        *("chat m", "execute_tool lookup", "invoke_agent help"),
        *("execute_tool refund", "chat m", "invoke_agent help"),
    ]
    _, lookup, waited, refund, answer, resumed = spans
    assert len({span.trace_id for span in spans}) == 1
    assert (resumed.parent_span_id, refund.parent_span_id) == (waited.span_id, resumed.span_id)
    assert attributes(waited)["harnessweaver.run.status"] == "awaiting_approval"
    assert attributes(answer)["gen_ai.usage.input_tokens"] == 30
    assert attributes(lookup)["error.type"] == "ValueError"
    assert [span for span in spans if span.status.code] == [lookup]


def test_metrics_follow_the_conventions(received):
    (batch,) = ExportMetricsServiceRequest.FromString(received["/v1/metrics"]).resource_metrics
    metrics = {metric.name: metric for scope in batch.scope_metrics for metric in scope.metrics}
    tokens = metrics["gen_ai.client.token.usage"].histogram.data_points
    assert {attributes(point)["gen_ai.token.type"]: point.count for point in tokens} == {
        "input": 2,
        "output": 2,
    }
    assert metrics["gen_ai.client.operation.duration"].unit == "s"
    assert [point.as_double for point in metrics["harnessweaver.cost"].sum.data_points] == [0.75]


def test_no_content_and_no_exception_text_is_exported(received):
    assert received.keys() == {"/v1/traces", "/v1/metrics"}
    assert b"canary" not in b"".join(received.values())


def test_the_console_exporter_prints_spans():
    code = (
        "from harnessweaver.providers.otel.sdk import OtelSdk; from opentelemetry import trace\n"
        "OtelSdk().configure(service_name='desk', exporter='console', endpoint=None)\n"
        "trace.get_tracer('t').start_span('hello').end()"
    )
    assert '"name": "hello"' in python("-c", code)


def test_test_mode_sets_up_no_exporter(monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", "1")
    before = trace.get_tracer_provider()
    OtelSdk().configure(service_name="desk", exporter="otlp", endpoint="would be refused")
    assert trace.get_tracer_provider() is before


def test_an_endpoint_must_be_an_http_address(monkeypatch):
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    with pytest.raises(SpecError, match="OTLP/HTTP"):
        OtelSdk().configure(service_name="desk", exporter="otlp", endpoint="collector:4317")
