"""Fixtures and helpers for tests of the vendors' providers and adapters."""

import pytest

import harnessweaver as hw
from harnessweaver.providers.anthropic.bedrock import AnthropicBedrock, BedrockConfig
from harnessweaver.providers.anthropic.messages import AnthropicConfig, AnthropicMessages
from harnessweaver.providers.anthropic.vertex import AnthropicVertex, VertexConfig
from harnessweaver.providers.openai.azure import AzureConfig, AzureOpenAI
from harnessweaver.providers.openai.models import OpenAIChat, OpenAIConfig, OpenAIResponses
from tests.support.modelserver import PROVIDERS, VENDORS, ModelServer, forget_real_endpoints

ENV = hw.Envelope.new()
CLAUDE = ("anthropic", "bedrock", "vertex")
_CLASSES = {
    "openai": (OpenAIChat, OpenAIConfig),
    "responses": (OpenAIResponses, OpenAIConfig),
    "anthropic": (AnthropicMessages, AnthropicConfig),
    "azure": (AzureOpenAI, AzureConfig),
    "bedrock": (AnthropicBedrock, BedrockConfig),
    "vertex": (AnthropicVertex, VertexConfig),
}


@pytest.fixture
def server(monkeypatch):
    forget_real_endpoints(monkeypatch)
    with ModelServer() as running:
        yield running


@pytest.fixture(params=VENDORS)
def vendor(request):
    return request.param


@pytest.fixture(params=PROVIDERS)
def provider(request):
    """Every vendor, and every cloud."""
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


def build(vendor, **settings):
    model, config = _CLASSES[vendor]
    return model(config(**settings))


def asking(*messages, model="m", **fields):
    return hw.ModelRequest(model=model, messages=messages or [hw.Message.user("Hello")], **fields)


async def ask(server, vendor, request=None, *, stream=False, **settings):
    """One call by a fresh provider. A stream's chunks must add up to its answer."""
    model = build(vendor, **{**server.settings(vendor), **settings})
    try:
        if not stream:
            return await model.generate(request or asking(), ENV)
        *chunks, response = [item async for item in model.stream(request or asking(), ENV)]
    finally:
        await model.aclose()
    assert "".join(chunk.delta for chunk in chunks) == response.text
    assert [chunk.index for chunk in chunks] == list(range(len(chunks)))
    return response


async def failure(*args, **kwargs):
    with pytest.raises(hw.errors.ProviderError) as raised:
        await ask(*args, **kwargs)
    return raised.value


def calls_of(response):
    return [(call.name, call.arguments) for call in response.tool_calls]


def refund_manifest(name="refund", **more):
    """A tool that needs the finance role above 100."""
    from harnessweaver.spec.model.manifest import ToolManifest

    schema = {"type": "object", "properties": {"usd": {"type": "number"}}, "required": ["usd"]}
    spec = {
        "description": "Pay money back.",
        "input_schema": schema,
        "side_effect": "write_external",
        "approval": {"when": "args.usd > 100", "approver_role": "finance"},
        **more,
    }
    document = {"apiVersion": hw.API_VERSION, "kind": "Tool", "metadata": {"name": name}}
    return ToolManifest.model_validate({**document, "spec": spec})


FINANCE = hw.Principal(id="fay", roles=("finance",))


def harness_of(sections, *, manifests=(), handlers=None, clock=None, **loading):
    """A real harness, which may call out, unlike the test kit's."""
    from harnessweaver.engine import Overrides, Runtime
    from harnessweaver.spec import spec_from_mapping

    head = {"apiVersion": hw.API_VERSION, "kind": "Harness", "metadata": {"name": "desk"}}
    spec = spec_from_mapping({**head, **sections}, tools=manifests, **loading)
    return hw.Harness(Runtime(spec, clock=clock, overrides=Overrides(tools=handlers or {})))
