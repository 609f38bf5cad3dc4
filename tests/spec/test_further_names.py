"""Names of harnessweaver/v1 that apps written for other implementations use."""

import json

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import export

import harnessweaver as hw
from harnessweaver.errors import ToolError
from harnessweaver.evals.baselines import read_baseline
from harnessweaver.spec import Level, spec_from_mapping
from harnessweaver.testing import (
    FakeTool,
    harness_for_test,
    hooks_fired,
    render_trace,
    reply,
    scripted,
)
from tests.support.specfiles import load_files, refusal_of


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("guardrails: {input: [{use: pii.regex, where: sidecar}]}", "guards run in the process"),
        ("sidecar: {url: x}", "sidecar: guards run in the process"),
        ("approvals: {grant_scope: run}", "an approval covers one call"),
        ("observability: {export_interval: 0}", "export_interval"),
    ],
)
def test_what_is_not_offered_here_is_refused_with_the_reason(tmp_path, spec, message):
    refused = refusal_of(tmp_path, spec)
    assert refused.startswith("harness.yaml:1: ")
    assert message in refused


def test_the_spec_s_types_are_public_and_its_level_says_what_is_required(tmp_path):
    document = {
        "apiVersion": "harnessweaver/v1",
        "extends": ["house.yaml"],
        "metadata": {"risk_tier": "acts"},
        "guardrails": {"input": [{"use": "pii.regex", "where": "local"}]},
        "approvals": {"grant_scope": "call"},
    }
    spec = load_files(tmp_path, document, {"house.yaml": "require_level: {tiers: {acts: L1}}"})
    assert isinstance(spec, hw.EffectiveSpec)
    assert (spec.level.required, spec_from_mapping({}).level.required) == (Level.L1, Level.L0)
    assert hw.HarnessSpec.model_validate(document).guardrails.input[0].use == "pii.regex"


async def test_a_context_source_takes_documents():
    documents = [{"id": "a", "content": "Refunds take a week.", "source": "faq", "score": 1}]
    harness = harness_for_test({"context": {"faq": {"use": "memory", "documents": documents}}})
    async with harness.session() as s:
        assert [item.id for item in await s.context("faq").fetch("refund")] == ["a"]


def test_the_export_interval_reaches_the_metrics_reader(monkeypatch):
    intervals = []
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: None)
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: None)
    monkeypatch.setattr(metrics, "set_meter_provider", lambda provider: provider.shutdown())
    monkeypatch.setattr(
        export,
        "PeriodicExportingMetricReader",
        lambda exporter, interval: intervals.append(interval) or export.InMemoryMetricReader(),
    )
    spec = spec_from_mapping({"observability": {"configure_sdk": True, "export_interval": "5s"}})
    sdk = spec.build("Telemetry", spec.observability)
    sdk.configure(service_name="desk", exporter="console", endpoint=None)
    assert intervals == [5000]


@pytest.mark.parametrize(("then", "passes"), [(0.6667, True), (0.9, False)])
def test_a_baseline_without_cases_holds_its_pass_rate(tmp_path, then, passes):
    path = tmp_path / "a.golden.json"
    path.write_text(json.dumps({"suite": "golden", "task": "a", "pass_rate": then}))
    now = hw.SuiteResult(passed=True, pass_rate=2 / 3, cases=(), threshold=0.5)
    assert read_baseline(path).applied_to(now).passed is passes


def test_a_baseline_whose_rate_is_no_number_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"pass_rate": NaN}')
    with pytest.raises(hw.errors.SpecError, match=r"not a baseline \(pass_rate: "):
        read_baseline(tmp_path / "a.json")


async def test_the_kit_scripts_any_reply_and_shows_the_trace():
    model = scripted(reply(tool_calls=[hw.ToolCall(id="1", name="find")]), reply(text="Sorry."))
    tool = FakeTool("find", raises=ToolError("Not found."))
    harness = harness_for_test({"tasks": {"a": {"tools": ["find"]}}}, model=model, tools=[tool])
    result = await harness.run("a", "Hi")
    assert (result.output, tool.calls) == ("Sorry.", [{}])
    assert "ToolError" in model.requests[-1].messages[-1].content
    assert hooks_fired(result.trace)[:3] == ["run.start", "input.before", "model.before"]
    assert len(render_trace(result.trace).splitlines()) == len(result.trace)
    assert "tool_error" in render_trace(result.trace)


@pytest.mark.parametrize(
    ("asked", "allowed"), [("quick", True), ("small", True), ("best", False), ("large", False)]
)
async def test_only_an_allowed_alias_or_its_model_is_called(asked, allowed):
    models = {"aliases": {"quick": "small", "best": "large"}, "allowed_aliases": ["quick"]}
    model, spec = scripted("Hello"), {"models": models, "tasks": {"a": {"model": asked}}}
    result = await harness_for_test(spec, model=model).run("a", "Hi")
    code = result.error and result.error.details["code"]
    assert (code, len(model.requests)) == ((None, 1) if allowed else ("model_not_allowed", 0))


async def test_middleware_cannot_switch_to_a_model_that_is_not_allowed():
    @hw.middleware(hooks=["model.before"], fail_mode="closed")
    async def upgrade(event, env):
        request = event.request.model_copy(update={"model": "large"})
        return hw.Continue(event.model_copy(update={"request": request}))

    spec = {
        "models": {"default": "quick", "allowed_aliases": ["quick"]},
        "middleware": ["desk.upgrade"],
        "tasks": {"a": {}},
    }
    plugins = [hw.Plugin("desk", "1.0.0", middleware=[upgrade])]
    result = await harness_for_test(spec, model=scripted("Hello"), plugins=plugins).run("a", "Hi")
    assert (result.status, result.error.details["code"]) == ("blocked", "model_not_allowed")
    assert "large" in result.error.message


async def test_an_item_narrows_middleware_to_some_of_its_own_hooks():
    seen = []

    @hw.middleware(hooks=["run.start", "run.end"], fail_mode="closed")
    async def watch(event, env):
        seen.append(type(event))

    def narrowed(*hooks):
        spec = {"middleware": [{"use": "desk.watch", "hooks": list(hooks)}], "tasks": {"a": {}}}
        plugins = [hw.Plugin("desk", "1.0.0", middleware=[watch])]
        return harness_for_test(spec, model=scripted("Hello"), plugins=plugins)

    await narrowed("run.end").run("a", "Hi")
    assert seen == [hw.RunEndEvent]
    with pytest.raises(hw.errors.SpecError, match=r"doesn't declare tool\.before"):
        narrowed("tool.before")


@pytest.mark.parametrize("lock", ["middleware[watch]", "middleware[watch].fail_mode"])
def test_narrowing_cannot_get_round_a_lock(tmp_path, lock):
    house = {"middleware": [{"id": "watch", "use": "desk.watch"}], "locks": [lock]}
    app = {"extends": ["house.yaml"], "middleware": [{"id": "watch", "hooks": ["run.end"]}]}
    refused = refusal_of(tmp_path, app, {"house.yaml": house}, hw.errors.LockViolation)
    assert "middleware[watch].hooks" in refused
