"""A client's body is sorted into texts and what guards can't read, whatever its shape."""

import json
from itertools import product

import httpx2
import pytest

from harnessweaver.errors import Ungoverned, ValidationFailed
from harnessweaver.wire import CHAT, EVENT_STREAM, MESSAGES, RESPONSES, ClientRequest
from tests.support.modelserver import events

HELLO = [{"role": "user", "content": "Hello"}]
TEXT = {"type": "text", "text": "Hi"}
CALL = {"name": "pay", "arguments": '{"usd": 5}'}
BODIES = [
    (
        CHAT,
        {
            "messages": [
                {"role": "user", "content": [TEXT]},
                {"role": "assistant", "tool_calls": [{"id": "c", "function": CALL}]},
                {"role": "tool", "tool_call_id": "c", "content": "Paid"},
            ],
            "tools": [{"type": "function", "function": {"name": "pay", "parameters": {}}}],
            "response_format": {"json_schema": {"schema": {}}},
            "stream_options": {"include_usage": True},
            "max_tokens": 5,
        },
    ),
    (
        RESPONSES,
        {
            "instructions": "Be brief.",
            "input": [
                {"role": "assistant", "content": [TEXT]},
                {"type": "function_call", "call_id": "c", **CALL},
                {"type": "function_call_output", "call_id": "c", "output": "Paid"},
            ],
            "tools": [{"type": "function", "name": "pay"}],
            "text": {"format": {"schema": {}}},
        },
    ),
    (
        MESSAGES,
        {
            "system": [TEXT],
            "messages": [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "c", "name": "pay", "input": {}}],
                },
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}, TEXT]},
            ],
            "tools": [{"name": "pay", "input_schema": {}}],
            "output_config": {"format": {"schema": {}}},
        },
    ),
]
ODD = [None, True, -1, 1.5, "", "x", [], ["x"], [{}], {}, {"type": []}]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize(("dialect", "sound"), BODIES, ids=[each.name for each, _ in BODIES])
def test_a_spoilt_body_is_refused_or_can_be_forwarded(dialect, sound):
    sound, said = {"model": "m", **sound}, "input" if dialect is RESPONSES else "messages"
    for number, odd in product(range(len(list(places(sound)))), ODD):
        body = json.loads(json.dumps(sound))
        holder, key = list(places(body))[number]
        holder[key] = odd
        try:
            asked = ClientRequest(dialect, body)
        except (Ungoverned, ValidationFailed):
            continue
        assert asked.body_for(asked.request, {})[said] == body[said]
        assert all(isinstance(text.call_id, str | None) for text in asked.texts)


@pytest.mark.parametrize(
    ("dialect", "fields", "names"),
    [
        (CHAT, {"web_search_options": {}}, ["web_search"]),
        (CHAT, {"models": ["dearer"], "audio": {"voice": "a"}}, ["audio", "models"]),
        (CHAT, {"messages": [{"role": "user", "content": [{"type": "file"}]}]}, ["files"]),
        (RESPONSES, {"input": [{"id": "msg_1"}]}, ["vendor_state"]),
        (RESPONSES, {"input": [{"type": "mcp_list_tools"}], "tools": [{"type": "mcp"}]}, ["mcp"]),
        (RESPONSES, {"tools": [{"type": "web_search_preview_2025_03_11"}]}, ["web_search"]),
        (RESPONSES, {"previous_response_id": None, "store": False}, []),
        (MESSAGES, {"tools": [{"type": "web_fetch_20250910", "name": "f"}]}, ["web_fetch"]),
        (MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}]}, []),
        (MESSAGES, {"mcp_servers": [{}], "container": "c"}, ["mcp", "vendor_state"]),
    ],
)
def test_what_guards_cant_read_has_one_name(dialect, fields, names):
    said = {"input" if dialect is RESPONSES else "messages": HELLO}
    assert ClientRequest(dialect, said | fields).unreadable == names


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        (CHAT, {"n": 2}),
        (CHAT, {"functions": [{"name": "pay"}]}),
        (CHAT, {"tools": [{"type": "custom"}]}),
        (RESPONSES, {"background": True}),
        (RESPONSES, {"tools": [{"type": "computer_use_preview"}]}),
        (RESPONSES, {"input": [{"type": "local_shell_call_output"}]}),
    ],
)
def test_what_would_go_around_the_governor_is_never_allowed(dialect, fields):
    with pytest.raises(Ungoverned):
        ClientRequest(dialect, {"messages": HELLO, "input": HELLO, **fields})


async def test_a_vendors_streamed_call_and_citations_are_written_back():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    deltas = [
        [{"type": "input_json_delta", "partial_json": piece} for piece in ('{"q":', '"rain"}')],
        [{"type": "citations_delta", "citation": {"url": "u"}}, TEXT | {"type": "text_delta"}],
    ]
    stream = [{"type": "message_start", "message": {"id": "m"}}]
    for index, block in enumerate((search, TEXT | {"text": ""})):
        stream.append({"type": "content_block_start", "index": index, "content_block": block})
        stream += [
            {"type": "content_block_delta", "index": index, "delta": d} for d in deltas[index]
        ]
        stream.append({"type": "content_block_stop", "index": index})
    body = events(*stream, {"type": "message_stop"}).body
    answer = MESSAGES.read_answer(ClientRequest(MESSAGES, {"messages": HELLO}).request)
    response = httpx2.Response(200, text=body, headers={"content-type": EVENT_STREAM})
    response.request = httpx2.Request("POST", "http://sample.invalid")
    assert [piece async for piece in answer.read(response)] == ["Hi"]
    answer.passed_on = answer.unknown
    assert MESSAGES.write_answer(answer.response(), answer)["content"] == [
        search | {"input": {"q": "rain"}},
        TEXT | {"citations": [{"url": "u"}]},
    ]
