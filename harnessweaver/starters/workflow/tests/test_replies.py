import asyncio
from pathlib import Path

from harnessweaver.testing import harness_for_test, scripted

SPEC = Path(__file__).parents[1] / "harness.yaml"


def reply(model=None):
    return asyncio.run(harness_for_test(SPEC, model=model).run("reply", "Where is my parcel?"))


def test_a_reply_is_drafted():
    assert "sorry" in reply().output


def test_a_long_draft_is_sent_back_with_feedback():
    model = scripted("late", "late", "word " * 100, "Sorry!")
    assert reply(model).output == "Sorry!"
    assert "at most 80 words" in model.requests[-1].messages[-1].content


def test_a_draft_that_stays_long_goes_to_a_person():
    assert reply(scripted("word " * 100)).status == "escalated"
