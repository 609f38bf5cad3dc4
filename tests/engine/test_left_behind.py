"""What a handler leaves behind when its pass ends neither pays twice nor pays unrecorded."""

import asyncio
import gc
import itertools

import pytest

import harnessweaver as hw
from harnessweaver.engine.lifecycle import standstill
from harnessweaver.engine.state import writer
from harnessweaver.evals.forecast import Forecaster
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.support.blocking import run_blocking
from harnessweaver.testing import FakeTool
from tests.support.desk import Desk, cause, notes, refund_tool
from tests.support.shapes import approve_all, arguments_shown, desk_with, many_turns, pay, paying


def with_a_fee(handler, **options):
    handlers = {"refund": handler, "fee": paying(20)}
    tasks = {name: {"runner": {"use": "session", "handler": h}} for name, h in handlers.items()}
    return Desk(tasks=tasks, **options)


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


async def test_a_queue_whose_workers_all_wait_does_not_keep_the_run_from_waiting(monkeypatch):
    monkeypatch.setattr(standstill, "_LOOK_SECONDS", 0.01)

    async def handler(s, input):
        queue = asyncio.Queue()

        async def worker():
            while not queue.empty():
                await pay(s, queue.get_nowait())
                queue.task_done()

        for usd in (250, 300, 20):
            queue.put_nowait(usd)
        workers = asyncio.gather(worker(), worker(), return_exceptions=True)
        await queue.join()
        await workers

    desk = desk_with(handler)
    async with asyncio.timeout(30):
        waiting = await desk.run()
        assert len(waiting.approvals) == 2
        assert ((await approve_all(desk, waiting)).ok, sorted(desk.paid)) == (True, [20, 250, 300])


@pytest.mark.parametrize("protected", [lambda call: call, asyncio.shield])
async def test_a_task_that_a_wait_cancels_does_not_compensate(protected):
    has_paid, is_approved = asyncio.Event(), asyncio.Event()

    async def leg(s):
        await pay(s, 20)
        try:
            has_paid.set()
            await is_approved.wait()
        except BaseException:
            await protected(pay(s, -20))
            raise

    async def gated(s):
        await has_paid.wait()
        await pay(s, 250)

    async def handler(s, input):
        async with asyncio.TaskGroup() as group:
            group.create_task(leg(s))
            group.create_task(gated(s))

    desk = desk_with(handler)
    waiting = await desk.run()
    is_approved.set()
    assert ((await desk.answer(waiting)).ok, desk.paid) == (True, [20, 250])


@pytest.mark.parametrize("retried_by", ["the runtime", "the handler"])
async def test_a_call_that_is_tried_again_in_one_pass_finds_the_writes_inside_it(retried_by):
    tries = itertools.count()

    async def delegate():
        await desk.harness.run("fee")
        if next(tries) == 0:
            if retried_by == "the runtime":
                raise ConnectionError
            limit.reschedule(0)
            await asyncio.Event().wait()

    async def handler(s, input):
        nonlocal limit
        try:
            async with asyncio.timeout(None) as limit:
                await s.tool("delegate")
        except TimeoutError:
            await s.tool("delegate")

    effect = "write_external" if retried_by == "the runtime" else "read"
    limit, tool = None, FakeTool("delegate", delegate, side_effect=effect, idempotent=True)
    desk = with_a_fee(handler, tools=[tool])
    assert ((await desk.run()).ok, len(tool.calls), desk.paid) == (True, 2, [20])


class SlowStore(MemoryStore):
    async def commit(self, change):
        await many_turns()
        return await super().commit(change)


async def test_a_caller_that_cancels_again_and_again_still_ends_the_run():
    async def hangs(usd):
        started.set()
        await asyncio.Event().wait()

    started = asyncio.Event()
    desk = desk_with(paying(20), refund=refund_tool(hangs), store=SlowStore())
    caller = asyncio.create_task(desk.run())
    await started.wait()
    while caller.cancel():
        await asyncio.sleep(0)
    [row] = desk.store._rows.values()
    assert (row.status, row.leased, len(row.requests)) == ("cancelled", False, 1)


async def test_a_session_inside_middleware_does_not_pay_again_after_the_approval():
    @hw.middleware(hooks=["tool.before"], name="fee", fail_mode="closed")
    async def charges(event, env):
        if event.call.arguments["usd"] == 250:
            await in_a_session(desk.harness)

    desk = with_a_fee(paying(250), items={"middleware": [charges]}, middleware=["desk.fee"])
    ended = await desk.answer(await desk.run())
    assert (ended.status, cause(ended), desk.paid) == ("escalated", "diverged", [20])


async def test_a_write_of_a_session_that_did_nothing_is_tried_again():
    def declines_once(usd):
        if len(desk.paid) == 1:
            raise hw.errors.ToolError("Declined.")

    async def handler(s, input):
        await in_a_session(desk.harness)

    desk = with_a_fee(handler, refund=refund_tool(declines_once))
    failed = await desk.run()
    assert (await desk.harness.retry(failed.run_id)).ok


async def test_a_task_that_outlives_a_session_belongs_to_the_handler_that_opened_it():
    async def handler(s, input):
        has_ended = asyncio.Event()

        async def later():
            await has_ended.wait()
            await desk.harness.run("fee")

        async with desk.harness.session("fee"):
            task = asyncio.create_task(later())
        has_ended.set()
        await task
        await pay(s, 250)

    desk = with_a_fee(handler)
    assert ((await desk.answer(await desk.run())).ok, desk.paid) == (True, [20, 250])


async def on_another_loop(work):
    await asyncio.to_thread(asyncio.run, work)


async def blocking_the_loop(work):
    await asyncio.sleep(0)
    run_blocking(work)


@pytest.mark.parametrize(
    ("elsewhere", "start", "ends"),
    [
        (on_another_loop, lambda harness: harness.run("fee"), "completed"),
        (on_another_loop, in_a_session, "escalated"),
        (blocking_the_loop, in_a_session, "escalated"),
    ],
)
async def test_sync_code_in_a_handler_pays_once_beside_other_calls(elsewhere, start, ends):
    async def handler(s, input):
        fees = (elsewhere(start(desk.harness)) for _ in range(3))
        await asyncio.gather(pay(s, 1), *fees)
        await pay(s, 250)

    desk = with_a_fee(handler, store=SlowStore())
    async with asyncio.timeout(30):
        ended = await desk.answer(await desk.run())
    assert (ended.status, desk.paid.count(20)) == (ends, 3)


async def test_a_check_of_waiting_runs_sees_that_a_session_would_pay_again():
    async def handler(s, input):
        await in_a_session(desk.harness)
        await pay(s, 250)

    desk = with_a_fee(handler)
    forecast = await Forecaster(desk.runtime).forecast((await desk.run()).run_id)
    assert (forecast.outcome, desk.paid) == ("diverges", [20])


async def test_a_write_that_breaks_after_its_caller_has_left_logs_no_crash(caplog):
    started, left = asyncio.Event(), asyncio.Event()

    async def breaks(usd):
        started.set()
        await left.wait()
        raise ConnectionError

    async def handler(s, input):
        payment = asyncio.create_task(pay(s, 20))
        await started.wait()
        payment.cancel()
        await many_turns()
        left.set()

    waiting = await desk_with(handler, refund=refund_tool(breaks)).run()
    assert waiting.approval.kind == "unknown_outcome"
    # A task whose error nobody has read is logged when it is collected.
    gc.collect()
    assert [record for record in caplog.records if record.name == "asyncio"] == []
