"""What a handler leaves behind when its pass ends neither pays twice nor pays unrecorded."""

import asyncio

import pytest

import harnessweaver as hw
from harnessweaver.engine.state import writer
from tests.support.desk import Desk, cause, notes, refund_tool
from tests.support.shapes import arguments_shown, desk_with, paying


def pay(s, usd):
    return s.tool("refund", usd=usd)


def with_a_fee(handler, **options):
    handlers = {"refund": handler, "fee": paying(20)}
    tasks = {name: {"runner": {"use": "session", "handler": h}} for name, h in handlers.items()}
    return Desk(tasks=tasks, **options)


async def many_turns():
    for _ in range(100):
        await asyncio.sleep(0)


async def in_a_session(harness):
    async with harness.session("fee") as inner:
        await pay(inner, 20)


async def submitted(harness):
    await harness.submit("fee")


@pytest.mark.parametrize("start", [lambda harness: harness.run("fee"), submitted, in_a_session])
async def test_a_task_that_outlives_a_waiting_pass_starts_no_run_of_its_own(start):
    is_waiting = asyncio.Event()

    async def fee():
        await is_waiting.wait()
        await start(desk.harness)

    async def handler(s, input):
        await asyncio.gather(pay(s, 250), fee())

    desk = with_a_fee(handler)
    waiting = await desk.run()
    is_waiting.set()
    await many_turns()
    assert (desk.paid, len(desk.store._rows)) == ([], 1)
    assert (await desk.answer(waiting)).ok
    await many_turns()
    assert (sorted(desk.paid), len(desk.store._rows)) == ([20, 250], 2)


async def test_a_task_that_outlives_a_completed_run_may_start_a_run_of_its_own():
    has_ended, tasks = asyncio.Event(), []

    async def follow_up():
        await has_ended.wait()
        return await desk.harness.run("fee")

    async def handler(s, input):
        tasks.append(asyncio.create_task(follow_up()))

    desk = with_a_fee(handler)
    await desk.run()
    has_ended.set()
    assert ((await tasks[0]).ok, desk.paid) == (True, [20])


async def through_a_child(harness):
    async with harness.session("fee") as inner:
        await inner.run("fee")


@pytest.mark.parametrize("start", [in_a_session, through_a_child])
async def test_a_session_inside_a_handler_does_not_pay_again_on_the_next_pass(start):
    async def handler(s, input):
        await start(desk.harness)
        await start(desk.harness)
        await pay(s, 250)

    desk = with_a_fee(handler)
    ended = await desk.answer(await desk.run())
    assert (ended.status, cause(ended), desk.paid) == ("escalated", "diverged", [20, 20])


async def test_what_a_session_paid_is_shown_beside_the_call_that_replaces_it():
    async def handler(s, input):
        await in_a_session(desk.harness)
        await pay(s, 250)

    desk = with_a_fee(handler)
    waiting = await desk.run()
    desk.restart(tasks=with_a_fee(paying(20, 250)).sections["tasks"])
    held = await desk.answer(waiting)
    assert (arguments_shown(held.approval), desk.paid) == (({"usd": 20}, [{"usd": 20}]), [20])


async def test_a_caller_that_leaves_while_the_pass_is_ending_still_ends_the_run():
    started = asyncio.Event()

    async def hangs(usd):
        started.set()
        await asyncio.Event().wait()

    async def gated(s):
        await started.wait()
        await pay(s, 250)

    async def handler(s, input):
        await asyncio.gather(pay(s, 20), gated(s), s.step("slow", asyncio.Event().wait))

    desk = desk_with(handler, refund=refund_tool(hangs))
    caller = asyncio.create_task(desk.run())
    await many_turns()
    caller.cancel()
    await asyncio.wait([caller])
    [row] = desk.store._rows.values()
    assert (caller.cancelled(), row.status, row.leased) == (True, "cancelled", False)
    assert [each.request.kind for each in row.requests.values()] == ["unknown_outcome"]


@pytest.mark.parametrize(("waits_at", "paid"), [("before the call", []), ("in the gate", [20])])
async def test_a_task_that_outlives_its_step_pays_on_record_or_not_at_all(waits_at, paid):
    is_ending, tasks = asyncio.Event(), []

    @hw.middleware(hooks=["tool.before", "run.end"], name="slow", fail_mode="closed")
    async def slow(event, env):
        if isinstance(event, hw.RunEndEvent):
            is_ending.set()
        if isinstance(event, hw.RunEndEvent) or waits_at == "in the gate":
            await many_turns()

    async def slow_bank(usd):
        await many_turns()
        await many_turns()

    async def later(s):
        if waits_at == "before the call":
            await is_ending.wait()
        await pay(s, 20)

    async def handler(s, input):
        async def leaves_a_task():
            tasks.append(asyncio.create_task(later(s)))
            await asyncio.sleep(0)

        await s.step("work", leaves_a_task)

    controls = {"items": {"middleware": [slow]}, "middleware": ["desk.slow"]}
    desk = desk_with(handler, refund=refund_tool(slow_bank), **controls)
    ended = await desk.run()
    await asyncio.gather(*tasks, return_exceptions=True)
    noted = [note.details["outcome"] for note in notes(ended, "side_effect")]
    assert (desk.paid, noted) == (paid, ["done"] * len(paid))


async def test_a_result_is_saved_while_the_pass_waits_for_a_slower_call(monkeypatch):
    monkeypatch.setattr(writer, "_AUTOSAVE_SECONDS", 0)
    may_pay, may_read = asyncio.Event(), asyncio.Event()

    async def slow_bank(usd):
        await may_pay.wait()

    async def handler(s, input):
        await asyncio.gather(pay(s, 20), s.step("slow", may_read.wait), pay(s, 250))

    desk = desk_with(handler, refund=refund_tool(slow_bank))
    caller = asyncio.create_task(desk.run())
    await many_turns()
    may_pay.set()
    await many_turns()
    [row] = desk.store._rows.values()
    saved = [entry.kind for entry in row.journal]
    may_read.set()
    await caller
    assert "tool" in saved
