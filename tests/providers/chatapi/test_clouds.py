"""Azure, Bedrock and Vertex, through their SDKs' clients, with made-up credentials."""

import itertools

import anthropic
import openai
import pytest

from harnessweaver.errors import ProviderError
from tests.support.modelserver import Raw, Says
from tests.support.vendors import ENV, ask, asking, build, failure, harness_of

DATED = "2025-04-01-preview"


@pytest.mark.parametrize(
    ("path", "settings", "expected"),
    [
        ("", {}, "/openai/v1/responses"),
        ("/openai/v1/", {"api": "chat"}, "/openai/v1/chat/completions"),
        ("/", {"api_version": DATED}, f"/openai/responses?api-version={DATED}"),
        (
            f"?api-version={DATED}",
            {"api": "chat"},
            f"/openai/deployments/m/chat/completions?api-version={DATED}",
        ),
    ],
)
async def test_azure_is_called_at_the_resources_address(server, path, settings, expected):
    await ask(server, "azure", base_url=server.url + path, **settings)
    (sent,) = server.requests
    assert sent.path == expected
    assert (sent.headers.get("api-key") or sent.headers["authorization"]).endswith("made-up")


@pytest.mark.parametrize("version", [None, DATED])
async def test_azure_asks_for_a_fresh_token_at_each_request(server, version):
    tokens = (f"token{number}" for number in itertools.count())
    settings = {"token_provider": lambda: next(tokens), "api_version": version}
    model = build("azure", base_url=server.url, **settings)
    for _ in range(2):
        await model.generate(asking(), ENV)
    await model.aclose()
    sent = [request.headers["authorization"] for request in server.requests]
    assert sent == ["Bearer token0", "Bearer token1"]
    raised = await failure(server, "azure", **settings | {"token_provider": lambda: 1 / 0})
    assert "token_provider raised ZeroDivisionError" in raised.message


async def test_bedrock_takes_an_api_key_or_signs_the_request(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAMADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    request = asking(model="us.anthropic.claude-haiku-4-5-20251001-v1:0")
    await ask(server, "bedrock", request)
    await ask(server, "bedrock", request, api_key_env=None, stream=True)
    keyed, signed = server.requests
    assert keyed.path == f"/model/{request.model}/invoke"
    assert keyed.headers["authorization"] == "Bearer made-up"
    assert signed.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIAMADEUP/")
    assert "/us-east-1/bedrock/" in signed.headers["authorization"]


async def test_bedrock_says_when_signing_in_fails(server):
    raised = await failure(server, "bedrock", api_key_env=None, profile="no-such-profile")
    assert "signing in failed; check your AWS credentials" in raised.message
    assert not server.requests


async def test_bedrock_gives_its_error_code_in_a_header(server):
    code = {"x-amzn-errortype": "AccessDeniedException:http://internal.example/"}
    server.script(Raw({"message": "canary"}, 403, headers=code))
    assert "(HTTP 403, AccessDeniedException)" in (await failure(server, "bedrock")).message


async def test_vertex_is_called_under_the_project_and_region(server):
    await ask(server, "vertex")
    (sent,) = server.requests
    assert (
        sent.path == "/v1/projects/desk/locations/global/publishers/anthropic/models/m:rawPredict"
    )
    assert sent.headers["authorization"] == "Bearer made-up"


@pytest.mark.parametrize(
    ("cloud", "missing", "words"),
    [
        ("azure", "base_url", "AZURE_OPENAI_ENDPOINT"),
        ("azure", "api_key_env", "AZURE_OPENAI_API_KEY"),
        ("bedrock", "region", "models.region"),
        ("vertex", "region", "models.region"),
        ("vertex", "project", "models.project"),
    ],
)
def test_a_missing_setting_is_named_before_any_call(server, cloud, missing, words):
    with pytest.raises(ProviderError, match=words):
        build(cloud, **server.settings(cloud) | {missing: None}).check_ready()


@pytest.mark.parametrize("cloud", ["azure", "bedrock", "vertex"])
def test_a_clouds_own_client_can_be_instrumented(server, cloud, stream):
    server.script(Says("Sent to ann@example.com"))
    url, turns = server.base_url(cloud), [{"role": "user", "content": "Mail ann@example.com"}]
    if cloud == "azure":
        real = openai.AzureOpenAI(azure_endpoint=url, api_key="made-up", api_version=DATED)
    elif cloud == "bedrock":
        real = anthropic.AnthropicBedrock(base_url=url, api_key="made-up", aws_region="us-east-1")
    else:
        place = {"region": "global", "project_id": "desk"}
        real = anthropic.AnthropicVertex(base_url=url, access_token="made-up", **place)
    guards = {"input": [{"use": "pii.regex"}], "output": [{"use": "pii.regex"}]}
    with harness_of({"guardrails": guards}).instrument(real) as client:
        if cloud == "azure":
            answer = client.responses.create(model="m", input=turns, stream=stream)
        else:
            answer = client.messages.create(model="m", max_tokens=9, messages=turns, stream=stream)
        seen = "".join(each.model_dump_json() for each in (answer if stream else [answer]))
    assert "Sent to [EMAIL]" in seen
    assert "ann@" not in seen + str(server.requests[0].body)
