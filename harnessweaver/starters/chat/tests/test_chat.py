import asyncio
from pathlib import Path

from harnessweaver.testing import harness_for_test, scripted

SPEC = Path(__file__).parents[1] / "harness.yaml"


def test_each_customer_has_their_own_conversation():
    async def scenario():
        harness = harness_for_test(SPEC, model=model)
        for customer, text in (("ann", "One"), ("bo", "Two"), ("ann", "Three")):
            await harness.run("chat", text, thread="web", end_user=customer)

    model = scripted("Noted.")
    asyncio.run(scenario())
    assert [each.content for each in model.requests[-1].messages[1:]] == ["One", "Noted.", "Three"]


def test_a_cancellation_asks_which_and_waits_for_approval():
    async def scenario():
        harness = harness_for_test(SPEC)
        asked = await harness.run("chat", "Cancel one", principal="ann", thread="web")
        ids = (asked.run_id, asked.approval.approval_id)
        return await harness.approve(*ids, "answer", approver="ann", result="B-102")

    assert asyncio.run(scenario()).approval.call.arguments == {"booking_id": "B-102"}


def test_the_answer_streams():
    async def scenario():
        async with harness_for_test(
            SPEC, model=scripted("Hello there, how can I help?")
        ) as harness:
            run_id = await harness.submit("chat", "Hi")
            return [event.chunk.delta async for event in harness.stream(run_id) if event.chunk]

    assert "".join(asyncio.run(scenario())) == "Hello there, how can I help?"
