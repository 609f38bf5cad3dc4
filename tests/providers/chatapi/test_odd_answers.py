"""Answers and errors that mean something other than they seem to, from every provider."""

import pytest

import harnessweaver as hw
from harnessweaver.providers.chatapi.clients import Client
from harnessweaver.providers.chatapi.endpoint import Endpoint
from tests.support.modelserver import Raw, Says, chunk, events
from tests.support.vendors import CLAUDE, ask, asking, failure

USD = {"type": "object", "properties": {"usd": {"type": "number"}}, "required": ["usd"]}
TOOLS = [hw.ToolSpec(name="look_up"), hw.ToolSpec(name="billing.refund")]


def error(status=400, **fields):
    return Raw({"error": {"message": "canary", **fields}}, status)


async def test_thinking_in_tags_reaches_no_reader(server, provider, stream):
    server.script(Says('<think>maybe {"usd": 500}</think>\n{"usd": 5}'))
    response = await ask(server, provider, asking(output_schema=USD), stream=stream)
    assert (response.text, response.output) == ('{"usd": 5}', {"usd": 5})
    assert "500" not in response.model_dump_json()


@pytest.mark.parametrize("provider", ["openai", "responses", "azure"])
async def test_reasoning_that_only_the_total_counts_is_output(server, provider, stream):
    server.script(Says("Hi", tokens=(100, 10), usage={"total_tokens": 5110}))
    usage = (await ask(server, provider, stream=stream)).usage
    assert usage == hw.Usage(input_tokens=100, output_tokens=5010)


@pytest.mark.parametrize("tokens", [(1e30, 1), (1, 10**40)])
async def test_an_impossible_count_is_a_provider_error(server, provider, stream, tokens):
    server.script(Says("Hi", tokens=tokens))
    raised = await failure(server, provider, stream=stream)
    assert ("impossible usage" in raised.message, raised.retryable) == (True, False)


@pytest.mark.parametrize("provider", ["openai", *CLAUDE])
@pytest.mark.parametrize("calls", [[("look_up", {"id": 1}), ("look_up", {"id": 2})], []])
async def test_no_call_stands_once_schema_enforcement_failed(server, provider, stream, calls):
    server.script(Says("On it.", calls, stop="schema_enforcement_failed"))
    response = await ask(server, provider, asking(tools=TOOLS), stream=stream)
    assert [call.malformed for call in response.tool_calls] == [True] * max(len(calls), 1)


@pytest.mark.parametrize(
    ("attempt", "name"),
    [
        ('{"name": "billing_refund_%s", "arguments": {"usd": "5"}}', "billing.refund"),
        ('<function=billing_refund_%s{"usd": 5}</function>', "billing.refund"),
        ("I would rather not. %s", "look_up"),
    ],
)
async def test_a_call_that_groq_turned_down_comes_back_malformed(server, stream, attempt, name):
    def turn_down(received):
        digest = received.body["tools"][1]["function"]["name"].rpartition("_")[2]
        failed = error(code="tool_use_failed", failed_generation=attempt % digest)
        return events(chunk(role="assistant"), failed.body) if stream else failed

    server.script(turn_down)
    (call,) = (await ask(server, "openai", asking(tools=TOOLS), stream=stream)).tool_calls
    assert (call.name, call.arguments, call.malformed) == (name, {}, True)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            {"param": "temperature", "code": "unsupported_value"},
            "parameter temperature for the model 'm' (HTTP 400, unsupported_value); remove temp",
        ),
        ({"param": "top_k", "code": "unknown_parameter"}, "change it in models.extra_body"),
        ({"param": "tools[0].parameters"}, "parameter tools[0].parameters for"),
        ({"param": "reasoning.effort"}, "change models.effort"),
        ({"code": "model_not_found"}, "model 'm', or has retired it (HTTP 400, model_not_found); "),
        ({"code": "DeploymentNotFound"}, "DeploymentNotFound"),
        ({"code": "context_length_exceeded", "param": "input"}, "too long for the model 'm'"),
        ({"param": "the canary prompt"}, "rejected the request"),
    ],
)
async def test_a_refused_model_or_parameter_is_named(server, vendor, fields, words):
    server.script(error(**fields))
    raised = await failure(server, vendor, extra_body={"top_k": 3})
    assert words in raised.message
    assert raised.details.get("server_code") == fields.get("code")
    assert "canary" not in raised.to_info().model_dump_json()


async def test_tools_refused_on_chat_completions_point_to_the_responses_api(server):
    server.script(error(param="reasoning_effort", type="invalid_request_error"))
    raised = await failure(server, "openai", asking(model="gpt-6-luna", tools=TOOLS))
    assert "use the provider openai.responses" in raised.message
    assert raised.details["param"] == "reasoning_effort"


@pytest.mark.parametrize(
    ("vendor", "model", "settings", "is_sent"),
    [
        ("responses", "gpt-6-luna", {}, False),
        ("responses", "gpt-6-luna", {"effort": "none"}, True),
        ("responses", "gpt-5.4", {}, True),
        ("responses", "gpt-5.4", {"extra_body": {"reasoning": {"effort": "low"}}}, False),
        ("openai", "openai/gpt-6.2-sol", {}, False),
        ("openai", "o3", {}, False),
        ("openai", "gpt-4.1", {}, True),
        ("openai", "gpt-oss-120b", {}, True),
        ("openai", "anthropic/claude-opus-4.7", {}, False),
        ("azure", "gpt-6-luna", {}, False),
        ("anthropic", "claude-sonnet-5-5", {}, False),
        ("anthropic", "claude-haiku-4-5", {"thinking": {"type": "enabled"}}, False),
        ("bedrock", "us.anthropic.claude-opus-5", {}, False),
        ("vertex", "claude-haiku-4-5@20251001", {}, True),
    ],
)
async def test_a_temperature_goes_only_to_models_that_take_one(
    server, vendor, model, settings, is_sent
):
    await ask(server, vendor, asking(model=model, temperature=0), **settings)
    assert ("temperature" in server.requests[0].body) == is_sent


async def test_an_address_may_have_a_query_and_headers_are_added(server, provider, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "Bearer team")
    headers = {"headers": {"x-team": 7}, "headers_env": {"x-proxy-key": "TEAM_TOKEN"}}
    await ask(server, provider)
    await ask(server, provider, base_url=f"{server.base_url(provider)}?zone=a%20b", **headers)
    plain, sent = server.requests
    assert sent.path.replace("+", "%20") == f"{plain.path}?zone=a%20b"
    assert (sent.headers["x-team"], sent.headers["x-proxy-key"]) == ("7", "Bearer team")


async def test_a_header_can_replace_the_key_and_must_be_set(server, vendor, monkeypatch):
    headers = {"authorization": "TEAM_TOKEN"}
    assert "TEAM_TOKEN" in (await failure(server, vendor, headers_env=headers)).message
    monkeypatch.setenv("TEAM_TOKEN", "Basic team")
    await ask(server, vendor, headers_env=headers)
    assert server.requests[0].headers["authorization"] == "Basic team"


async def test_a_reasoning_model_is_given_ten_minutes(server, vendor):
    await ask(server, vendor)
    assert float(server.requests[0].headers["x-stainless-read-timeout"]) == 600


async def test_a_request_has_the_headers_that_the_sdk_would_send(server, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-7")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "sk-admin")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-team: 7")
    await ask(server, provider)
    monkeypatch.setattr(Endpoint, "_client_class", Client)
    await ask(server, provider)
    ours, sdks = server.requests
    assert (ours.path, ours.body) == (sdks.path, sdks.body)
    about_the_sdk = {"x-stainless-retry-count", "x-stainless-timeout"}
    differing = {name for name, _ in ours.headers.items() ^ sdks.headers.items()}
    assert differing <= about_the_sdk
