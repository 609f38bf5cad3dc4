import pytest
from pydantic import BaseModel

import harnessweaver as hw
from harnessweaver.errors import NotFound, RunBlocked, RunEscalated, ToolError, ValidationFailed
from harnessweaver.testing import output, tool_call
from tests.support.desk import Desk, cause, handled_by, notes, refund_tool

HELLO = [hw.Message.user("Hello")]
PII = {"input": [{"id": "pii", "use": "pii.regex"}], "output": [{"id": "pii", "use": "pii.regex"}]}


class Total(BaseModel):
    usd: float


async def test_an_inline_session_is_governed_and_recorded():
    desk = Desk("Hi.", guardrails=PII)
    async with desk.harness.session(tenant="acme") as s:
        assert await s.guard("input", "I am ann@example.com") == "I am [EMAIL]"
        assert await s.generate(messages=HELLO) == "Hi."
        assert await s.tool("refund", usd=5) == "paid"
        assert await s.validate("output", {"to": "bo@example.com"}) == {"to": "[EMAIL]"}
    result = await desk.harness.result(s.run_id)
    assert (result.status, len(notes(result, "side_effect"))) == ("completed", 1)


async def test_an_inline_session_cannot_wait_so_it_escalates():
    desk = Desk()
    with pytest.raises(RunEscalated):
        async with desk.harness.session() as s:
            await s.tool("refund", usd=500)
    assert ((await desk.harness.result(s.run_id)).status, desk.paid) == ("escalated", [])
    with pytest.raises(hw.errors.RunInterrupted):
        await s.tool("refund", usd=5)


async def test_the_caller_s_own_exception_passes_and_fails_the_run():
    desk = Desk()
    with pytest.raises(KeyError):
        async with desk.harness.session() as s:
            raise KeyError("private")
    result = await desk.harness.result(s.run_id)
    assert result.status == "failed"
    assert "KeyError" in result.error.message
    assert "private" not in result.model_dump_json()


async def test_an_unknown_outcome_cannot_be_shrugged_off_inline():
    desk = Desk(refund=refund_tool(ConnectionError()))

    async def pay_twice():
        async with desk.harness.session() as s:
            for _ in range(2):
                with pytest.raises(RunEscalated):
                    await s.tool("refund", usd=5)

    with pytest.raises(RunEscalated):
        await pay_twice()
    assert desk.paid == [5]


async def test_typed_output_is_parsed_and_repaired():
    desk = Desk("about five", output({"usd": 5}), "never")
    async with desk.harness.session() as s:
        assert await s.generate(messages=HELLO, output=Total) == Total(usd=5)
        assert "not accepted" in desk.model.requests[1].messages[-1].content
        with pytest.raises(RunBlocked) as halt:
            await s.generate(messages=HELLO, output=Total)
    assert halt.value.details["code"] == "validation_failed"


async def test_a_failing_tool_raises_tool_error():
    async with Desk(refund=refund_tool(ToolError("no"))).harness.session() as s:
        with pytest.raises(ToolError):
            await s.tool("refund", usd=5)


async def test_a_handler_gets_the_type_that_it_asks_for():
    async def typed(s, total: Total):
        return total.usd

    async def plain(s, total):
        return total["usd"]

    for handler in (typed, plain):
        desk = Desk(tasks=handled_by(handler, input=f"{__name__}:Total"))
        assert (await desk.run({"usd": 5})).output == 5


async def test_bad_input_or_an_unknown_task_creates_no_run():
    desk = Desk(tasks={"refund": {"input": Total.model_json_schema()}})
    with pytest.raises(ValidationFailed) as refusal:
        await desk.run({"usd": "five"})
    assert refusal.value.details["errors"][0]["path"] == ["usd"]
    with pytest.raises(NotFound, match="Did you mean 'refund'"):
        await desk.harness.run("refnud")
    assert desk.store._rows == {}


async def test_a_handler_s_output_passes_the_output_stage():
    async def handler(s, input):
        return f"Write to bo@example.com about {input}"

    desk = Desk(tasks=handled_by(handler), guardrails=PII)
    result = await desk.run("ann@example.com")
    assert result.output == "Write to [EMAIL] about [EMAIL]"
    assert (await desk.store.get_run(result.run_id)).input == "[EMAIL]"


async def test_a_task_that_starts_itself_is_stopped():
    async def handler(s, input):
        child = await s.run("refund")
        return cause(child) or child.output

    assert (await Desk(tasks=handled_by(handler)).run()).output == "max_depth"


async def test_content_is_on_the_timeline_only_when_captured_and_then_redacted():
    for capture in (False, True):
        desk = Desk("An answer", observability={"capture_content": capture})
        trace = str((await desk.run("A question from ann@example.com")).trace)
        assert ("A question from [EMAIL]" in trace, "An answer" in trace) == (capture, capture)
        assert "ann@" not in trace


async def test_a_reader_who_approves_from_inside_the_stream_sees_the_run_end():
    desk = Desk(tool_call("refund", usd=250), "Done.")
    waiting, statuses = await desk.run(), []
    async for event in desk.harness.stream(waiting.run_id):
        if event.type == "approval":
            await desk.answer(waiting)
        elif event.type == "status":
            statuses.append(event.status)
    assert statuses[-1] == "completed"


@pytest.mark.parametrize(("suffix", "released"), [("", "Short."), ("!", None)])
async def test_only_a_model_s_own_words_are_repaired(suffix, released):
    async def handler(s, input):
        return await s.generate(messages=HELLO) + suffix

    validation = {"rules": [{"when": "size(output) > 9", "message": "Too long"}]}
    desk = Desk("Far too long.", "Short.", tasks=handled_by(handler), validation=validation)
    result = await desk.run()
    assert (result.output, cause(result)) == (released, None if released else "validation_failed")
