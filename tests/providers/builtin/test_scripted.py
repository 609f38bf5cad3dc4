import pytest
from pydantic import ValidationError

import harnessweaver as hw
from harnessweaver.errors import ProviderError
from harnessweaver.providers.builtin.scripted.model import ScriptedModel
from harnessweaver.providers.builtin.scripted.script import Script
from tests.support.vendors import ENV, asking


def scripted(**settings):
    return ScriptedModel(Script.model_validate(settings))


async def say(model, message):
    return await model.generate(asking(message), ENV)


async def test_rules_come_before_replies_and_wear_out():
    model = scripted(
        rules=[
            {"contains": "REFUND", "times": 1, "reply": "rule"},
            {"role": "tool", "matches": r"^\d+$", "reply": "number"},
        ],
        replies=["first", "last"],
        base_url="left behind by another provider",
    )
    messages = [
        *map(hw.Message.user, ["a refund", "a refund", "12", "x"]),
        hw.Message.tool("c", "12"),
    ]
    texts = [(await say(model, message)).text for message in messages]
    assert texts == ["rule", "first", "last", "last", "number"]
    assert [request.messages[0] for request in model.requests] == messages


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "no reply left"),
        ({"replies": [{"fail": "Down."}]}, "Down"),
        ({"replies": [{"fail": True}]}, "cue"),
    ],
)
async def test_failures_are_not_retryable(settings, words):
    with pytest.raises(ProviderError, match=words) as raised:
        await say(scripted(**settings), hw.Message.user("Hi"))
    assert not raised.value.retryable


async def test_without_repeat_last_the_replies_run_out():
    model = scripted(replies=["only"], repeat_last=False)
    await say(model, hw.Message.user("Hi"))
    with pytest.raises(ProviderError):
        await say(model, hw.Message.user("Hi"))


async def test_ids_usage_and_text_are_filled_in():
    calls = [{"name": "a"}, {"name": "a"}, {"name": "b", "id": "mine"}]
    model = scripted(replies=[{"tool_calls": calls}, {"output": {"total": 1}}])
    first = await say(model, hw.Message.user("x" * 40))
    assert [call.id for call in first.tool_calls] == ["call_1_0", "call_1_1", "mine"]
    assert (first.usage.input_tokens, first.cost_usd) == (10, None)
    second = await say(model, hw.Message.user("Hi"))
    assert (second.text, second.output) == ('{"total": 1}', {"total": 1})


@pytest.mark.parametrize(
    ("reply", "deltas"), [(" one two", [" ", "one ", "two"]), ({"chunks": ["a", "b"]}, ["a", "b"])]
)
async def test_streaming(reply, deltas):
    *chunks, response = [item async for item in scripted(replies=[reply]).stream(asking(), ENV)]
    assert [chunk.delta for chunk in chunks] == deltas
    assert response.text == "".join(deltas)


def test_a_bad_pattern_is_refused_at_load():
    with pytest.raises(ValidationError, match="not a regular expression"):
        scripted(rules=[{"matches": "(", "reply": "x"}])
