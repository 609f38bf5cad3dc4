"""What a dialect writes, it reads back, whichever dialect it first came from."""

import httpx2
import pytest

import harnessweaver as hw
from harnessweaver.wire import CHAT, EVENT_STREAM, MESSAGES, RESPONSES, server_sent

pytestmark = pytest.mark.parametrize(
    "dialect", [CHAT, RESPONSES, MESSAGES], ids=lambda dialect: dialect.path
)

SCHEMA = {"type": "object", "properties": {"usd": {"type": "number"}}}
CALLS = tuple(hw.ToolCall(id=f"call_{n}", name="pay", arguments={"usd": n}) for n in (1, 2))
REQUEST = hw.ModelRequest(
    model="m",
    messages=(
        hw.Message.system("Be brief."),
        hw.Message.user("Pay twice."),
        hw.Message.assistant("On it.", CALLS),
        *(hw.Message.tool(call.id, "Paid.") for call in CALLS),
    ),
    tools=(hw.ToolSpec(name="pay", description="Pay.", input_schema=SCHEMA),),
    output_schema=SCHEMA,
    temperature=0,
    max_tokens=50,
    stream=True,
    allow_truncated=True,
)


def test_a_request_makes_the_round_trip(dialect):
    read = dialect.read_request(dialect.write_request(REQUEST, {}))
    without_extensions = {"messages": {"__all__": {"extensions"}}}
    assert read.model_dump(exclude=without_extensions) == REQUEST.model_dump(
        exclude=without_extensions
    )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("calls", "ending"), [(CALLS, "tool_calls"), ((), "stop"), ((), "length")])
async def test_an_answer_makes_the_round_trip(dialect, streamed, calls, ending):
    usage = hw.Usage(input_tokens=30, output_tokens=9)
    fields = {"text": "On it.", "tool_calls": calls, "usage": usage, "finish_reason": ending}
    body = dialect.write_answer(hw.ModelResponse(model="m", **fields), dialect.read_answer(REQUEST))
    received = httpx2.Response(200, json=body)
    if streamed:
        writer, asked = dialect.event_writer(), dialect.write_request(REQUEST, {})
        events = [*writer.opening(body), *writer.text("On it."), *writer.ending(body, asked)]
        text = "".join(map(server_sent, events)) + dialect.end_of_stream
        received = httpx2.Response(200, text=text, headers={"content-type": EVENT_STREAM})
        received.request = httpx2.Request("POST", dialect.path)
    answer = dialect.read_answer(REQUEST)
    assert "".join([piece async for piece in answer.read(received)]) == "On it."
    assert {name: getattr(answer.response(), name) for name in fields} == fields
