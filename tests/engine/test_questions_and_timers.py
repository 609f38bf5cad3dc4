from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel, field_validator

import harnessweaver as hw
from harnessweaver.errors import PolicyDenied, RunEscalated, ValidationFailed
from harnessweaver.support.references import import_reference
from harnessweaver.testing import tool_call
from tests.support.desk import CLERK, FINANCE, Desk, cause, handled_by
from tests.support.specfiles import write_examples

PII = [{"id": "pii", "use": "pii.regex"}]
ASKING = {"refund": {"runner": {"use": "direct", "ask": True}, "tools": ["refund"]}}


def desk_for(handler, **sections):
    return Desk(tasks=handled_by(handler, tools=["refund"]), **sections)


async def reply(desk, waiting, value, by=CLERK):
    return await desk.answer(waiting, "answer", result=value, by=by)


async def refund_what_is_asked(s, text):
    await s.tool("refund", usd=1)
    usd = await s.ask("How much?", answer=int)
    await s.tool("refund", usd=usd)
    return usd


async def test_the_manual_s_example(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples("waiting.md", tmp_path).parent)
    assert await import_reference("followup:main", Path.cwd())() == "Has order 1042 arrived?"


async def test_a_question_outlives_a_restart_and_only_a_fitting_answer_of_the_starter_closes_it():
    desk = desk_for(refund_what_is_asked)
    waiting = await desk.run()
    asked = waiting.approval
    assert (asked.kind, asked.question, asked.expires_at) == ("question", "How much?", None)
    desk.restart()
    for invalid in ("seven", None, 1.5, True):
        with pytest.raises(ValidationFailed):
            await reply(desk, waiting, invalid)
    with pytest.raises(ValidationFailed):
        await desk.answer(waiting, "approve", by=CLERK)
    with pytest.raises(PolicyDenied):
        await reply(desk, waiting, 7, by=FINANCE)
    assert ((await reply(desk, waiting, 7)).output, desk.paid) == (7, [1, 7])


async def test_a_type_s_own_validator_has_the_question_asked_again():
    class Order(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def even(cls, number):
            if number % 2:
                raise ValueError("Our orders have even numbers")
            return number

    async def handler(s, text):
        return (await s.ask("Which order?", Order, role="finance")).number

    desk = desk_for(handler)
    waiting = await desk.run()
    with pytest.raises(PolicyDenied):
        await reply(desk, waiting, {"number": 2})
    again = await reply(desk, waiting, {"number": 1}, FINANCE)
    assert "even numbers" in again.approval.question
    assert (await reply(desk, again, {"number": 2}, FINANCE)).output == 2


async def test_an_answer_passes_the_input_guards_and_a_recording_keeps_neither_raw_text():
    async def handler(s, text):
        return await s.ask("Is it still bo@example.com?")

    desk = desk_for(handler, guardrails={"input": PII}, state={"record": True})
    waiting = await desk.run()
    assert waiting.approval.question == "Is it still bo@example.com?"
    done = await reply(desk, waiting, "No, ann@example.com")
    assert done.output == "No, [EMAIL]"
    assert "@example.com" not in repr(desk.store._rows[done.run_id])


async def test_an_unanswered_question_escalates_unless_the_handler_goes_on_without():
    async def handler(s, text):
        try:
            await s.ask("First?", timeout="1h")
        except RunEscalated:
            await s.tool("refund", usd=1)
        await s.ask("Second?", timeout="1h")

    desk = desk_for(handler)
    run_id = (await desk.run()).run_id
    desk.clock.advance("1h")
    assert (await desk.harness.resume(run_id)).approval.question == "Second?"
    desk.clock.advance("1h")
    ended = await desk.harness.resume(run_id)
    assert (ended.status, cause(ended), desk.paid) == ("escalated", "approval_timeout", [1])


async def test_the_model_asks_through_the_output_guards_and_is_told_the_answer():
    question = tool_call("ask_user", question="For bo@example.com?", choices=["yes", "no"])
    replies = (tool_call("ask_user"), question, tool_call("refund", usd=5), "done")
    desk = Desk(*replies, tasks=ASKING, guardrails={"output": PII})
    waiting = await desk.run()
    assert waiting.approval.question == "For [EMAIL]?"
    with pytest.raises(ValidationFailed):
        await reply(desk, waiting, "maybe")
    assert ((await reply(desk, waiting, "yes")).output, desk.paid) == ("done", [5])
    told = [m.content for m in desk.model.requests[-1].messages if m.role == "tool"]
    assert "NotAsked" in told[0]
    assert told[1] == "yes"
    assert [tool.name for tool in desk.model.requests[0].tools] == ["refund", "ask_user"]


async def test_a_model_cannot_ask_unless_the_task_lets_it():
    assert (await Desk(tool_call("ask_user", question="Well?")).run()).status == "blocked"


async def pay_in_two_days(s, text):
    await s.tool("refund", usd=1)
    await s.sleep("2d")
    await s.tool("refund", usd=2)


async def test_a_sleep_outlives_a_restart_and_the_deadline_and_nobody_can_cut_it_short():
    desk = desk_for(pay_in_two_days, budgets={"per_run": {"deadline": "1m"}})
    asleep = await desk.run()
    assert asleep.approval.expires_at == desk.clock.now() + timedelta(days=2)
    for decision in ("approve", "answer"):
        with pytest.raises(PolicyDenied):
            await desk.answer(asleep, decision)
    desk.clock.advance("47h59m")
    desk.restart()
    assert await desk.runtime.sweep() == []
    desk.clock.advance("1m")
    assert await desk.runtime.sweep() == [asleep.run_id]
    assert ((await desk.harness.result(asleep.run_id)).status, desk.paid) == ("completed", [1, 2])


async def test_a_cancelled_sleep_never_wakes():
    desk = desk_for(pay_in_two_days)
    run_id = (await desk.run()).run_id
    await desk.harness.cancel(run_id)
    desk.clock.advance("3d")
    assert ((await desk.harness.resume(run_id)).status, desk.paid) == ("cancelled", [1])


async def test_equal_sleeps_each_take_their_time_and_a_past_time_takes_none():
    async def handler(s, text):
        await s.sleep(until=datetime(2020, 1, 1, tzinfo=UTC))
        await s.sleep(until=await s.now() + timedelta(hours=1))
        for _ in range(2):
            await s.sleep(3600)

    desk = desk_for(handler)
    run_id, statuses = (await desk.run()).run_id, []
    for _ in range(3):
        desk.clock.advance("1h")
        statuses.append((await desk.harness.resume(run_id)).status)
    assert statuses == ["awaiting_approval", "awaiting_approval", "completed"]


async def test_a_parent_sleeps_with_its_child():
    async def parent(s, text):
        return (await s.run("child", text)).status

    child = handled_by(pay_in_two_days, tools=["refund"])["refund"]
    desk = Desk(tasks=handled_by(parent) | {"child": child})
    asleep = await desk.run()
    desk.clock.advance("2d")
    assert ((await desk.harness.resume(asleep.run_id)).output, desk.paid) == ("completed", [1, 2])


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"duration": "soon"},
        {"duration": ""},
        {"duration": -1},
        {"until": datetime.fromisoformat("2030-01-01")},
    ],
)
async def test_a_sleep_that_makes_no_sense_says_why(given):
    async def handler(s, text):
        await s.sleep(**given)

    assert "sleep(" in (await desk_for(handler).run()).error.message


@pytest.mark.parametrize("wait", [lambda s: s.ask("Well?"), lambda s: s.sleep("1h")])
async def test_an_inline_session_can_wait_for_neither(wait):
    with pytest.raises(RunEscalated):
        async with Desk().harness.session() as s:
            await wait(s)


@pytest.mark.parametrize(
    ("wanted", "given", "got"),
    [
        (bool, False, False),
        (date, "2026-02-01", date(2026, 2, 1)),
        (list[int], [], []),
        (int | None, None, None),
        ({"enum": ["a", "b"]}, "b", "b"),
    ],
)
async def test_the_handler_gets_a_value_of_its_type_on_every_pass(wanted, given, got):
    seen = []

    async def handler(s, text):
        seen.append(await s.ask("Well?", wanted))
        await s.sleep("1h")

    desk = desk_for(handler)
    asleep = await reply(desk, await desk.run(), given)
    desk.clock.advance("1h")
    assert ((await desk.harness.resume(asleep.run_id)).ok, seen) == (True, [got, got])


async def test_an_answer_that_a_guard_blocks_ends_the_run():
    async def handler(s, text):
        await s.tool("refund", usd=1, note=await s.ask("Why?"))

    desk = desk_for(handler, guardrails={"input": [PII[0] | {"action": "block"}]})
    ended = await reply(desk, await desk.run(), "Ask ann@example.com")
    assert (ended.status, desk.paid) == ("blocked", [])


async def test_both_waits_outlive_a_restart_on_the_sqlite_store_and_are_replayed(tmp_path):
    (tmp_path / "patient.py").write_text(
        "async def handler(s, text):\n"
        "    await s.sleep('1d')\n"
        "    return await s.ask('Which?', int)\n"
    )
    spec, clock = tmp_path / "harness.yaml", hw.FakeClock()
    spec.write_text(
        f"state: {{use: sqlite, path: '{tmp_path / 'runs.db'}', record: true}}\n"
        "tasks: {t: {runner: {use: session, handler: 'patient:handler'}}}"
    )
    async with hw.load(spec, clock=clock) as harness:
        run_id = (await harness.run("t", "go")).run_id
    clock.advance("1d")
    async with hw.load(spec, clock=clock) as harness:
        asked = (await harness.resume(run_id)).approval.approval_id
    async with hw.load(spec, clock=clock) as harness:
        done = await harness.approve(run_id, asked, "answer", result=7, approver="anonymous")
        replayed = await harness.replay(run_id)
    assert (done.output, replayed.replayed.output) == (7, 7)
