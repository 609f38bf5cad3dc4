"""Servers that imitate OpenAI bend its stream in many ways, and must give the same answer."""

import itertools
import json

import pytest

import harnessweaver as hw
from tests.support.modelserver import Raw, Says, chunk, events
from tests.support.vendors import ask, asking, calls_of

CALLS = [("refund", {"usd": 10}), ("refund", {"usd": 10}), ("mail", {"to": {"id": "{a}"}})]
INDEXES = {"right": lambda n: n, "same": lambda n: 0, "missing": lambda n: None}
IDS = {"right": lambda n: f"c{n}", "same": lambda n: "c", "missing": lambda n: None}


def fragment(index=None, call_id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])


async def streamed(server, *items):
    server.script(events(*items, chunk("stop"), "[DONE]"))
    return await ask(server, "openai", stream=True)


@pytest.mark.parametrize(("index", "ids"), list(itertools.product(INDEXES, IDS)))
@pytest.mark.parametrize("shape", ["name once", "all repeated", "in one piece"])
async def test_calls_survive_repeated_or_missing_indexes_and_ids(server, index, ids, shape):
    calls = [("refund", {"usd": 10}), ("refund", {"usd": 20}), *CALLS[2:]]
    # Equal calls can be told from an echo only by an index or an id, or by having no id.
    calls = calls if ids == "same" and index != "right" else CALLS
    items = [{"choices": []}, {"choices": [{"index": 0}]}, {}, chunk(content="Hi")]
    for n, (name, arguments) in enumerate(calls):
        text, head = json.dumps(arguments), (INDEXES[index](n), IDS[ids](n), name)
        if shape == "in one piece":
            items.append(fragment(*head, text))
            continue
        rest = head if shape == "all repeated" else (head[0], None, None)
        items.append(fragment(*head, ""))
        items += [fragment(*rest, text[start : start + 3]) for start in range(0, len(text), 3)]
    response = await streamed(server, *items)
    assert (response.text, calls_of(response)) == ("Hi", calls)
    assert len({call.id for call in response.tool_calls} - {""}) == 3
    assert response.finish_reason == "tool_calls"


ONE_CALL = {
    "a closing echo": [
        (0, "a", "pay", '{"usd"'),
        (0, None, None, ":1}"),
        (0, "a", "pay", '{"usd":1}'),
    ],
    "a closing name": [(0, "a", "pay", '{"usd":1}'), (0, "a", "pay", "")],
    "a placeholder first": [(0, "a", "pay", "{}"), (0, None, None, '{"usd":1}')],
    "an index for each fragment": [(0, "a", "pay", '{"us'), (1, None, None, 'd":1}')],
    "an id for each fragment": [(0, "a", "pay", '{"us'), (0, "b", None, 'd":1}')],
    "the name in pieces": [(0, "a", "p", ""), (0, None, "ay", '{"usd":1}')],
    "the name last": [(0, "a", None, '{"usd":1}'), (0, None, "pay", "")],
    "an object for arguments": [(0, "a", "pay", {"usd": 1})],
}


@pytest.mark.parametrize("name", ONE_CALL)
async def test_one_call_in_odd_fragments_stays_one_call(server, name):
    response = await streamed(server, *(fragment(*parts) for parts in ONE_CALL[name]))
    assert calls_of(response) == [("pay", {"usd": 1})]


@pytest.mark.parametrize("indexes", [(0, 1), (None, None), (0, 0)])
async def test_interleaved_calls_are_told_apart(server, indexes):
    first, second = (indexes[0], "a"), (indexes[1], "b")
    response = await streamed(
        server,
        fragment(*first, "pay", '{"usd":'),
        fragment(*second, "pay", '{"usd":'),
        fragment(*first, None, "1}"),
        fragment(*second, None, "2}"),
    )
    assert calls_of(response) == [("pay", {"usd": 1}), ("pay", {"usd": 2})]


async def test_an_emoji_cut_in_half_is_put_together(server):
    assert (await streamed(server, chunk(content="a\ud83d"), chunk(content="\ude00"))).text == "a😀"


@pytest.mark.parametrize(
    "reply",
    [
        events(chunk(content="Hi"), "[DONE]"),
        events(chunk("stop", content="Hi")),
        Raw(events(chunk("stop", content="Hi")).body, content_type="text/plain"),
        Raw({"choices": [{"message": {"content": "Hi"}}]}),
    ],
    ids=["no finish reason", "no DONE", "wrong content type", "not streamed at all"],
)
async def test_a_stream_that_ends_oddly_still_gives_its_text(server, reply):
    server.script(reply)
    assert (await ask(server, "openai", stream=True)).text == "Hi"


async def test_streamed_reasoning_goes_back_in_one_piece(server):
    def detail(**fields):
        return chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    response = await streamed(
        server,
        chunk(reasoning_content="Let ", channel="analysis"),
        chunk(reasoning_content="me"),
        *(detail(text="Let "), detail(text="me"), detail(signature="sig")),
        chunk(content="4"),
    )
    server.script(Says("Yes"))
    await ask(server, "openai", asking(hw.Message.user("2+2"), response.as_message()))
    whole = {"type": "reasoning.text", "index": 0, "text": "Let me", "signature": "sig"}
    assert server.requests[1].body["messages"][1] == {
        "role": "assistant",
        "content": "4",
        "reasoning_content": "Let me",
        "reasoning_details": [whole],
    }
