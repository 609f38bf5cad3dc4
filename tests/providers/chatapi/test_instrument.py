"""`harness.instrument()` with the real SDKs."""

import inspect
import json
import logging
import threading
from functools import reduce

import anthropic
import openai
import pytest
from pydantic import BaseModel

from harnessweaver.errors import PolicyDenied, ProviderError, RunBlocked
from tests.support.modelserver import Raw, Says
from tests.support.vendors import harness_of

EMAIL = "ann@example.com"
PROSE = "and so the long afternoon went slowly by. " * 8
GUARDS = {
    "input": [{"use": "pii.regex"}, {"use": "regex.deny", "patterns": ["forbidden"]}],
    "tool_result": [{"use": "pii.regex"}],
    "output": [{"use": "pii.regex"}],
}
CLIENTS = {
    ("openai", "sync"): openai.OpenAI,
    ("openai", "async"): openai.AsyncOpenAI,
    ("anthropic", "sync"): anthropic.Anthropic,
    ("anthropic", "async"): anthropic.AsyncAnthropic,
}


@pytest.fixture(params=["openai", "anthropic"])
def vendor(request):
    """The Responses API has other arguments and results, and so a file of its own."""
    return request.param


class Contact(BaseModel):
    email: str


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def each(items):
    return [item async for item in items] if hasattr(items, "__aiter__") else list(items)


@pytest.fixture(params=["sync", "async"])
async def client(request, server, vendor):
    real = CLIENTS[vendor, request.param](base_url=server.base_url(vendor), api_key="sk-own")
    async with harness_of({"guardrails": GUARDS, "models": {"max_retries": 0}}) as harness:
        yield harness.instrument(real)
    await done(real.close())


def call(client, method="create", content=f"Mail {EMAIL}", **more):
    chat = client.chat.completions if hasattr(client, "chat") else client.messages
    messages = [{"role": "user", "content": content}]
    return getattr(chat, method)(**{"model": "m", "max_tokens": 50, "messages": messages, **more})


async def final_of(client, vendor):
    """The answer that the SDK's stream helper puts together."""
    manager = call(client, "stream")
    is_async = hasattr(manager, "__aenter__")
    stream = await done(manager.__aenter__() if is_async else manager.__enter__())
    final = stream.get_final_completion if vendor == "openai" else stream.get_final_message
    answer = await done(final())
    await done(stream.close())
    return answer


def text_of(answer):
    return (
        answer.choices[0].message.content if hasattr(answer, "choices") else answer.content[-1].text
    )


async def test_redactions_reach_the_wire_and_the_caller(server, client, caplog):
    caplog.set_level(logging.DEBUG)
    server.script(Says(f"Sent to {EMAIL}"))
    answer = await done(call(client, extra_headers={"x-team": "desk"}, metadata={"user_id": "7"}))
    (sent,) = server.requests
    assert isinstance(answer, openai.types.chat.ChatCompletion | anthropic.types.Message)
    assert text_of(answer) == "Sent to [EMAIL]"
    assert sent.body == {
        "model": "m",
        "max_tokens": 50,
        "metadata": {"user_id": "7"},
        "messages": [{"role": "user", "content": "Mail [EMAIL]"}],
    }
    assert sent.headers["x-team"] == "desk"
    assert "sk-own" in str(sent.headers)
    assert EMAIL not in caplog.text


async def test_a_stream_holds_only_what_the_guards_left(server, client):
    server.script(Says(f"Sent to {EMAIL}"))
    seen = "".join(e.model_dump_json() for e in await each(await done(call(client, stream=True))))
    assert server.requests[0].body["stream"]
    assert "Sent to [EMAIL]" in seen
    assert "example" not in seen + json.dumps(server.requests[0].body)


@pytest.fixture(params=["sync", "async"])
async def live_client(request, server, vendor):
    """Its output guards have twins at the stream stage, so nothing need be buffered."""
    guards = [{"use": "pii.regex"}, {"use": "regex.deny", "patterns": ["forbidden"]}]
    real = CLIENTS[vendor, request.param](base_url=server.base_url(vendor), api_key="sk-own")
    async with harness_of({"guardrails": {"stream": guards, "output": guards}}) as harness:
        yield harness.instrument(real)
    await done(real.close())


async def events_of(stream):
    if hasattr(stream, "__aiter__"):
        async for event in stream:
            yield event
    else:
        for event in stream:
            yield event


def delta_of(event):
    if hasattr(event, "choices"):
        return "".join(choice.delta.content or "" for choice in event.choices)
    return getattr(getattr(event, "delta", None), "text", "")


async def test_guarded_text_arrives_while_the_server_is_still_answering(server, live_client):
    go_on, shown = threading.Event(), ""
    server.script(Says(f"Sent to {EMAIL} {PROSE}", go_on=go_on))
    async for event in events_of(await done(call(live_client, stream=True))):
        shown += delta_of(event)
        if "[EMAIL]" in shown:
            go_on.set()
    assert shown == f"Sent to [EMAIL] {PROSE}"


async def test_a_block_in_the_middle_of_a_stream_is_raised(server, live_client):
    shown = []

    async def read(stream):
        async for event in events_of(stream):
            shown.append(delta_of(event))

    server.script(Says(f"{PROSE} forbidden {PROSE}"))
    stream = await done(call(live_client, stream=True))
    with pytest.raises(RunBlocked):
        await read(stream)
    assert "".join(shown)
    assert f"{PROSE} ".startswith("".join(shown))


async def test_closing_a_stream_cancels_its_run(server, vendor):
    go_on = threading.Event()
    server.script(Says(PROSE, go_on=go_on))
    real = CLIENTS[vendor, "async"](base_url=server.base_url(vendor), api_key="sk-own")
    channel = {"use": "callback", "handler": lambda result: ended.append(result.status)}
    ended = []
    async with harness_of({"notifications": {"run_ended": channel}}) as harness, real:
        stream = await call(harness.instrument(real), stream=True)
        await stream.close()
    go_on.set()
    assert ended == ["cancelled"]


async def test_a_live_stream_adds_up_to_the_whole_answer(server, vendor, live_client):
    server.script(Says(PROSE, calls=[("find", {"id": 7})], signature="sig"))
    whole, streamed = await done(call(live_client)), await final_of(live_client, vendor)
    if vendor == "openai":
        whole, streamed = whole.choices[0].message, streamed.choices[0].message
        assert (streamed.role, streamed.content) == ("assistant", PROSE)
        assert streamed.tool_calls[0].function.arguments == whole.tool_calls[0].function.arguments
    else:
        assert streamed.model_dump(exclude_none=True) == whole.model_dump(exclude_none=True)


async def test_the_sdks_stream_helper_works(server, vendor, client):
    server.script(Says(f"Sent to {EMAIL}"))
    assert text_of(await final_of(client, vendor)) == "Sent to [EMAIL]"


async def test_parse_gives_the_redacted_object(server, vendor, client):
    server.script(Says(json.dumps({"email": EMAIL})))
    argument = "response_format" if vendor == "openai" else "output_format"
    answer = await done(call(client, "parse", **{argument: Contact}))
    parsed = answer.choices[0].message.parsed if vendor == "openai" else answer.parsed_output
    assert parsed == Contact(email="[EMAIL]")
    assert "Contact" in json.dumps(server.requests[0].body)


async def test_a_tool_loop_keeps_its_signatures_and_guards_its_results(server, vendor, client):
    server.script(Says(calls=[("find", {"id": 7})], signature="sig"), Says("Found."))
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    function = {"name": "find", "parameters": schema, "strict": True}
    tool = {"type": "function", "function": function}
    if vendor == "anthropic":
        tool = {"name": "find", "input_schema": schema, "cache_control": {"type": "ephemeral"}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Find 7"}]}]
    first = await done(call(client, messages=messages, tools=[tool]))
    if vendor == "openai":
        message = first.choices[0].message
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": EMAIL}
        messages += [message, result]
    else:
        result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": EMAIL}
        messages += [
            {"role": "assistant", "content": first.content},
            {"role": "user", "content": [result]},
        ]
    assert text_of(await done(call(client, messages=messages, tools=[tool]))) == "Found."
    sent = server.requests[1].body
    assert sent["tools"] == [tool]
    assert 'signature": "sig"' in json.dumps(sent["messages"][1])
    assert "[EMAIL]" in json.dumps(sent["messages"][2])


async def test_a_system_message_stays_where_the_caller_put_it(server, client):
    roles = ["user", "system", "assistant", "user"]
    messages = [{"role": role, "content": f"Text {n}"} for n, role in enumerate(roles)]
    await done(call(client, messages=messages))
    assert server.requests[0].body == {"model": "m", "max_tokens": 50, "messages": messages}


async def test_the_caller_gets_a_cut_off_answer_with_its_marker(server, client):
    server.script(Says("You owe 1", cut_off=True))
    answer = await done(call(client))
    ending = answer.choices[0].finish_reason if hasattr(answer, "choices") else answer.stop_reason
    assert text_of(answer) == "You owe 1"
    assert ending in ("length", "max_tokens")


async def test_a_block_is_raised_and_nothing_is_sent_even_from_a_copy(server, client):
    for governed in (client, client.with_options(timeout=5), client.copy()):
        with pytest.raises(RunBlocked):
            await done(call(governed, content="forbidden"))
    assert not server.requests


async def test_only_the_harness_retries(server, client):
    server.script(Raw({}, 500))
    with pytest.raises(ProviderError, match="HTTP 500"):
        await done(call(client))
    assert len(server.requests) == 1


async def test_what_cannot_be_governed_raises(server, vendor, client):
    chat = "chat.completions" if vendor == "openai" else "messages"
    paths = ["beta", "post", "models", "with_raw_response", "with_streaming_response"]
    paths += ["responses.retrieve", "responses.compact"]
    paths += [f"{chat}.{name}" for name in ("with_raw_response", "batches", "count_tokens", "list")]
    for path in paths:
        for governed in (client, client.with_options(timeout=5)):
            with pytest.raises(PolicyDenied, match="can't govern"):
                reduce(getattr, path.split("."), governed)
    refused = [
        {"content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"extra_body": {"prompt": EMAIL}},
        {"extra_body": {"logprobs": True}},
        {"extra_body": {"n": 2}},
        {"extra_query": {"q": EMAIL}},
    ]
    for arguments in refused:
        with pytest.raises(PolicyDenied, match="can't govern"):
            await done(call(client, **arguments))
    assert not server.requests


async def test_test_mode_refuses(server, client, monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", "1")
    with pytest.raises(ProviderError, match="test mode"):
        await done(call(client))
    assert not server.requests
