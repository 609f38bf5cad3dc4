import sqlite3
from contextlib import closing

import pytest

import harnessweaver as hw
from harnessweaver.errors import ValidationFailed
from harnessweaver.testing import (
    FakeTool,
    assert_no_content,
    harness_for_test,
    output,
    scripted,
    tool_call,
)
from tests.support.typedinputs import SENT, Receipt, Refund, refund_desk

DUE = {"type": "object", "properties": {"due": {"type": "string", "format": "date"}}}


@pytest.mark.parametrize("given", [SENT, Refund(**SENT)])
async def test_a_handler_gets_what_was_sent_also_after_a_restart(tmp_path, given):
    seen, pay, path = [], FakeTool("pay"), tmp_path / "runs.db"
    spec = refund_desk(seen) | {"state": {"use": "sqlite", "path": str(path), "record": True}}
    async with harness_for_test(spec, tools=[pay]) as harness:
        waiting = await harness.run("typed", given)
    async with harness_for_test(spec, tools=[pay]) as harness:
        done = await harness.approve(waiting.run_id, waiting.approval.approval_id, approver="lee")
    assert seen == [(500, "CANARY-1", "Ana", SENT["note"])] * 2
    assert (done.output, pay.calls) == ("Paid", [{"cents": 500}])
    with closing(sqlite3.connect(path)) as database:
        assert_no_content([waiting, done, list(database.iterdump())], "CANARY")


@pytest.mark.parametrize("task", ["plain", "parent"])
async def test_json_for_a_handler_is_whole_and_has_passed_the_guards(task):
    seen = []
    guards = [{"use": "pii.regex"}, {"use": "regex.deny", "patterns": ["CANARY"]}]
    harness = harness_for_test(refund_desk(seen) | {"guardrails": {"input": guards}})
    assert (await harness.run(task, SENT | {"payee": "bo@shop.example"})).ok
    assert seen == [
        {"cents": 500, "token": "CANARY-1", "payeeName": "[EMAIL]", "note": "Ask [EMAIL]"}
    ]
    assert (await harness.run(task, SENT | {"note": "CANARY"})).status == "blocked"


async def test_a_model_gets_neither_the_secret_nor_the_excluded_field():
    model = scripted("Done")
    await harness_for_test(refund_desk([]), model=model).run("direct", SENT)
    shown = '{"cents": 500, "token": "**********", "payeeName": "Ana"}'
    assert model.requests[0].messages[-1].content == shown


async def test_another_secret_under_the_same_key_is_another_request():
    harness = harness_for_test(refund_desk([]))
    first, again = [await harness.run("plain", SENT, idempotency_key="k") for _ in range(2)]
    assert first.run_id == again.run_id
    with pytest.raises(hw.errors.HarnessError, match="different input"):
        await harness.run("plain", SENT | {"token": "other"}, idempotency_key="k")


async def test_a_typed_answer_is_converted_once_on_its_way_out():
    async def handler(s, input):
        receipt = await s.generate(messages=[hw.Message.user("Go")], output=Receipt)
        return await s.validate("output", receipt)

    spec = {"tasks": {"a": {"runner": {"use": "session", "handler": handler}, "output": Receipt}}}
    result = await harness_for_test(spec, model=scripted(output({"cents": 5}))).run("a")
    assert result.output == {"payee": "Ana", "cents": 500}


async def test_an_approved_output_is_released_as_the_person_saw_it():
    guard = {"use": "regex.deny", "patterns": ["Ana"], "action": "require_approval"}
    spec = {"tasks": {"a": {"output": Receipt}}, "guardrails": {"output": [guard]}}
    harness = harness_for_test(spec, model=scripted(output({"cents": 5})))
    waiting = await harness.run("a", "Go")
    done = await harness.approve(waiting.run_id, waiting.approval.approval_id, approver="lee")
    assert done.output == {"payee": "Ana", "cents": 500}


async def test_a_format_binds_an_input_and_a_tool_s_arguments_but_not_an_output():
    remind = FakeTool("remind", input_schema=DUE)
    model = scripted(tool_call("remind", due="next tuesday"), output({"due": "[DATE]"}))
    spec = {"tasks": {"a": {"input": DUE, "output": DUE, "tools": ["remind"]}}}
    harness = harness_for_test(spec, model=model, tools=[remind])
    with pytest.raises(ValidationFailed, match="due: This is not a date"):
        await harness.run("a", {"due": "next tuesday"})
    blocked = await harness.run("a", {"due": "2026-01-05"})
    assert (blocked.error.details["code"], remind.calls) == ("schema_invalid", [])
    assert "due" in blocked.error.message
    assert (await harness.run("a", {"due": "2026-01-05"})).output == {"due": "[DATE]"}


async def test_a_model_is_offered_an_older_schema_in_today_s_form():
    schema = {"properties": {"usd": {"minimum": 0, "exclusiveMinimum": True}}}
    model, pay = scripted("Done"), FakeTool("pay", input_schema=schema)
    await harness_for_test({"tasks": {"a": {"tools": ["pay"]}}}, model=model, tools=[pay]).run("a")
    assert model.requests[0].tools[0].input_schema["properties"] == {"usd": {"exclusiveMinimum": 0}}
