"""What a model hears when its tool fails, or when its arguments don't fit."""

import json

import pytest

from harnessweaver.engine.tools.transports import UnknownOutcome
from harnessweaver.errors import ToolError
from harnessweaver.testing import assert_no_content, reply, tool_call
from tests.support.desk import Desk, cause, handled_by, notes, refund_tool

MENDS = {"on_invalid_arguments": "tell_model"}
EXPIRED = ToolError("The card has expired.")


def desk_with(*replies, settings=MENDS, **options):
    desk = Desk(*replies, **options)
    desk.restart(tools=settings)
    return desk


def heard(desk):
    messages = desk.model.requests[-1].messages
    return [message.content for message in messages if message.role == "tool"]


def turn(*amounts):
    return reply(tool_calls=[{"name": "refund", "arguments": {"usd": usd}} for usd in amounts])


async def pay_the_input(s, input):
    return await s.tool("refund", usd=input)


@pytest.mark.parametrize("side_effect", ["read", "write_external"])
async def test_a_tool_errors_message_reaches_the_model_the_timeline_and_a_replay(side_effect):
    refund = refund_tool(EXPIRED, side_effect=side_effect)
    desk = Desk(turn(5), "Sorry.", refund=refund, state={"record": True})
    result = await desk.run()
    assert heard(desk) == ['{"error": "ToolError", "message": "The card has expired."}']
    assert [note.reason for note in notes(result, "tool_error")] == [f"ToolError: {EXPIRED}"]
    report = await desk.harness.replay(result.run_id)
    assert (report.differs, report.changed_requests) == (False, 0)


async def test_a_message_is_guarded_cut_and_labelled_as_a_result_is():
    error = ToolError("Falcon belongs to a@b.example. " + "é" * 3000)
    refund = refund_tool(error, output={"max_bytes": 4000})
    guards = {"tool_result": [{"use": "regex.deny", "patterns": ["Falcon"], "action": "redact"}]}
    desk = Desk(turn(5), "Sorry.", refund=refund, guardrails=guards)
    result = await desk.run()
    message = json.loads(heard(desk)[0])["message"]
    assert message.startswith("[REDACTED] belongs to a@b.example.")
    assert len(message) < 2100
    (note,) = notes(result, "tool_error")
    assert note.reason.startswith("ToolError: [REDACTED] belongs to [EMAIL].")
    assert len(note.reason) < 1100


async def test_a_message_that_a_guard_blocks_reaches_nobody():
    guards = {"tool_result": [{"use": "regex.deny", "patterns": ["expired"]}]}
    desk = Desk(turn(5), refund=refund_tool(EXPIRED), guardrails=guards)
    result = await desk.run()
    assert (cause(result), len(desk.model.requests)) == ("guard_blocked", 1)
    assert [note.reason for note in notes(result, "tool_error")] == ["ToolError"]
    assert_no_content(result.trace, "The card")


async def test_the_guards_also_see_what_a_tool_with_an_unknown_outcome_said():
    guards = {"tool_result": [{"use": "regex.deny", "patterns": ["expired"]}]}
    error = UnknownOutcome("reported an error", said=str(EXPIRED))
    result = await Desk(turn(5), refund=refund_tool(error), guardrails=guards).run()
    assert notes(result, "side_effect")[0].reason == "refund reported an error: [REMOVED]"


@pytest.mark.parametrize(("error", "status"), [(EXPIRED, "blocked"), (ToolError(), "completed")])
async def test_a_message_is_untrusted_content(error, status):
    rule = {"when": "labels.untrusted_seen", "effect": "deny"}
    desk = Desk(turn(5), turn(6), "Sorry.", refund=refund_tool(error), policy={"rules": [rule]})
    assert (await desk.run()).status == status


async def test_a_handler_is_told_why_its_tool_failed():
    desk = Desk(refund=refund_tool(EXPIRED), tasks=handled_by(f"{__name__}:pay_the_input"))
    result = await desk.run(5)
    assert result.error.message == "The tool refund failed with ToolError: The card has expired."


async def test_a_model_hears_what_did_not_fit_and_its_next_call_is_governed():
    desk = desk_with(turn("500"), turn(500), "Paid.")
    waiting = await desk.run()
    (told,) = map(json.loads, heard(desk))
    assert told["error"] == "InvalidArguments"
    assert 'usd: This is not of type "number"' in told["reason"]
    assert (waiting.approval.call.arguments, desk.paid) == ({"usd": 500}, [])
    desk.restart()
    result = await desk.answer(waiting)
    assert (result.output, desk.paid, len(notes(result, "tool_error"))) == ("Paid.", [500], 1)


async def test_the_turns_that_may_go_wrong_are_counted_across_a_wait():
    turns = [turn("a", "b", "c"), turn(500, "d"), turn("e"), "Paid."]
    desk = desk_with(*turns, settings=MENDS | {"max_repairs": 2})
    waiting = await desk.run()
    desk.restart()
    result = await desk.answer(waiting)
    assert (cause(result), desk.paid, len(desk.model.requests)) == ("schema_invalid", [500], 3)


async def test_nothing_else_is_mended():
    by_default = desk_with(turn("5"), settings={})
    assert cause(await by_default.run()) == "schema_invalid"
    by_code = desk_with(tasks=handled_by(f"{__name__}:pay_the_input"))
    assert cause(await by_code.run("5")) == "schema_invalid"
    disabled = desk_with(turn("5"), refund=refund_tool(enabled=False))
    assert cause(await disabled.run()) == "tool_disabled"


async def test_a_null_for_an_optional_argument_is_left_out_before_anyone_sees_it():
    rule = {"when": "has(args.note)", "effect": "deny"}
    desk = Desk(tool_call("refund", usd=500, note=None), "Paid.", policy={"rules": [rule]})
    waiting = await desk.run()
    assert waiting.approval.call.arguments == {"usd": 500}
    desk.restart()
    assert ((await desk.answer(waiting)).output, desk.refund.calls) == ("Paid.", [{"usd": 500}])

    authorize = desk.harness.authorize
    assert (await authorize("refund", {"usd": 5, "note": None})).decision == "allow"
    assert (await authorize("refund", {"usd": None})).code == "schema_invalid"
