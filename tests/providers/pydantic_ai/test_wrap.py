import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel

import harnessweaver as hw
from harnessweaver.errors import PolicyDenied, RunEscalated
from tests.support.vendors import harness_of, refund_manifest

EMAIL = "ann@example.com"
GUARDS = {stage: [{"use": "pii.regex"}] for stage in ("input", "output")}


class Contact(BaseModel):
    email: str


def saying(*parts, seen=None, **options):
    def answer(messages, info):
        if seen is not None:
            seen.append(repr(messages))
        return ModelResponse(list(parts))

    return Agent(FunctionModel(answer), **options)


async def test_redactions_reach_the_model_and_the_caller():
    seen = []
    history = [ModelRequest([UserPromptPart(f"I am {EMAIL}")]), ModelResponse([TextPart("Hi")])]
    async with harness_of({"guardrails": GUARDS}) as harness:
        agent = harness.wrap(saying(TextPart(f"Sent to {EMAIL}"), seen=seen))
        result = await agent.run(f"Mail {EMAIL}", message_history=history)
    assert result.output == "Sent to [EMAIL]"
    assert "Mail [EMAIL]" in seen[0]
    assert EMAIL not in seen[0] + result.all_messages_json().decode()


async def test_a_stream_holds_only_what_the_guards_left():
    async with harness_of({"guardrails": GUARDS}) as harness:
        agent = harness.wrap(saying(TextPart(f"Sent to {EMAIL}")))
        async with agent.run_stream("Mail her") as streamed:
            assert [text async for text in streamed.stream_text()] == ["Sent to [EMAIL]"]


def test_run_sync_keeps_the_outputs_type():
    agent = saying(ToolCallPart("final_result", {"email": EMAIL}), output_type=Contact)
    result = harness_of({"guardrails": GUARDS}).wrap(agent).run_sync("Who?")
    assert result.output == Contact(email="[EMAIL]")
    assert EMAIL not in result.all_messages_json().decode()


async def test_what_middleware_changes_reaches_the_agents_model():
    @hw.middleware(hooks=["model.before"], fail_mode="closed")
    async def shout(event, env):
        loud = [m.model_copy(update={"content": m.content.upper()}) for m in event.request.messages]
        request = event.request.model_copy(update={"messages": tuple(loud)})
        return hw.Continue(modified=event.model_copy(update={"request": request}))

    seen, plugin = [], hw.Plugin("desk", "1.0.0", middleware=[shout])
    async with harness_of({"middleware": [{"use": "desk.shout"}]}, plugins=[plugin]) as harness:
        await harness.wrap(saying(TextPart("Hi"), seen=seen, instructions="be brief")).run("hello")
    assert "BE BRIEF" in seen[0]
    assert "HELLO" in seen[0]
    assert "brief" not in seen[0]


async def test_a_call_that_needs_a_person_escalates():
    paid = []

    def refund(usd: float) -> None:
        paid.append(usd)

    agent = saying(ToolCallPart("refund", {"usd": 250}), tools=[refund])
    async with harness_of({}, manifests=[refund_manifest()]) as harness:
        with pytest.raises(RunEscalated):
            await harness.wrap(agent).run("Refund 250")
    assert paid == []


async def test_what_cannot_be_governed_raises():
    seen = []
    async with harness_of({}) as harness:
        agent = harness.wrap(saying(TextPart("Hi"), seen=seen))
        for name in ("iter", "run_stream_events", "override", "model", "toolsets"):
            with pytest.raises(PolicyDenied, match="can't govern"):
                getattr(agent, name)
        with pytest.raises(PolicyDenied, match="event_stream_handler"):
            await agent.run("Hi", event_stream_handler=print)
        with pytest.raises(PolicyDenied, match="BinaryContent"):
            await agent.run(["Look", BinaryContent(b"x", media_type="image/png")])
    assert seen == []
