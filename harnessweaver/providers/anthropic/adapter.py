"""`harness.instrument()` for Anthropic's clients, including those for Bedrock and Vertex."""

from typing import Any

from harnessweaver import AdapterBinding, AdapterSample, adapter
from harnessweaver.providers.anthropic.bedrock import with_plain_streams
from harnessweaver.providers.anthropic.vendor import ANTHROPIC
from harnessweaver.providers.chatapi.relay import CLIENT_HOOKS, sample_client
from harnessweaver.providers.chatapi.standin import StandIn
from harnessweaver.wire import MESSAGES

_METHODS = dict.fromkeys(("messages.create", "messages.parse", "messages.stream"), MESSAGES)
_CLIENTS = tuple(
    f"anthropic.{prefix}Anthropic{cloud}"
    for cloud in ("", "Bedrock", "Vertex")
    for prefix in ("", "Async")
)


def _sample() -> AdapterSample:
    answer = {"content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"}
    messages = [{"role": "user", "content": "Say hello."}]
    return AdapterSample(
        sample_client(ANTHROPIC, answer),
        lambda client: client.messages.create(model="sample", max_tokens=16, messages=messages),
    )


@adapter("client", wraps=_CLIENTS, reaches=CLIENT_HOOKS, sample=_sample)
class AnthropicAdapter:
    def bind(self, target: Any, binding: AdapterBinding) -> StandIn:
        return StandIn(ANTHROPIC, _METHODS, with_plain_streams(target), binding)
