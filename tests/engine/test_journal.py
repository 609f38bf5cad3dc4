import asyncio
import gc
import itertools
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harnessweaver as hw
from harnessweaver.contract.durable import LeaseLost
from harnessweaver.engine import cancel_run
from harnessweaver.errors import ProviderError, RunBlocked, RunSuspended
from harnessweaver.testing import FakeTool
from tests.support.desk import Desk, handled_by, notes, refund_tool


async def test_an_approval_does_not_cover_another_call_that_the_handler_makes_on_resuming():
    amounts = itertools.count(500)

    async def handler(s, input):
        await s.tool("refund", usd=next(amounts))

    desk = Desk(tasks=handled_by(handler))
    again = await desk.answer(await desk.run())
    assert (again.approval.call.arguments, desk.paid) == ({"usd": 501}, [])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.integers(0, 3), min_size=2, max_size=2), min_size=2, max_size=4))
def test_gathered_branches_keep_their_results_however_they_interleave(delays):
    async def echo(branch, turn):
        for _ in range(delays[branch][turn] * 7):
            await asyncio.sleep(0)
        return [branch, turn]

    async def handler(s, input):
        async def branch(number):
            return [await s.tool("echo", branch=number, turn=turn) for turn in range(2)]

        seen = await asyncio.gather(*map(branch, range(len(delays))))
        await s.tool("refund", usd=500)
        return seen

    async def run():
        return await desk.answer(await desk.run())

    tool = FakeTool("echo", echo)
    desk = Desk(tools=[tool], tasks=handled_by(handler))
    assert asyncio.run(run()).output == [[[n, 0], [n, 1]] for n in range(len(delays))]
    assert len(tool.calls) == 2 * len(delays)


async def test_a_payment_beside_a_call_that_waits_is_finished_and_kept():
    async def slow(usd):
        for _ in range(20):
            await asyncio.sleep(0)

    async def handler(s, input):
        async with asyncio.TaskGroup() as group:
            group.create_task(s.tool("refund", usd=5))
            group.create_task(s.tool("refund", usd=500))

    desk = Desk(refund=refund_tool(slow), tasks=handled_by(handler))
    waiting = await desk.run()
    assert [each.kind for each in waiting.approvals] == ["approval"]
    assert (await desk.answer(waiting)).ok
    assert desk.paid == [5, 500]


async def test_errors_that_a_handler_caught_happen_again_on_resuming():
    async def handler(s, input):
        caught = []
        for call in (lambda: s.generate(messages=[hw.Message.user("Hi")]), lambda: s.tool("gone")):
            try:
                await call()
            except (ProviderError, RunBlocked) as error:
                caught.append(type(error).__name__)
        await s.tool("refund", usd=500)
        return caught

    desk = Desk({"fail": "down"}, "up again", tasks=handled_by(handler))
    assert (await desk.answer(await desk.run())).output == ["ProviderError", "RunBlocked"]
    assert len(desk.model.requests) == 1


@pytest.mark.parametrize("saves", ["before", "when it waits"])
async def test_a_resumable_runner_goes_on_from_its_resume_point(saves):
    resumes = []

    @hw.runner("own", reaches=list(hw.HookPoint), resumable=True)
    class Own:
        async def execute(self, ctx, input, resume):
            resumes.append(resume)
            if resume is None:
                if saves == "before":
                    ctx.set_resume_point({"at": "refund"})
                await ctx.call_tool(hw.ToolCall(id="1", name="email"))
            try:
                call = hw.ToolCall(id="2", name="refund", arguments={"usd": 500})
                return (await ctx.call_tool(call)).output
            except RunSuspended:
                if saves != "before":
                    ctx.set_resume_point({"at": "refund"})
                raise

    desk = Desk(items={"runners": [Own]}, tasks={"refund": {"runner": "desk.own"}})
    assert (await desk.answer(await desk.run())).output == "paid"
    assert (resumes, len(desk.email.calls)) == ([None, {"at": "refund"}], 1)


async def test_a_stale_holder_writes_nothing_and_the_payment_is_not_repeated():
    started, release = asyncio.Event(), asyncio.Event()

    async def frozen(usd):
        started.set()
        await release.wait()

    async def handler(s, input):
        await s.tool("refund", usd=5)

    desk = Desk(refund=refund_tool(frozen), tasks=handled_by(handler))
    run_id = await desk.runtime.enqueue("refund")
    stale = asyncio.create_task(desk.runtime.advance(run_id))
    await started.wait()
    desk.store._rows[run_id].leased = False
    waiting = await desk.restart().resume(run_id)
    release.set()
    assert await stale is None
    assert await desk.harness.result(run_id) == waiting
    assert (waiting.approval.kind, desk.paid) == ("unknown_outcome", [5])
    assert len(notes(waiting, "recovered")) == 1


@pytest.mark.parametrize("has_the_app", [True, False])
async def test_cancelling_a_crashed_run_records_the_payment_that_was_under_way(has_the_app):
    keys, release = asyncio.Queue(), asyncio.Event()

    async def frozen(usd, idempotency_key):
        keys.put_nowait(idempotency_key)
        await release.wait()

    async def handler(s, input):
        await s.tool("refund", usd=5)

    desk = Desk(refund=refund_tool(frozen), tasks=handled_by(handler))
    run_id = await desk.runtime.enqueue("refund")
    stale = asyncio.create_task(desk.runtime.advance(run_id))
    key = await keys.get()
    desk.store._rows[run_id].leased = False
    desk.restart()
    runtime = desk.runtime if has_the_app else None
    await cancel_run(desk.store, run_id, now=desk.clock.now(), runtime=runtime)
    release.set()
    await stale
    [note] = notes(await desk.harness.result(run_id), "side_effect")
    assert note.details == {"place": "#0", "tool": "refund", "key": key, "outcome": "unknown"}


async def test_a_finished_run_is_freed_without_a_collection():
    seen = []

    async def handler(s, input):
        seen.extend(map(weakref.ref, desk.runtime.leases.active))
        await s.tool("refund", usd=5)

    desk = Desk(tasks=handled_by(handler), budgets={"per_run": {"deadline": "5m"}})
    # Cancelled timers stay in the loop behind one that is due sooner.
    sooner = asyncio.get_running_loop().call_later(0.04, int)
    gc.disable()
    try:
        assert (await desk.harness.run("refund")).ok
        await asyncio.sleep(0)
        assert [run() for run in seen] == [None]
    finally:
        gc.enable()
        sooner.cancel()


async def test_nothing_is_paid_when_the_intent_cannot_be_committed(monkeypatch):
    async def handler(s, input):
        try:
            await s.tool("refund", usd=5)
        except Exception:
            await s.tool("refund", usd=6)

    async def refuse(change):
        raise LeaseLost("taken over")

    desk = Desk(tasks=handled_by(handler))
    run_id = await desk.runtime.enqueue("refund")
    monkeypatch.setattr(desk.store, "commit", refuse)
    assert (await desk.runtime.advance(run_id), desk.paid) == (None, [])


async def test_cancelling_in_the_middle_of_a_payment_records_an_unknown_outcome():
    started = asyncio.Event()

    async def hang(usd):
        started.set()
        await asyncio.Event().wait()

    async def handler(s, input):
        await s.tool("refund", usd=5)

    desk = Desk(refund=refund_tool(hang), tasks=handled_by(handler))
    async with desk.harness as harness:
        run_id = await harness.submit("refund")
        await started.wait()
        result = await harness.cancel(run_id)
    assert result.status == "cancelled"
    assert [note.details["outcome"] for note in notes(result, "side_effect")] == ["unknown"]


async def test_an_answered_run_outlives_a_caller_that_is_cancelled():
    started, release = asyncio.Event(), asyncio.Event()

    async def handler(s, input):
        await s.tool("refund", usd=500)
        started.set()
        await release.wait()
        return "done"

    desk = Desk(tasks=handled_by(handler))
    waiting = await desk.run()
    caller = asyncio.create_task(desk.answer(waiting))
    await started.wait()
    caller.cancel()
    await asyncio.wait([caller])
    release.set()
    assert ((await desk.harness.resume(waiting.run_id)).output, desk.paid) == ("done", [500])
