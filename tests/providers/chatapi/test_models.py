"""What the providers promise in every dialect."""

import asyncio
import json
import logging
import socket
import subprocess
import sys

import pytest

import harnessweaver as hw
from harnessweaver.errors import ProviderError
from tests.support.modelserver import DROP, HANG, REPLIES, Raw, Says
from tests.support.vendors import ENV, ask, asking, build, calls_of, failure

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def prefix_of(vendor):
    return "ANTHROPIC" if vendor == "anthropic" else "OPENAI"


async def test_text_calls_and_usage(server, provider, stream):
    calls = [("refund", {"usd": 10}), ("refund", {"usd": 10}), ("mail", {"to": "Zoë"})]
    server.script(Says("On it 😀", calls, tokens=(30, 9)))
    response = await ask(server, provider, stream=stream)
    assert (response.text, calls_of(response)) == ("On it 😀", calls)
    assert response.usage == hw.Usage(input_tokens=30, output_tokens=9)
    assert (response.finish_reason, response.cost_usd) == ("tool_calls", None)
    (sent,) = server.requests
    assert bool(sent.body.get("stream") or "stream" in sent.path) == stream


async def test_many_calls_at_once_are_spread_over_clients(server, vendor, monkeypatch):
    monkeypatch.setattr("harnessweaver.providers.chatapi.endpoint._CALLS_PER_CLIENT", 2)
    model = build(vendor, base_url=server.base_url(vendor))
    clients = await model._endpoint.connect()

    for _ in range(2):
        answers = await asyncio.gather(*(model.generate(asking(), ENV) for _ in range(5)))
    await model.aclose()

    assert [answer.text for answer in answers] == ["Hello."] * 5
    assert [client.sdk.is_closed() for client in clients] == [True] * 3


async def test_a_refusal_is_reported(server, vendor, stream):
    server.script(Says("I can't.", refuses=True))
    response = await ask(server, vendor, stream=stream)
    assert (response.finish_reason, response.text) == ("refusal", "I can't.")


async def test_cut_off_arguments_are_not_repaired_and_empty_ones_are_fine(server, vendor):
    server.script(Says(calls=[("clock", ""), ("refund", '{"usd": 42')], cut_off=True))
    response = await ask(server, vendor, stream=True)
    assert [(call.arguments, call.malformed) for call in response.tool_calls] == [
        # An incomplete response has no call that can be trusted.
        ({}, vendor == "responses"),
        ({}, True),
    ]
    await ask(server, vendor, asking(hw.Message.user("Go"), response.as_message()))
    assert "42" not in json.dumps(server.requests[1].body)


@pytest.mark.parametrize("arguments", ["[1]", '{"usd": NaN}', '{"usd": 1e999}', "[" * 3000, ""])
async def test_arguments_that_are_no_whole_object_are_malformed(server, vendor, arguments):
    server.script(Says(calls=[("refund", arguments)], cut_off=not arguments))
    assert (await ask(server, vendor, stream=True)).tool_calls[0].malformed


async def test_a_tool_name_that_the_api_forbids_makes_the_round_trip(server, vendor):
    def call_the_first(received):
        tool = received.body["tools"][0]
        name = tool.get("function", tool)["name"]
        return Says(calls=[(name, {})]) if "." not in name else Raw({}, 400)

    server.script(call_the_first)
    tools = [hw.ToolSpec(name="billing.refund"), hw.ToolSpec(name="billing_refund")]
    assert calls_of(await ask(server, vendor, asking(tools=tools))) == [("billing.refund", {})]


@pytest.mark.parametrize(
    ("schema", "mode", "is_native"),
    [(TOTAL, "native", True), (TOTAL, "prompt", False), ({"items": {}}, "native", False)],
)
async def test_structured_output(server, vendor, schema, mode, is_native):
    server.script(Says('{"total": 3}'))
    response = await ask(server, vendor, asking(output_schema=schema), structured_output=mode)
    body = server.requests[0].body
    assert response.output == {"total": 3}
    assert bool({"response_format", "output_config", "text"} & body.keys()) == is_native
    assert ("JSON Schema" in json.dumps(body)) != is_native


@pytest.mark.parametrize(("header", "cost"), [("0.0042", 0.0042), ("nan", None), ("None", None)])
async def test_litellm_reports_the_cost(server, vendor, stream, header, cost):
    server.script(Says("Hi", headers={"x-litellm-response-cost": header}))
    assert (await ask(server, vendor, stream=stream)).cost_usd == cost


async def test_a_streams_zero_cost_header_means_unknown(server, vendor):
    server.script(Says("Hi", headers={"x-litellm-response-cost": "0.0"}))
    assert (await ask(server, vendor, stream=True)).cost_usd is None


async def test_missing_usage_is_estimated_so_that_budgets_bind(server, vendor):
    server.script(Says("word " * 20, tokens=(0, 0)))
    response = await ask(server, vendor)
    assert (response.usage.output_tokens, response.usage_estimated) == (25, True)


@pytest.mark.parametrize("torn", [False, True])
@pytest.mark.parametrize("share", [0, 0.3, 0.6])
async def test_a_stream_that_ends_early_is_an_error(server, vendor, share, torn):
    asked = {"messages": [], "input": [], "model": "m", "stream": True}
    whole = REPLIES[vendor](Says("A long answer " * 9), asked)
    part = whole.body[: int(len(whole.body) * share)]
    server.script(Raw(part, content_type=whole.content_type, torn=torn))
    error = await failure(server, vendor, stream=True)
    assert error.retryable
    assert "broke off" in error.message


@pytest.mark.parametrize(
    ("reply", "retryable", "words"),
    [
        (Raw({"error": {"type": "api_error"}}, 500), True, "failed (HTTP 500, api_error)"),
        (Raw("<html>Bad gateway", 502, "text/html"), True, "HTTP 502"),
        (Raw({"error": {"code": "insufficient_quota"}}, 429), False, "out of credit"),
        (Raw({}, 400), False, "rejected the request"),
        (Raw({}, 401), False, "_API_KEY"),
        (Raw({}, 404), False, "does not know the model 'm'"),
        (Raw({}, 307, headers={"location": "/elsewhere"}), False, "redirect"),
        (Raw("<html>Welcome", 200, "text/html"), False, "check base_url"),
        (Raw({"error": {"type": "overloaded_error"}}), True, "overloaded_error"),
        (DROP, True, "broke off"),
    ],
)
async def test_a_failure_is_one_sentence_and_is_not_retried_here(
    server, vendor, reply, retryable, words
):
    server.script(reply)
    error = await failure(server, vendor)
    assert (error.retryable, len(server.requests)) == (retryable, 1)
    assert words in error.message


async def test_a_hang_ends_at_the_timeout(server, vendor):
    server.script(HANG)
    error = await failure(server, vendor, timeout="50ms")
    assert error.retryable
    assert "did not answer in time" in error.message


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
    ],
)
async def test_retry_after_is_passed_on(server, vendor, headers, wait):
    server.script(Raw({}, 429, headers=headers))
    assert (await failure(server, vendor)).details.get("retry_after") == wait


async def test_an_unreachable_server_is_named_without_its_password(server, vendor):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unlistening.getsockname()[1]}"
        error = await failure(server, vendor, base_url=f"http://me:hunter2@{host}/v1")
    assert error.message.startswith(f"The model server at http://{host} can't be reached")


async def test_neither_prompt_nor_key_reaches_errors_or_logs(server, vendor, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("DESK_KEY", "sk-canary")
    server.script(Raw({"error": {"message": "canary prompt", "code": "bad sk-canary"}}, 400))
    request = asking(hw.Message.user("canary prompt"))
    error = await failure(server, vendor, request, api_key_env="DESK_KEY")
    assert "sk-canary" in str(server.requests[0].headers)
    assert "canary" not in error.to_info().model_dump_json() + caplog.text
    assert error.__suppress_context__


async def test_the_usual_environment_variables(server, vendor, monkeypatch):
    monkeypatch.setenv(f"{prefix_of(vendor)}_BASE_URL", server.base_url(vendor))
    monkeypatch.setenv(f"{prefix_of(vendor)}_API_KEY", " sk-usual\n")
    assert build(vendor)._endpoint.base_url == server.base_url(vendor)
    await ask(server, vendor, base_url=None)
    assert {"Bearer sk-usual", "sk-usual"} & set(server.requests[0].headers.values())


async def test_a_missing_key_names_its_variable(server, vendor):
    assert "DESK_KEY" in (await failure(server, vendor, api_key_env="DESK_KEY")).message
    assert not server.requests
    with pytest.raises(ProviderError, match=f"{prefix_of(vendor)}_API_KEY"):
        build(vendor).check_ready()


async def test_test_mode_refuses(server, vendor, stream, monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", "1")
    assert "test mode" in (await failure(server, vendor, stream=stream)).message
    assert not server.requests


async def test_settings_fill_in_but_cannot_replace_the_messages(server, vendor):
    turns, limit = "messages", "max_tokens"
    if vendor == "responses":
        turns, limit = "input", "max_output_tokens"
    await ask(server, vendor, temperature=0, max_tokens=9, extra_body={"top_k": 3, turns: []})
    body = server.requests[0].body
    assert (body["temperature"], body[limit], body["top_k"]) == (0, 9, 3)
    assert body[turns] == [{"role": "user", "content": "Hello"}]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_one_provider_serves_one_event_loop_after_another(server, vendor):
    model = build(vendor, base_url=server.base_url(vendor))
    texts = [asyncio.run(model.generate(asking(), ENV)).text for _ in range(2)]
    asyncio.run(model.aclose())
    assert texts == ["Hello.", "Hello."]


def test_importing_the_plugins_imports_no_sdk():
    plugins = "openai", "anthropic", "pydantic_ai", "otel"
    imports = "".join(f"import harnessweaver.providers.{name}\n" for name in plugins)
    heavy = {"openai", "anthropic", "pydantic_ai", "httpx2", "opentelemetry.sdk"}
    code = f"import sys\n{imports}print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
