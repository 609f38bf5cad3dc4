"""The text for each client is taken from the page, and run by that client."""

import secrets

import pytest

from tests.support.clients import run_pasted
from tests.support.modelserver import Says

pytestmark = pytest.mark.only_on("sqlite")

EVERY = {"mcp", "openai", "anthropic", "langgraph", "agents", "typescript", "curl"}
HELLO = "Hello."


@pytest.mark.parametrize(
    ("gateway", "lacking"),
    [
        ("eu/responses/both", {"anthropic"}),
        ("chat/model", {"mcp", "anthropic"}),
        ("claude/both", {"openai"}),
        ("claude/model", {"mcp", "openai", "agents"}),
        ("bare/both", {"openai", "anthropic"}),
        ("bare/model", EVERY),
    ],
)
def test_there_is_text_only_for_the_clients_that_a_gateway_can_serve(gateways, gateway, lacking):
    _, texts = gateways.person("ada").connect(gateway, "anyone")
    assert EVERY - texts.keys() == lacking


@pytest.mark.parametrize(
    ("client", "gateway", "prints", "calls"),
    [
        ("mcp", "eu/responses/both", "['pay', 'look']", 0),
        ("openai", "eu/responses/both", HELLO, 1),
        ("openai", "chat/both", HELLO, 1),
        ("anthropic", "claude/both", HELLO, 1),
        ("curl", "bare/both", r"it's \"$HOME\" `id` \\ é", 1),
        ("curl", "chat/model", HELLO, 1),
        ("curl", "claude/model", HELLO, 1),
        ("curl", "bare/writes", '"name":"pay"', 0),
        ("langgraph", "eu/responses/both", HELLO, 1),
        ("langgraph", "chat/model", HELLO, 1),
        ("langgraph", "claude/both", HELLO, 1),
        ("agents", "eu/responses/both", HELLO, 1),
        ("agents", "chat/model", HELLO, 1),
        ("typescript", "bare/both", "$HOME", 1),
        ("typescript", "bare/writes", "silent", 0),
        ("typescript", "chat/model", HELLO, 1),
        ("typescript", "claude/model", HELLO, 1),
    ],
)
def test_it_runs_as_it_is(gateways, client, gateway, prints, calls):
    name = f"agent-{secrets.token_hex(4)}"
    key, texts = gateways.person("ada").connect(gateway, name)
    assert prints in run_pasted(client, texts[client], key)
    assert [run["status"] for run in gateways.listed("runs", name)] == ["completed"] * calls


@pytest.mark.parametrize("client", ["langgraph", "agents"])
def test_an_agent_keeps_its_own_model_where_two_doors_would_ask_twice(gateways, client):
    name, upstream = f"agent-{secrets.token_hex(4)}", gateways.upstream
    key, texts = gateways.person("ada").connect("chat/twice", name)
    upstream.script(Says(calls=[("look", {"text": "found it"})]), Says(HELLO))
    own = {"OPENAI_BASE_URL": upstream.base_url("responses"), "OPENAI_API_KEY": "own"}
    run_pasted(client, texts[client], key, **own)
    assert "found it" in str(upstream.requests[-1].body["input"][-1])
    assert len(gateways.listed("runs", name)) == 1
