"""The `anthropic` plugin. The SDK is imported on the first call."""

from harnessweaver import Plugin
from harnessweaver.providers.anthropic.adapter import AnthropicAdapter
from harnessweaver.providers.anthropic.bedrock import AnthropicBedrock
from harnessweaver.providers.anthropic.messages import AnthropicMessages
from harnessweaver.providers.anthropic.vertex import AnthropicVertex

plugin = Plugin(
    namespace="anthropic",
    version="1.0.0",
    providers=(AnthropicMessages, AnthropicBedrock, AnthropicVertex),
    adapters=(AnthropicAdapter,),
    description="Claude from Anthropic, Bedrock, Vertex or a compatible server; governs clients.",
)
