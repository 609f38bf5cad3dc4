import inspect
import itertools
import re

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics

import harnessweaver as hw
from harnessweaver.engine.run import telemetry
from harnessweaver.engine.run.telemetry import Telemetry
from harnessweaver.spec.model.sections import Observability
from tests.support.vendors import ENV, harness_of


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


async def run(reply, **sections):
    models = {"provider": "scripted", "replies": [reply]}
    async with harness_of({"models": models, "tasks": {"help": {}}, **sections}) as harness:
        return await harness.run("help", "Hello")


async def test_captured_content_is_redacted(spans):
    await run("Mail ann@example.com", observability={"capture_content": True})
    assert spans()[0].attributes["harnessweaver.content"] == '"Mail [EMAIL]"'


async def test_a_failure_is_recorded_by_its_type_alone(spans):
    await run({"fail": "canary"})
    assert [span.attributes["error.type"] for span in spans()] == ["ProviderError"] * 2
    assert "canary" not in "".join(span.to_json() for span in spans())


async def test_a_control_that_stops_a_run_is_no_error(spans):
    await run("Hi", guardrails={"input": [{"use": "regex.deny", "patterns": ["Hello"]}]})
    (span,) = spans()
    assert span.status.is_ok
    assert span.attributes["harnessweaver.run.cause"] == "guard_blocked"


def test_a_process_without_an_sdk_keeps_the_trace_that_it_was_given(monkeypatch):
    monkeypatch.setattr(trace, "get_tracer_provider", trace.NoOpTracerProvider)
    telemetry, parent = Telemetry("desk", Observability()), f"00-{'a' * 32}-{'b' * 16}-01"
    with telemetry.run(ENV, parent) as resumed, telemetry.run(hw.Envelope.new()) as fresh:
        assert (resumed.traceparent, resumed.trace_id) == (parent, "a" * 32)
        assert (fresh.traceparent, fresh.trace_id) == (None, None)


async def test_a_replay_and_an_eval_are_not_reported_as_runs(spans):
    sections = {"models": {"provider": "scripted", "replies": ["Hi"]}, "state": {"record": True}}
    async with harness_of({**sections, "tasks": {"help": {}}}) as harness:
        done = await harness.run("help", "Hello")
        real = spans()
        await harness.replay(done.run_id)
        await harness.evaluate({"cases": [{"input": "Hello"}]})
    assert (len(real), spans()) == (2, real)


def conventional(module):
    """The installed names that are current: all have moved, and some were dropped or replaced."""
    pattern = r'^GEN_AI_\w+: Final = \(?\s*"([\w.]+)"\s*\)?\n"""\n(?!Deprecated: Re)'
    return set(re.findall(pattern, inspect.getsource(module), re.MULTILINE))


def test_our_gen_ai_names_are_in_the_installed_conventions():
    ours = set(re.findall(r'"(gen_ai\.[\w.]+)"', inspect.getsource(telemetry)))
    assert len(ours) > 15
    assert "gen_ai.system" not in conventional(gen_ai_attributes)
    assert ours - conventional(gen_ai_attributes) - conventional(gen_ai_metrics) == set()


@pytest.mark.parametrize(
    ("ours", "member"),
    [
        ("openai.responses", "OPENAI"),
        ("openai.azure", "AZURE_AI_OPENAI"),
        ("anthropic.messages", "ANTHROPIC"),
        ("anthropic.bedrock", "AWS_BEDROCK"),
        ("anthropic.vertex", "GCP_VERTEX_AI"),
    ],
)
def test_providers_have_the_conventions_names(spans, ours, member):
    with Telemetry("desk", Observability()).model(ours, hw.ModelRequest(messages=())):
        pass
    expected = gen_ai_attributes.GenAiProviderNameValues[member].value
    assert spans()[0].attributes["gen_ai.provider.name"] == expected


def test_models_that_clients_make_up_share_one_label(monkeypatch):
    reader = InMemoryMetricReader()
    meters = MeterProvider([reader], shutdown_on_exit=False)
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: meters)
    desk = Telemetry("desk", Observability(), models=["listed"])
    for name in (*map(str, range(200)), "listed"):
        request = hw.ModelRequest(model=name, messages=())
        with desk.model("openai.chat", request) as span:
            span.finish(hw.ModelResponse(model=name))
        desk.spent(request, 1)
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    assert len(scope.metrics) == 3
    for metric, label in itertools.product(scope.metrics, ("request", "response")):
        names = {each.attributes.get(f"gen_ai.{label}.model") for each in metric.data.data_points}
        assert names in ({None}, {*map(str, range(50)), "listed", "_OTHER"})
