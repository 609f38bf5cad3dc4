"""The `anthropic` plugin. The SDK is imported on the first call."""

from harnessweaver import Plugin
from harnessweaver.providers.anthropic.adapter import AnthropicAdapter
from harnessweaver.providers.anthropic.messages import AnthropicMessages

plugin = Plugin(
    namespace="anthropic",
    version="1.0.0",
    providers=(AnthropicMessages,),
    adapters=(AnthropicAdapter,),
    description="Messages from Anthropic or a compatible server; governs Anthropic clients.",
)
