"""Moments too narrow to aim a real signal at."""

import asyncio
from datetime import timedelta

import harnessweaver as hw
from harnessweaver.engine import answer_request, cancel_run
from harnessweaver.testing import text, tool_call
from tests.support.desk import FINANCE, Desk, handled_by


async def until(condition):
    async with asyncio.timeout(30):
        while not await condition():
            await asyncio.sleep(0.01)


def lose_lease(desk, run_id):
    desk.store._rows[run_id].leased = False


async def test_a_result_is_saved_while_the_handler_does_slow_work_of_its_own():
    carry_on = asyncio.Event()

    async def handler(s, input):
        await s.tool("refund", usd=5)
        await carry_on.wait()

    async def is_saved():
        return any(entry.kind == "tool" for entry in await desk.store.journal(run_id))

    desk = Desk(tasks=handled_by(handler))
    run_id = await desk.runtime.enqueue("refund")
    stale = asyncio.create_task(desk.runtime.advance(run_id))
    await until(is_saved)
    lose_lease(desk, run_id)
    carry_on.set()
    await stale

    assert (await desk.restart().resume(run_id)).ok
    assert desk.paid == [5]


async def test_a_worker_that_froze_while_it_committed_an_intent_pays_nothing(monkeypatch):
    async def handler(s, input):
        await s.tool("refund", usd=5)

    desk = Desk(tasks=handled_by(handler))
    commit = desk.store.commit

    async def taken_over_before_the_answer_is_read(change):
        ack = await commit(change)
        if any(entry.kind == "intent" for entry in change.entries):
            monkeypatch.setattr(desk.store, "lease_time", timedelta(0))
            lose_lease(desk, change.run_id)
            await desk.store.acquire(change.run_id)
        return ack

    monkeypatch.setattr(desk.store, "commit", taken_over_before_the_answer_is_read)

    assert await desk.runtime.advance(await desk.runtime.enqueue("refund")) is None
    assert desk.paid == []


async def test_a_child_that_its_parent_s_stale_holder_finishes_wakes_the_parent():
    is_frozen, thaw = asyncio.Event(), asyncio.Event()

    async def parent(s, input):
        return (await s.run("pay")).output

    tasks = {**handled_by(parent), "pay": {"tools": ["refund"]}}
    desk = Desk(tool_call("refund", usd=500), text("done"), tasks=tasks)
    waiting = await desk.run()
    request = waiting.approval
    stale, settle = desk.runtime, desk.runtime.settle

    async def frozen_settle(*arguments, **options):
        is_frozen.set()
        await thaw.wait()
        return await settle(*arguments, **options)

    stale.settle = frozen_settle
    desk.store._rows[waiting.run_id].wake()
    advancing = asyncio.create_task(stale.advance(waiting.run_id))
    await is_frozen.wait()
    lose_lease(desk, waiting.run_id)
    assert (await desk.restart().resume(waiting.run_id)).approval == request
    yes = hw.ApprovalDecision(approval_id=request.approval_id, decision="approve", approver=FINANCE)
    await answer_request(desk.store, request.run_id, yes, now=desk.clock.now())
    thaw.set()
    await advancing

    assert (await desk.store.load_run(waiting.run_id)).record.status == "pending"
    assert desk.paid == [500]


async def test_a_run_that_is_cancelled_without_its_app_still_announces_its_end():
    ended = []
    channel = {"use": "callback", "handler": lambda result: ended.append(result.status)}
    desk = Desk(tool_call("refund", usd=500), notifications={"run_ended": channel})
    waiting = await desk.run()

    await cancel_run(desk.store, waiting.run_id, now=desk.clock.now())
    desk.clock.advance("1m")
    await desk.runtime.sweep()
    await asyncio.gather(*desk.runtime.background)

    assert ended == ["cancelled"]
