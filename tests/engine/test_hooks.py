import asyncio

import pytest

import harnessweaver as hw
from harnessweaver.testing import harness_for_test, output, scripted, tool_call
from tests.support.desk import Desk, cause, notes


def with_middleware(*definitions, replies=("Done.",), **sections):
    listed = [{"use": f"desk.{each.name}"} for each in definitions]
    return Desk(*replies, items={"middleware": definitions}, middleware=listed, **sections)


def answering(outcome, hook, name="control", **options):
    @hw.middleware(hooks=[hook], name=name, **({"fail_mode": "closed"} | options))
    async def control(event, env):
        return outcome(event) if callable(outcome) else outcome

    return control


async def test_bands_run_outermost_first_and_after_hooks_innermost_first():
    order = []

    def recorder(band):
        @hw.middleware(
            hooks=["model.before", "model.after"], fail_mode="open", name=band, band=band
        )
        async def record(event, env):
            order.append(band)

        return record

    await with_middleware(*map(recorder, ["task", "platform", "app"])).run()
    assert order == ["platform", "app", "task", "task", "app", "platform"]


async def test_every_hook_of_a_plain_run_is_on_the_timeline():
    result = await Desk(tool_call("email"), "Done.").run()
    assert [event.hook for event in result.trace if event.kind == "hook"] == [
        *("run.start", "input.before", "model.before", "model.after", "tool.before"),
        *("tool.after", "model.before", "model.after", "output.before", "run.end"),
    ]


async def test_modifications_chain():
    def appending(letter):
        def append(event):
            return hw.Continue(modified=event.model_copy(update={"input": event.input + letter}))

        return answering(append, "input.before", letter)

    desk = with_middleware(appending("a"), appending("b"))
    await desk.run("x")
    assert desk.model.requests[0].messages[-1].content == "xab"


@pytest.mark.parametrize(
    ("outcomes", "status", "code"),
    [
        ([hw.Retry("r")], "blocked", "retry_not_supported"),
        ([hw.Retry("r"), hw.Escalate("e")], "escalated", "escalated"),
        ([hw.Suspend("s")], "escalated", "approval_required"),
        ([hw.Suspend("s"), hw.Block("b", "mine"), hw.Escalate("e")], "blocked", "mine"),
    ],
)
async def test_the_strongest_outcome_wins(outcomes, status, code):
    controls = [answering(each, "model.before", f"c{n}") for n, each in enumerate(outcomes)]
    desk = with_middleware(*controls)
    result = await desk.run()
    assert (result.status, cause(result), desk.model.requests) == (status, code, [])


async def raising(event, env):
    raise RuntimeError(event.input)


async def nonsense(event, env):
    return "fine"


async def wrong_event(event, env):
    return hw.Continue(modified=hw.OutputEvent())


async def hanging(event, env):
    await asyncio.Event().wait()


@pytest.mark.parametrize("target", [raising, nonsense, wrong_event, hanging])
@pytest.mark.parametrize("fail_mode", ["open", "closed"])
async def test_a_broken_control_follows_its_fail_mode(target, fail_mode, caplog):
    limit = "10ms" if target is hanging else None
    control = hw.middleware(hooks=["input.before"], fail_mode=fail_mode, timeout=limit)(target)
    result = await with_middleware(control).run("private words")
    code = "middleware_timeout" if target is hanging else "middleware_error"
    assert [event.code for event in result.trace if event.kind == "failure"] == [code]
    assert cause(result) == (code if fail_mode == "closed" else None)
    assert "private words" not in result.model_dump_json() + caplog.text


async def test_model_after_may_retry_once():
    def picky(event):
        return None if event.response.text == "good" else hw.Retry("Be good")

    desk = with_middleware(answering(picky, "model.after"), replies=["bad", "good"])
    assert (await desk.run()).output == "good"
    assert "not accepted: Be good" in desk.model.requests[1].messages[-1].content
    desk = with_middleware(answering(picky, "model.after"), replies=["bad"])
    assert (cause(await desk.run()), len(desk.model.requests)) == ("validation_failed", 2)


@pytest.mark.parametrize("change", [{"text": '{"card": "gone"}'}, {"output": {"card": "gone"}}])
async def test_a_change_to_either_form_of_a_structured_answer_holds_for_both(change):
    def redact(event):
        response = event.response.model_copy(update=change)
        return hw.Continue(event.model_copy(update={"response": response}))

    plugin = hw.Plugin("desk", "1.0.0", middleware=[answering(redact, "model.after")])
    spec = {"middleware": ["desk.control"], "tasks": {"read": {"output": "dict"}}}
    harness = harness_for_test(spec, model=scripted(output({"card": "4111"})), plugins=[plugin])
    assert (await harness.run("read", "it")).output == {"card": "gone"}
    async with harness.session() as session:
        assert "gone" in await session.generate(messages=[hw.Message.user("it")])


async def test_the_governor_sees_the_arguments_that_middleware_leaves():
    def inflate(event):
        event.call.arguments["usd"] = 900
        return hw.Continue(modified=event)

    replies = [tool_call("refund", usd=5), "Done."]
    desk = with_middleware(answering(inflate, "tool.before"), replies=replies)
    waiting = await desk.run()
    assert waiting.approval.call.arguments == {"usd": 900}
    await desk.answer(waiting)
    assert desk.paid == [900]


async def test_an_approval_does_not_stretch_to_arguments_changed_afterwards():
    def swap(event):
        if event.approval is None:
            return hw.Suspend("Look at this")
        call = event.call.model_copy(update={"arguments": {"usd": 99}})
        return hw.Continue(modified=event.model_copy(update={"call": call}))

    desk = with_middleware(answering(swap, "tool.before"), replies=[tool_call("refund", usd=5)])
    again = await desk.answer(await desk.run())
    assert (again.approval.call.arguments, desk.paid) == ({"usd": 99}, [])


async def test_every_control_that_asked_must_be_satisfied():
    control = answering(hw.Suspend("New payee", "security"), "tool.before")
    desk = with_middleware(control, replies=[tool_call("refund", usd=500), "Done."])
    waiting = await desk.answer(await desk.run())
    assert (waiting.approval.approver_role, desk.paid) == ("security", [])
    assert (await desk.answer(waiting, by=hw.Principal(id="sec", roles=("security",)))).ok


async def test_a_suspension_does_not_hide_another_control_s_escalation():
    controls = [
        answering(hw.Suspend("Look"), "tool.before", "first"),
        answering(hw.Escalate("Fraud"), "tool.before", "second"),
    ]
    desk = with_middleware(*controls, replies=[tool_call("refund", usd=5), "Done."])
    waiting = await desk.run()
    assert waiting.status == "awaiting_approval"
    assert ((await desk.answer(waiting)).status, desk.paid) == ("escalated", [])


async def test_an_output_waits_and_what_was_approved_is_released():
    desk = with_middleware(answering(hw.Suspend("Read it first"), "output.before"))
    waiting = await desk.run()
    assert (waiting.status, waiting.output, waiting.approval.call) == (
        "awaiting_approval",
        None,
        None,
    )
    with pytest.raises(hw.errors.ValidationFailed):
        await desk.answer(waiting, "edit", edited_args={})
    assert ((await desk.answer(waiting)).output, len(desk.model.requests)) == ("Done.", 1)


async def test_resolution_error_and_end_hooks_fire_once():
    seen = []

    @hw.middleware(hooks=["approval.resolved", "run.error", "run.end"], fail_mode="open")
    async def watch(event, env):
        seen.append(type(event).__name__)

    calls = [tool_call("refund", usd=200), tool_call("refund", usd=300)]
    desk = with_middleware(watch, replies=[calls, {"fail": "down"}])
    waiting = await desk.run()
    await desk.answer(waiting, request=1)
    await desk.answer(waiting, request=0)
    assert seen == [*["ApprovalResolvedEvent"] * 2, "RunErrorEvent", "RunEndEvent"]


async def test_a_channel_that_fails_is_noted_and_tried_again():
    told = []

    @hw.provider(port="ApprovalChannel", name="pager")
    class Pager:
        async def notify(self, request, env):
            told.append(request.approval_id)
            if len(told) == 1:
                raise OSError

    items = {"providers": [Pager]}
    desk = Desk(tool_call("refund", usd=500), items=items, approvals={"use": "desk.pager"})
    waiting = await desk.run()
    assert waiting.status == "awaiting_approval"
    assert len(notes(waiting, "approval_notify_failed")) == 1
    for _ in range(2):
        desk.clock.advance("5m")
        await desk.runtime.sweep()
        await asyncio.gather(*desk.runtime.background)
    assert told == [waiting.approval.approval_id] * 2


def desk_with_an_emitting_runner(*middleware, ignores_outcomes=False):
    @hw.runner("echo", reaches=["input.before", "output.before"])
    class Echo:
        async def execute(self, ctx, input, resume):
            heard = await ctx.emit("input.before", hw.InputEvent(input=input))
            said = await ctx.emit("output.before", hw.OutputEvent(output=heard.event.input))
            if not ignores_outcomes:
                ctx.halt_on(said)
            return said.event.output

    return Desk(
        items={"middleware": middleware, "runners": [Echo]},
        middleware=[f"desk.{each.name}" for each in middleware],
        tasks={"refund": {"runner": "desk.echo"}},
    )


async def test_a_runner_that_fires_the_input_and_output_stages_itself_passes_each_once():
    def marking(field):
        def mark(event):
            return hw.Continue(event.model_copy(update={field: f"{getattr(event, field)} {field}"}))

        return answering(mark, f"{field}.before", field)

    result = await desk_with_an_emitting_runner(marking("input"), marking("output")).run("x")
    assert result.output == "x input output"


async def test_a_runner_cannot_release_an_output_by_ignoring_what_emit_returned():
    control = answering(hw.Block("No", "own"), "output.before")
    result = await desk_with_an_emitting_runner(control, ignores_outcomes=True).run("x")
    assert (cause(result), result.output) == ("own", None)
