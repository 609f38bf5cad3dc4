"""`harness.instrument()` for OpenAI's sync and async clients, Azure's included."""

from typing import Any

from harnessweaver import AdapterBinding, AdapterSample, adapter
from harnessweaver.providers.chatapi.relay import CLIENT_HOOKS, sample_client
from harnessweaver.providers.chatapi.standin import StandIn
from harnessweaver.providers.openai.vendor import OPENAI
from harnessweaver.wire import CHAT, RESPONSES

_METHODS = {
    f"{resource}.{method}": dialect
    for resource, dialect in (("responses", RESPONSES), ("chat.completions", CHAT))
    for method in ("create", "parse", "stream")
}


def _sample() -> AdapterSample:
    answer = {"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]}
    messages = [{"role": "user", "content": "Say hello."}]
    return AdapterSample(
        sample_client(OPENAI, answer),
        lambda client: client.chat.completions.create(model="sample", messages=messages),
    )


@adapter(
    "client", wraps=("openai.OpenAI", "openai.AsyncOpenAI"), reaches=CLIENT_HOOKS, sample=_sample
)
class OpenAIAdapter:
    def bind(self, target: Any, binding: AdapterBinding) -> StandIn:
        return StandIn(OPENAI, _METHODS, target, binding)
