"""A call is found by what it is, so neither timing nor a deploy repeats a write."""

import asyncio
import itertools
from contextlib import suppress

import pytest

import harnessweaver as hw
from harnessweaver.errors import RunSuspended
from harnessweaver.testing import FakeTool, text, tool_call
from tests.support.desk import FINANCE, Desk, cause, handled_by, notes, refund_tool
from tests.support.shapes import approve_all, deploy, desk_with, many_turns, pay, paying


def workflow(*steps):
    return {"refund": {"runner": {"use": "workflow", "steps": list(steps)}}}


def ask(s, question, **options):
    return s.generate(messages=[hw.Message.user(question)], **options)


async def test_a_workflow_step_may_be_renamed_while_the_next_one_waits():
    def steps(name):
        first = {"id": name, "handler": paying(20)}
        return workflow(first, {"id": "big", "handler": paying(250), "needs": [name]})

    desk = Desk(tasks=steps("fee"))
    waiting = await desk.run()
    desk.restart(tasks=steps("pay_fee"))
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 250])


async def under_wait_for(s, input):
    await asyncio.wait_for(pay(s, 20), 30)
    await pay(s, 250)


async def gathered(s, input):
    await asyncio.gather(pay(s, 250), pay(s, 20))


async def with_reads_between(s, input):
    await ask(s, "First?")
    await pay(s, 20)
    await s.memory.put("fee", "paid")
    await pay(s, 250)


@pytest.mark.parametrize(
    "deployed", [under_wait_for, gathered, with_reads_between, paying(250, 20), paying(250)]
)
async def test_a_deploy_may_reshape_a_handler_that_waits(deployed):
    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, deployed)
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 250])


async def test_a_read_that_was_retried_on_one_pass_only_moves_nothing():
    tries = itertools.count()

    async def hangs_at_first():
        if next(tries) == 0:
            limit.reschedule(0)
            await asyncio.Event().wait()

    async def handler(s, input):
        nonlocal limit
        for _ in range(2):
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    await s.tool("look")
                    break
        await paying(20, 250)(s, input)

    limit, look = None, FakeTool("look", hangs_at_first)
    desk = desk_with(handler, tools=[look])
    assert (await desk.answer(await desk.run())).ok
    assert (desk.paid, len(look.calls)) == ([20, 250], 2)


@pytest.mark.parametrize("state", ["under way", "done", "unknown"])
async def test_a_write_whose_caller_timed_out_is_taken_by_the_retry(state):
    started, may_end, ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def slow(usd):
        started.set()
        await may_end.wait()
        ended.set()
        if state == "unknown":
            raise ConnectionError
        return "paid"

    async def handler(s, input):
        if not started.is_set():
            first = asyncio.create_task(pay(s, 20))
            await started.wait()
            first.cancel()
            await asyncio.wait([first])
            asyncio.get_running_loop().call_soon(may_end.set)
            if state != "under way":
                await ended.wait()
                await s.memory.get("anything")
        return await pay(s, 20)

    desk = desk_with(handler, refund=refund_tool(slow))
    result = await desk.run()
    if state == "unknown":
        assert [each.kind for each in result.approvals] == ["unknown_outcome"]
        result = await desk.answer(result, "happened", result="paid")
    assert (result.output, desk.paid) == ("paid", [20])


async def test_a_pass_outlasts_a_write_that_starts_and_loses_its_caller_while_the_pass_is_ending():
    at_gate, is_ending, callers = asyncio.Event(), asyncio.Event(), []

    @hw.middleware(hooks=["tool.before"], name="slow", fail_mode="closed")
    async def slow(event, env):
        if event.call.arguments["usd"] == 20:
            at_gate.set()
            await is_ending.wait()
            await many_turns()

    async def outlives_its_caller(usd):
        callers[0].cancel()
        await many_turns()

    async def handler(s, input):
        callers.append(fee := asyncio.create_task(pay(s, 20)))
        await at_gate.wait()
        is_ending.set()
        await pay(s, 250)
        await fee

    controls = {"items": {"middleware": [slow]}, "middleware": ["desk.slow"]}
    desk = desk_with(handler, refund=refund_tool(outlives_its_caller), **controls)
    waiting = await desk.run()
    assert [note.details["outcome"] for note in notes(waiting, "side_effect")] == ["done"]
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 250])


async def test_equal_calls_that_are_both_awaited_are_two_calls_with_two_keys():
    keys = []

    async def handler(s, input):
        await asyncio.gather(pay(s, 20), pay(s, 20))
        await pay(s, 250)

    desk = desk_with(
        handler, refund=refund_tool(lambda usd, idempotency_key: keys.append(idempotency_key))
    )
    assert (await desk.answer(await desk.run())).ok
    assert (desk.paid, len(set(keys))) == ([20, 20, 250], 3)


async def nested_gathers(s, input):
    await asyncio.gather(asyncio.gather(pay(s, 1), pay(s, 250)), asyncio.gather(pay(s, 2)))


async def wait_for_in_gather(s, input):
    await asyncio.gather(*(asyncio.wait_for(pay(s, usd), 30) for usd in (1, 250, 2)))


async def as_completed(s, input):
    for done in asyncio.as_completed([pay(s, usd) for usd in (1, 250, 2)]):
        await done


async def task_group(s, input):
    async with asyncio.TaskGroup() as group:
        for usd in (1, 250, 2):
            group.create_task(pay(s, usd))


@pytest.mark.parametrize("handler", [nested_gathers, wait_for_in_gather, as_completed, task_group])
async def test_parallel_shapes_with_one_gated_call_complete(handler):
    desk = desk_with(handler)
    assert ((await desk.answer(await desk.run())).status, sorted(desk.paid)) == (
        "completed",
        [1, 2, 250],
    )


async def test_equal_calls_keep_their_results_when_their_tasks_swap():
    seen, numbers = [], itertools.count()

    def handler_for(order):
        async def handler(s, input):
            async def branch(name):
                await s.tool("look", name=name)
                return name, await s.tool("look")

            seen.append(dict(await asyncio.gather(*map(branch, order))))
            await pay(s, 250)

        return handler

    desk = desk_with(handler_for("ab"), tools=[FakeTool("look", lambda args: next(numbers))])
    waiting = await desk.run()
    deploy(desk, handler_for("ba"))
    await desk.answer(waiting)
    assert seen[0] == seen[1]
    assert seen[0]["a"] != seen[0]["b"]


@pytest.mark.parametrize(
    "changed", [{"model": "other"}, {"output": int}, {"temperature": 1}, {"max_tokens": 9}]
)
async def test_a_model_is_asked_again_if_the_handler_passes_something_else(changed):
    def handler_with(options):
        async def handler(s, input):
            await ask(s, "How much?", **options)
            await pay(s, 250)

        return handler

    desk = Desk("7", tasks=handled_by(handler_with({})))
    waiting = await desk.run()
    deploy(desk, handler_with(changed))
    assert (await desk.answer(waiting)).ok
    assert len(desk.model.requests) == 2


async def test_a_memory_write_with_another_value_is_made():
    def handler_for(value):
        async def handler(s, input):
            await s.memory.put("mood", value)
            await pay(s, 250)
            return await s.memory.get("mood")

        return handler

    desk = desk_with(handler_for("old"))
    waiting = await desk.run()
    deploy(desk, handler_for("new"))
    assert (await desk.answer(waiting)).output == "new"


async def test_a_check_of_other_content_is_made():
    texts = iter(["first", "second"])

    async def handler(s, input):
        checked = await s.validate("output", next(texts))
        await pay(s, 250)
        return checked

    desk = desk_with(handler)
    assert (await desk.answer(await desk.run())).output == "second"


async def test_a_call_inside_a_step_belongs_to_it():
    async def handler(s, input):
        await s.step("fee", pay, s, 20)
        await pay(s, 250)
        await pay(s, 20)

    desk = desk_with(handler)
    assert ((await desk.answer(await desk.run())).status, desk.paid) == ("completed", [20, 250, 20])


async def test_a_step_that_is_made_again_does_not_repeat_the_write_inside_it():
    fails = iter([True, False])

    async def fee(s):
        await pay(s, 20)
        if next(fails):
            raise ConnectionError

    async def handler(s, input):
        await s.step("fee", fee, s)

    desk = desk_with(handler)
    failed = await desk.run()
    assert ((await desk.restart().retry(failed.run_id)).status, desk.paid) == ("completed", [20])


async def test_calls_before_a_resume_point_count_as_taken():
    @hw.runner("own", reaches=hw.HookPoint, resumable=True)
    class Own:
        async def execute(self, ctx, input, resume):
            amounts = [20, 250, 20, 30]
            for number in range(resume or 0, len(amounts)):
                ctx.set_resume_point(number)
                call = hw.ToolCall(id="1", name="refund", arguments={"usd": amounts[number]})
                await ctx.call_tool(call)

    desk = Desk(items={"runners": [Own]}, tasks={"refund": {"runner": "desk.own"}})
    assert ((await desk.answer(await desk.run())).status, desk.paid) == (
        "completed",
        [20, 250, 20, 30],
    )


async def test_a_turn_that_waited_is_not_behind_a_resume_point_set_afterwards():
    calls = [hw.ToolCall(id=str(usd), name="refund", arguments={"usd": usd}) for usd in (20, 250)]

    @hw.runner("own", reaches=hw.HookPoint, resumable=True)
    class Own:
        async def execute(self, ctx, input, resume):
            try:
                await ctx.call_tools(calls)
            except RunSuspended:
                ctx.set_resume_point("at the turn")
                raise

    desk = Desk(items={"runners": [Own]}, tasks={"refund": {"runner": "desk.own"}})
    assert ((await desk.answer(await desk.run())).status, desk.paid) == ("completed", [20, 250])


async def test_time_chance_and_own_steps_are_the_same_on_every_pass():
    seen, reads = [], []

    def read(order):
        reads.append(order)
        return {"order": order, "total": len(reads)}

    async def handler(s, input):
        drawn = [await s.now(), await s.random(), await s.uuid(), await s.uuid()]
        seen.append([*drawn, await s.step("order", read, "A1")])
        await s.tool("refund", usd=250, note=str(drawn[2]))

    desk = desk_with(handler)
    waiting = await desk.run()
    started = desk.clock.now()
    desk.clock.advance(3600)
    assert (await desk.answer(waiting)).ok
    now, number, first, second, order = seen[0]
    assert seen[1] == seen[0]
    assert (now, order, reads) == (started, {"order": "A1", "total": 1}, ["A1"])
    assert 0 <= number < 1
    assert first != second


async def test_a_name_keeps_a_drawn_value_with_its_task():
    def handler_for(order):
        async def handler(s, input):
            async def branch(usd):
                await s.tool("refund", usd=usd, note=str(await s.uuid(f"for {usd}")))

            await asyncio.gather(*map(branch, order))
            await pay(s, 250)

        return handler

    desk = desk_with(handler_for([1, 2]))
    waiting = await desk.run()
    deploy(desk, handler_for([2, 1]))
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [1, 2, 250])


async def test_a_named_value_follows_a_deploy_to_another_task_that_has_made_other_calls():
    async def pays(s):
        await s.tool("refund", usd=20, note=str(await s.uuid("fee")))

    async def reads_and_pays(s):
        await ask(s, "Is it due?")
        await pays(s)

    async def before(s, input):
        await asyncio.gather(pays(s), asyncio.sleep(0))
        await pay(s, 250)

    async def after(s, input):
        paid = asyncio.Event()

        async def pays_then_tells():
            await reads_and_pays(s)
            paid.set()

        await asyncio.gather(paid.wait(), pays_then_tells())
        await pay(s, 250)

    desk = desk_with(before)
    waiting = await desk.run()
    deploy(desk, after)
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 250])


async def test_an_evaluator_that_changes_its_mind_starts_no_further_round():
    verdicts = iter([True, False])

    async def fickle(s, output):
        return next(verdicts)

    def steps(name):
        first = {"id": name, "handler": paying(20), "evaluator": fickle}
        return workflow(first, {"id": "big", "handler": paying(250), "needs": [name]})

    desk = Desk(tasks=steps("fee"))
    waiting = await desk.run()
    desk.restart(tasks=steps("renamed"))
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 250])


@pytest.mark.parametrize(
    ("how", "code"), [("reject", "approval_rejected"), ("expire", "approval_timeout")]
)
async def test_a_no_ends_the_run_though_the_code_no_longer_makes_the_call(how, code):
    desk = desk_with(paying(250), approvals={"timeout": "1h", "on_reject": "block"})
    waiting = await desk.run()
    deploy(desk, paying(99, 99, 52))
    if how == "reject":
        ended = await desk.answer(waiting, "reject")
    else:
        desk.clock.advance(7200)
        ended = await desk.harness.resume(waiting.run_id)
    assert (cause(ended), desk.paid) == (code, [])


async def test_a_run_that_ends_with_a_write_or_an_approved_call_untaken_says_so():
    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, paying())
    ended = await desk.answer(waiting)
    said = [
        [n.details["tool"] for n in notes(ended, code)]
        for code in ("write_untaken", "approval_unused")
    ]
    assert (ended.status, said, desk.paid) == ("completed", [["refund"], ["refund"]], [20])


async def test_only_the_end_of_a_run_withdraws_a_request():
    async def both(s, input):
        await asyncio.gather(pay(s, 250), pay(s, 300))

    desk = desk_with(both)
    waiting = await desk.run()
    deploy(desk, paying(250, 400))
    again = await desk.answer(waiting)
    assert [each.call.arguments["usd"] for each in again.approvals] == [400, 300]
    assert (await desk.answer(again)).ok
    statuses = [each.status for each in await desk.store.requests(waiting.run_id)]
    assert (statuses, desk.paid) == (["approved", "withdrawn", "approved"], [250, 400])


async def test_the_question_of_an_unknown_outcome_outlives_a_cancelled_run():
    desk = desk_with(paying(20), refund=refund_tool(ConnectionError))
    waiting = await desk.run()
    await desk.harness.cancel(waiting.run_id)
    with pytest.raises(hw.errors.ValidationFailed, match="Use happened, not_happened, stop"):
        await desk.answer(waiting, "retry")
    assert (await desk.answer(waiting, "happened")).status == "cancelled"
    assert desk.paid == [20]


@pytest.mark.parametrize("ends", ["failed", "cancelled"])
async def test_a_result_given_after_the_end_is_kept_only_for_a_run_that_can_be_retried(ends):
    async def handler(s, input):
        return await pay(s, 20)

    desk = desk_with(handler, refund=refund_tool(SystemExit if ends == "failed" else OSError))
    ended = await desk.run()
    if ends == "cancelled":
        await desk.harness.cancel(ended.run_id)
    [asked] = await desk.store.requests(ended.run_id)
    answer = {"approver": FINANCE, "result": {"receipt": 7}}
    await desk.harness.approve(ended.run_id, asked.request.approval_id, "happened", **answer)
    if ends == "failed":
        assert (await desk.harness.retry(ended.run_id)).output == {"receipt": 7}
    [kept] = await desk.store.requests(ended.run_id)
    assert (kept.votes[-1].result, desk.paid) == (None, [20])


async def test_a_model_that_asks_for_the_same_payment_twice_gets_two_requests():
    desk = Desk(tool_call("refund", usd=250), tool_call("refund", usd=250), text("Done."))
    assert ((await approve_all(desk, await desk.run())).status, desk.paid) == (
        "completed",
        [250, 250],
    )
    assert len(await desk.store.requests(next(iter(desk.store._rows)))) == 2
