"""A write that may be an earlier one in a new form waits until that is found, or for a person."""

import asyncio
import uuid

import pytest

import harnessweaver as hw
from harnessweaver.engine.waits import backstop
from harnessweaver.testing import FakeTool, text, tool_call
from tests.support.desk import CLERK, Desk, cause, handled_by, notes
from tests.support.shapes import approve_all, arguments_shown, deploy, desk_with, paying


@pytest.fixture(autouse=True)
def short_quiet(monkeypatch):
    monkeypatch.setattr(backstop, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(backstop, "LINGER_SECONDS", 0.05)


async def diverged_from_20_to_21():
    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, paying(21, 250))
    return desk, await desk.answer(waiting)


async def test_a_changed_write_is_shown_beside_the_earlier_one():
    desk, held = await diverged_from_20_to_21()
    [request] = held.approvals
    assert (request.kind, request.approver_role, desk.paid) == ("diverged", "finance", [20])
    assert arguments_shown(request) == ({"usd": 21}, [{"usd": 20}])
    with pytest.raises(hw.errors.PolicyDenied):
        await desk.answer(held, "continue", by=CLERK)
    with pytest.raises(hw.errors.ValidationFailed, match="Use retry, continue, stop"):
        await desk.answer(held, "approve")


async def test_it_goes_on_after_a_rollback():
    desk, held = await diverged_from_20_to_21()
    still = await desk.answer(held, "retry")
    assert (still.approval.kind, desk.paid) == ("diverged", [20])
    deploy(desk, paying(20, 250))
    assert ((await desk.answer(still, "retry")).status, desk.paid) == ("completed", [20, 250])


async def test_continue_makes_it_a_separate_call():
    desk, held = await diverged_from_20_to_21()
    assert ((await desk.answer(held, "continue")).status, desk.paid) == ("completed", [20, 21, 250])


async def test_a_separate_call_still_passes_the_governor():
    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, paying(200, 250))
    gated = await desk.answer(await desk.answer(waiting), "continue")
    assert (gated.approval.kind, gated.approval.call.arguments) == ("approval", {"usd": 200})
    assert desk.paid == [20]


async def test_stop_ends_the_run_and_names_the_earlier_write_even_after_a_rollback():
    desk, held = await diverged_from_20_to_21()
    deploy(desk, paying(20, 250))
    ended = await desk.answer(held, "stop")
    assert (ended.status, cause(ended), desk.paid) == ("blocked", "diverged", [20])
    assert "earlier call of refund" in ended.error.message
    assert len(notes(ended, "write_untaken")) == 1


@pytest.mark.parametrize(
    "unrelated",
    [
        ("email", {}),
        ("refund", {"usd": 5, "note": "postage"}),
        ("refund", {"usd": 20, "note": "postage"}),
    ],
)
async def test_continuing_with_an_unrelated_write_does_not_let_the_changed_one_through(unrelated):
    def handler_for(*writes):
        async def handler(s, input):
            for tool, arguments in (*writes, ("refund", {"usd": 250})):
                await s.tool(tool, **arguments)

        return handler

    desk = desk_with(handler_for(("refund", {"usd": 20, "note": "fee"})))
    waiting = await desk.run()
    deploy(desk, handler_for(unrelated, ("refund", {"usd": 21, "note": "fee"})))
    second = await desk.answer(await desk.answer(waiting), "continue")
    assert (second.approval.kind, 21 in desk.paid) == ("diverged", False)
    assert second.approval.call.arguments["usd"] == 21
    assert ((await desk.answer(second, "continue")).status, desk.paid[-2:]) == (
        "completed",
        [21, 250],
    )


async def test_of_writes_held_together_the_changed_one_is_asked_about():
    async def side_by_side(s, input):
        await asyncio.gather(s.tool("email"), s.tool("refund", usd=21))

    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, side_by_side)
    held = await desk.answer(waiting)
    assert arguments_shown(held.approval) == ({"usd": 21}, [{"usd": 20}])


async def test_one_continue_does_not_let_a_second_changed_write_through():
    desk = desk_with(paying(20, 30, 250))
    waiting = await desk.run()
    deploy(desk, paying(21, 31, 250))
    second = await desk.answer(await desk.answer(waiting), "continue")
    assert arguments_shown(second.approval) == ({"usd": 31}, [{"usd": 30}])
    assert desk.paid == [20, 30, 21]


async def test_an_unjournaled_random_value_is_caught():
    async def handler(s, input):
        await s.tool("refund", usd=20, note=str(uuid.uuid4()))
        await s.tool("refund", usd=250)

    desk = desk_with(handler)
    assert ((await desk.answer(await desk.run())).approval.kind, desk.paid) == ("diverged", [20])


async def test_a_write_that_failed_is_in_nobodys_way():
    def declines_20(usd):
        if usd == 20:
            raise hw.errors.ToolError("Declined.")

    def handler_for(usd):
        async def handler(s, input):
            await asyncio.gather(s.tool("refund", usd=usd), return_exceptions=True)
            await s.tool("refund", usd=250)

        return handler

    desk = desk_with(handler_for(20))
    desk.refund.result = declines_20
    desk.restart()
    waiting = await desk.run()
    deploy(desk, handler_for(21))
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 21, 250])


async def gather(*work):
    await asyncio.gather(*work)


async def group(*work):
    async with asyncio.TaskGroup() as tasks:
        for each in work:
            tasks.create_task(each)


@pytest.mark.parametrize("together", [gather, group])
async def test_a_held_write_lets_go_of_a_lock_and_the_run_goes_again_by_itself(together):
    def handler_for(amounts):
        async def handler(s, input):
            lock = asyncio.Lock()

            async def in_turn(usd):
                async with lock:
                    await s.tool("refund", usd=usd)

            await together(*map(in_turn, amounts))
            await s.tool("refund", usd=250)

        return handler

    desk = desk_with(handler_for([20]))
    waiting = await desk.run()
    deploy(desk, handler_for([5, 20]))
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [20, 5, 250])
    assert len(await desk.store.requests(waiting.run_id)) == 1


async def test_writes_that_follow_whichever_read_comes_first_need_no_person():
    orders = iter([(20, 250, 30), (30, 250, 20)])
    order = None

    async def handler(s, input):
        nonlocal order
        order = next(orders, order)
        reads = [asyncio.create_task(s.tool("look", usd=usd)) for usd in order]
        for done in asyncio.as_completed(reads):
            await s.tool("refund", usd=await done)

    # Async, since plain functions run in threads and would end in any order.
    async def look(usd):
        return usd

    desk = desk_with(handler, tools=[FakeTool("look", look)])
    assert ((await desk.answer(await desk.run())).status, desk.paid) == ("completed", [20, 250, 30])


async def test_a_timeout_while_a_write_is_held_does_not_send_the_handler_down_another_path():
    async def impatient(s, input):
        async def pay():
            try:
                await asyncio.wait_for(s.tool("refund", usd=21), 0.001)
            except TimeoutError:
                await s.tool("refund", usd=250)

        await asyncio.gather(pay(), asyncio.Event().wait())

    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, impatient)
    assert ((await desk.answer(waiting)).approval.kind, desk.paid) == ("diverged", [20])


async def test_a_model_that_is_asked_afresh_cannot_repeat_a_payment():
    def handler_for(question):
        async def handler(s, input):
            await s.tool("refund", usd=20)
            if await s.generate(messages=[hw.Message.user(question)]) == "pay the fee":
                await s.tool("refund", usd=20)
            await s.tool("refund", usd=250)

        return handler

    desk = Desk("all is paid", "pay the fee", tasks=handled_by(handler_for("What now?")))
    waiting = await desk.run()
    deploy(desk, handler_for("What next?"))
    held = await desk.answer(waiting)
    assert (arguments_shown(held.approval), desk.paid) == (({"usd": 20}, [{"usd": 20}]), [20])
    assert ((await desk.answer(held, "continue")).status, desk.paid) == ("completed", [20, 20, 250])


async def test_code_that_cannot_wait_escalates():
    async def inside_a_step(s, input):
        await s.step("fee", lambda: s.tool("refund", usd=21))

    desk = desk_with(paying(20, 250))
    waiting = await desk.run()
    deploy(desk, inside_a_step)
    ended = await desk.answer(waiting)
    assert (ended.status, cause(ended), desk.paid) == ("escalated", "diverged", [20])


async def test_the_earlier_call_is_redacted_once_the_run_has_ended():
    def handler_for(usd):
        async def handler(s, input):
            await s.tool("refund", usd=usd, note="ann@example.com")
            await s.tool("refund", usd=250)

        return handler

    desk = desk_with(handler_for(20))
    waiting = await desk.run()
    deploy(desk, handler_for(21))
    held = await desk.answer(waiting)
    assert held.approval.earlier_calls[0].arguments["note"] == "ann@example.com"
    await desk.answer(held, "stop")
    kept = [*await desk.store.requests(held.run_id), *await desk.store.events_after(held.run_id, 0)]
    assert "ann@" not in "".join(each.model_dump_json() for each in kept)


async def test_a_changed_prompt_does_not_reach_a_direct_run_that_waits():
    desk = Desk(tool_call("email"), tool_call("refund", usd=250), text("Done."))
    waiting = await desk.run()
    desk.tools.append(FakeTool("other"))
    desk.restart(tasks={"refund": {"tools": ["refund", "email", "other"]}})
    assert (await approve_all(desk, waiting)).ok
    assert len({request.model_dump_json(include={"tools"}) for request in desk.model.requests}) == 1
    assert (len(desk.email.calls), desk.paid) == (1, [250])
