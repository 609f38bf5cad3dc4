import asyncio
import json
import logging
import re
from pathlib import Path

import pytest

import harnessweaver as hw
from harnessweaver.errors import SpecError, ToolError
from harnessweaver.ports import network_allowed
from harnessweaver.testing import (
    Cassette,
    FakeDecider,
    FakeTool,
    assert_no_content,
    assert_trace,
    harness_for_test,
    output,
    scripted,
    step,
    text,
    tool_call,
)
from tests.support.modelserver import ModelServer, Says

PAYING = {"tasks": {"refund": {"tools": ["pay"]}}}
HOOKS = ("run.start", "input.before", "model.before", "model.after", "output.before", "run.end")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    monkeypatch.delenv("HARNESSWEAVER_RECORD", raising=False)


@pytest.fixture
def app(tmp_path):
    rules = {"approval": {"when": "args.usd > 100"}, "handler": "real_bank:pay", "risk": "high"}
    manifest = {"apiVersion": hw.API_VERSION, "kind": "Tool", "metadata": {"name": "pay"}}
    (tmp_path / "pay.yaml").write_text(json.dumps({**manifest, "spec": rules}))
    (tmp_path / "real_bank.py").write_text("def pay(usd):\n    raise SystemError\n")
    spec = {**PAYING, "tools": {"manifests": ["pay.yaml"]}}
    (tmp_path / "harness.yaml").write_text(json.dumps(spec))
    return tmp_path / "harness.yaml"


async def test_the_example_in_the_docs_passes():
    page = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    await names["test_a_large_refund_waits_for_a_person"]()


async def test_only_the_runs_themselves_are_offline_and_on_a_fake_clock():
    inside, outside = asyncio.Event(), asyncio.Event()

    async def pay():
        inside.set()
        await outside.wait()
        return network_allowed()

    model = scripted(tool_call("pay"), output({"paid": 1}))
    async with harness_for_test(PAYING, model=model, tools={"pay": pay}) as harness:
        running = asyncio.create_task(harness.run("refund", "go"))
        await inside.wait()
        assert network_allowed()
        outside.set()
        result = await running
    assert model.requests[-1].messages[-1].content == "false"
    assert result.started_at == hw.FakeClock().now()
    assert network_allowed()


async def test_the_specs_live_model_refuses():
    with ModelServer() as server:
        harness = harness_for_test({"models": server.models("openai"), "tasks": {"t": {}}})
        assert (await harness.run("t", "go")).error.code == "provider_error"
    assert not server.requests


@pytest.mark.parametrize("load", [str, hw.load_spec])
@pytest.mark.parametrize("fields", [{}, {"egress": ["bank.example"]}])
async def test_a_fake_tool_is_governed_by_the_specs_own_manifest(app, load, fields):
    pay = FakeTool("pay", "paid", **fields)
    model = scripted([tool_call("pay", usd=5), tool_call("pay", usd=500)])
    result = await harness_for_test(load(app), model=model, tools=[pay]).run("refund", "go")
    assert pay.calls == [{"usd": 5}]
    assert result.approval.tool.risk == "high"
    assert list(result.approval.tool.egress) == fields.get("egress", [])


@pytest.mark.parametrize(
    ("result", "told"),
    [
        ({"paid": True}, '{"paid": true}'),
        (lambda usd: usd * 2, "10"),
        (lambda args: args, '{"usd": 5}'),
        (lambda usd, idempotency_key: len(idempotency_key) > 10, "true"),
        (ToolError("No."), '{"error": "ToolError", "message": "No."}'),
        (KeyError, '{"error": "KeyError"}'),
    ],
)
async def test_a_fake_tools_result_is_a_value_a_function_or_an_exception(result, told):
    pay, model = FakeTool("pay", result), scripted(tool_call("pay", usd=5), "Done")
    await harness_for_test(PAYING, model=model, tools=[pay]).run("refund", "go")
    assert pay.calls == [{"usd": 5}]
    assert model.requests[-1].messages[-1].content == told


def test_a_misspelt_manifest_field_is_refused():
    with pytest.raises(TypeError, match="side_efect"):
        FakeTool("pay", side_efect="read")


@pytest.mark.parametrize("use", ["desk.triage", "fake", "lexical"])
async def test_a_fake_decider_stands_in_for_any_stage(use):
    decider = FakeDecider("billing")
    spec = {"routing": {"triage": {"options": ["billing", "other"], "cascade": [{"use": use}]}}}
    async with harness_for_test(spec, deciders={use: decider}).session() as session:
        assert (await session.decide("triage", text="My invoice")).choice == "billing"
    assert [request.text for request in decider.requests] == ["My invoice"]


async def test_assert_trace_checks_order_and_on_request_completeness():
    result = await harness_for_test({"tasks": {"t": {}}}, model=scripted(text("Hi"))).run("t", "x")
    assert_trace(result, *HOOKS, exact=True)
    assert_trace(result, hw.HookPoint.RUN_START, step("run.end", status="completed"))
    for wrong in (["run.end", "run.start"], ["run.end"] * 2, [step("run.end", status="failed")]):
        with pytest.raises(AssertionError, match="is missing"):
            assert_trace(result, *wrong)
    with pytest.raises(AssertionError, match="Hooks besides"):
        assert_trace(result, *HOOKS[1:], exact=True)
    with pytest.raises(ValueError, match=r"run\.stop"):
        assert_trace(result, "run.stop")


async def test_assert_no_content_finds_text_wherever_it_hides(caplog):
    secret = 'Zoë said "no"'
    quiet, captured = [
        await harness_for_test(
            {"tasks": {"t": {}}, "observability": {"capture_content": capture}},
            model=scripted(secret),
        ).run("t", secret)
        for capture in (False, True)
    ]
    assert_no_content([quiet, caplog], secret)
    logging.getLogger("app").warning("asked", extra={"input": {"text": secret}})
    for leak in (captured, captured.trace, caplog, json.dumps(secret), ValueError(secret)):
        with pytest.raises(AssertionError, match="leaked"):
            assert_no_content(leak, "absent", secret)


async def test_a_cassette_records_the_specs_model_once_and_replays_it(tmp_path, monkeypatch):
    tape = tmp_path / "cassettes" / "t.json"

    async def answers(*questions):
        async with harness_for_test(spec, model=Cassette(tape)) as harness:
            return [await harness.run("t", question) for question in questions]

    with ModelServer(Says("One"), Says("Two")) as server:
        spec = {"models": server.models("openai"), "tasks": {"t": {}}}
        with pytest.raises(SpecError, match="HARNESSWEAVER_RECORD=1"):
            Cassette(tape)
        monkeypatch.setenv("HARNESSWEAVER_RECORD", "1")
        await answers("private question", "private question")
        monkeypatch.delenv("HARNESSWEAVER_RECORD")
        first, second, other = await answers("private question", "private question", "another")
    assert (first.output, second.output, len(server.requests)) == ("One", "Two", 2)
    assert "Record again" in other.error.message
    assert_no_content(tape.read_text(), "private question")
