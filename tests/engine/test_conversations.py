"""What is remembered of earlier model calls never changes what a later one sends or is found by."""

import random

import pytest
from pydantic import ValidationError

import harnessweaver as hw
from harnessweaver.engine.run.conversation import Conversations


def said(text):
    call = {"id": "1", "name": "look", "arguments": {"for": [text]}}
    return {"role": "assistant", "content": text, "tool_calls": [call]}


def change(rng, turns, text):
    at = rng.randrange(len(turns))
    match rng.choice(["add", "add", "add", "object", "drop", "swap", "edit", "edit inside"]):
        case "object":
            turns.append(hw.Message.user(text))
        case "drop" if len(turns) > 1:
            del turns[at]
        case "swap":
            turns[at] = said(text)
        case "edit" if isinstance(turns[at], dict):
            turns[at]["content"] = text
        case "edit inside" if isinstance(turns[at], dict):
            turns[at]["tool_calls"][0]["arguments"]["for"].append(text)
        case _:
            turns.append(said(text))


@pytest.mark.parametrize("seed", range(10))
def test_conversations_that_change_in_any_way_are_read_as_if_afresh(seed):
    rng, conversations = random.Random(seed), Conversations()
    several = [[said("start")] for _ in range(1 + seed % 5)]
    for number in range(80):
        change(rng, turns := rng.choice(several), str(number))
        messages = conversations.read(turns)
        assert messages == [hw.Message.model_validate(turn) for turn in turns]
        messages += [hw.Message.user("A prompt")] * rng.randrange(2)
        assert conversations.digest(messages) == Conversations().digest(messages)


def test_the_turns_of_two_growing_conversations_are_each_read_once():
    conversations, both = Conversations(), ([said("author")], [said("critic")])
    read = []
    for number in range(20):
        for turns in both:
            turns.append(said(str(number)))
            read += conversations.read([dict(turn) for turn in turns])
    assert len(set(map(id, read))) == 42


def test_a_bad_turn_is_refused_each_time():
    conversations, turns = Conversations(), [said("one"), said("two")]
    conversations.read(turns)
    for _ in range(2):
        with pytest.raises(ValidationError):
            conversations.read([*turns, {"role": "nobody"}])
