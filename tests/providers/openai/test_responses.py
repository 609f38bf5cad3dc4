"""The Responses API: as a provider, and through an instrumented client."""

import json

import openai
import pytest
from pydantic import BaseModel

import harnessweaver as hw
from harnessweaver.errors import PolicyDenied
from tests.support.modelserver import Raw, Says, events
from tests.support.vendors import ask, asking, calls_of, failure, harness_of

EMAIL = "ann@example.com"
PII = [{"use": "pii.regex"}]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}


class Contact(BaseModel):
    email: str


def message(text, phase):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    fields = {"role": "assistant", "status": "completed", "content": content}
    return {"type": "message", "id": f"msg_{phase}", "phase": phase, **fields}


async def test_nothing_is_stored_and_no_argument_becomes_required(server):
    request = asking(tools=[hw.ToolSpec(name="find")])
    settings = {"effort": "low", "extra_body": {"store": True, "reasoning": {"summary": "auto"}}}
    await ask(server, "responses", request, **settings)
    await ask(server, "responses", asking(model="gpt-4.1"))
    body, older = (request.body for request in server.requests)
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert body["tools"][0]["strict"] is False
    assert "include" not in older


async def test_each_message_goes_back_in_its_phase(server):
    output = [REASONING, message("Let me see. ", "commentary"), message("5", "final_answer")]
    server.script(Raw({"status": "completed", "output": output}))
    response = await ask(server, "responses")
    redacted = response.model_copy(update={"text": "[X]"})
    for each in (response, redacted):
        await ask(server, "responses", asking(each.as_message()))
    assert server.requests[1].body["input"] == output
    assert server.requests[2].body["input"] == [REASONING, message("[X]", "final_answer")]


async def test_commentary_is_no_part_of_a_typed_output(server):
    output = [message('{"usd": 500}?', "commentary"), message('{"usd": 5}', "final_answer")]
    server.script(Raw({"status": "completed", "output": output}))
    response = await ask(server, "responses", asking(output_schema={"type": "object"}))
    assert response.output == {"usd": 5}


async def test_reasoning_that_led_to_nothing_is_not_sent_back(server):
    server.script(Says(calls=[("find", {})], signature="opaque"))
    turn = (await ask(server, "responses")).repair_turn("No.")
    await ask(server, "responses", asking(*turn))
    assert [item["role"] for item in server.requests[1].body["input"]] == ["user"]


async def test_a_stream_without_indexes_or_a_final_output_is_put_together(server):
    def added(id):
        item = {"type": "function_call", "call_id": id, "name": "pay", "arguments": ""}
        return {"type": "response.output_item.added", "item": item}

    def delta(id, text):
        return {"type": "response.function_call_arguments.delta", "item_id": id, "delta": text}

    deltas = [delta("a", '{"usd"'), delta("b", '{"usd": 2}'), delta("a", ": 1}")]
    end = {"type": "response.completed", "response": {"output": []}}
    server.script(events(added("a"), added("b"), *deltas, end))
    response = await ask(server, "responses", stream=True)
    assert calls_of(response) == [("pay", {"usd": 1}), ("pay", {"usd": 2})]


@pytest.mark.parametrize(
    ("ending", "retryable"),
    [
        ({"type": "response.failed", "response": {"error": {"code": "server_error"}}}, True),
        ({"type": "error", "code": "invalid_prompt"}, False),
        ("[DONE]", True),
    ],
)
async def test_a_stream_that_does_not_complete_is_an_error(server, ending, retryable):
    server.script(events({"type": "response.output_text.delta", "delta": "You owe 1"}, ending))
    assert (await failure(server, "responses", stream=True)).retryable == retryable


@pytest.fixture(params=["buffered", "live"])
def client(request, server):
    guards = dict.fromkeys(["input", "tool_result", "output"], PII)
    guards |= {"stream": PII} if request.param == "live" else {}
    real = openai.OpenAI(base_url=server.base_url("responses"), api_key="sk-own")
    with harness_of({"guardrails": guards}).instrument(real) as governed:
        yield governed


def test_create_is_governed_in_both_directions(server, client):
    server.script(Says(f"Sent to {EMAIL}"))
    more = {"instructions": "Be brief.", "store": False, "text": {"verbosity": "low"}}
    answer = client.responses.create(model="m", input=f"Mail {EMAIL}", **more)
    assert isinstance(answer, openai.types.responses.Response)
    assert (answer.output_text, answer.usage.total_tokens) == ("Sent to [EMAIL]", 18)
    turns = [{"role": "user", "content": "Mail [EMAIL]"}]
    assert server.requests[0].body == {"model": "m", "input": turns, **more}


def test_parse_gives_the_redacted_object(server, client):
    server.script(Says(json.dumps({"email": EMAIL})))
    answer = client.responses.parse(model="m", input="Who?", text_format=Contact)
    assert answer.output_parsed == Contact(email="[EMAIL]")
    assert server.requests[0].body["text"]["format"]["strict"] is True


def test_the_stream_helper_adds_up_to_the_whole_answer(server, client):
    text = f"Sent to {EMAIL}, and so the long afternoon went slowly by. " * 8
    server.script(Says(text, [("find", {"id": 7}), ("find", {"id": 8})], signature="opaque"))
    whole = client.responses.create(model="m", input="Go")
    with client.responses.stream(model="m", input="Go") as stream:
        seen = list(stream)
        final = stream.get_final_response()
    deltas = [event.delta for event in seen if event.type == "response.output_text.delta"]
    assert "".join(deltas) == whole.output_text == text.replace(EMAIL, "[EMAIL]")
    assert [item.model_dump(exclude_none=True) for item in final.output] == [
        item.model_dump(exclude_none=True) for item in whole.output
    ]
    assert [event.sequence_number for event in seen] == list(range(len(seen)))


async def test_an_async_tool_loop_keeps_its_reasoning_and_guards_its_results(server):
    server.script(Says(calls=[("find", {"id": 7})], signature="opaque"), Says("Found."))
    tool = {"type": "function", "name": "find", "parameters": {"type": "object"}, "strict": True}
    real = openai.AsyncOpenAI(base_url=server.base_url("responses"), api_key="sk-own")
    async with harness_of({"guardrails": {"tool_result": PII}}) as harness, real:
        create = harness.instrument(real).responses.create
        turns = [{"role": "user", "content": [{"type": "input_text", "text": "Find 7"}]}]
        first = await create(model="m", input=turns, tools=[tool])
        result = {"type": "function_call_output", "call_id": first.output[-1].call_id}
        note = {"role": "developer", "content": "Be brief."}
        turns += [*first.output, result | {"output": EMAIL}, note]
        assert (await create(model="m", input=turns, tools=[tool])).output_text == "Found."
    sent = server.requests[1].body
    assert sent["tools"] == [tool]
    assert sent["input"][1] == REASONING
    assert sent["input"][3:] == [result | {"output": "[EMAIL]"}, note]


def test_the_caller_gets_an_incomplete_answer_as_such(server, client):
    server.script(Says("You owe 1", cut_off=True))
    answer = client.responses.create(model="m", input="Go")
    assert (answer.status, answer.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_what_no_guard_could_see_is_refused(server, client):
    refused = [
        {"previous_response_id": "resp_1"},
        {"conversation": "conv_1"},
        {"prompt": {"id": "pmpt_1"}},
        {"background": True},
        {"include": ["message.output_text.logprobs"]},
        {"tools": [{"type": "web_search"}]},
        {"input": [{"type": "item_reference", "id": "msg_1"}]},
        {"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}]},
    ]
    for arguments in refused:
        with pytest.raises(PolicyDenied, match="can't govern"):
            client.responses.create(**{"model": "m", "input": "Go", **arguments})
    with pytest.raises(PolicyDenied, match="can't govern"):
        client.responses.stream(response_id="resp_1")
    assert not server.requests
