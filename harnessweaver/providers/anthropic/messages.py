"""`anthropic.messages`: the Messages API."""

from harnessweaver import provider
from harnessweaver.kit import JsonObject
from harnessweaver.providers.anthropic.schemas import fits_strict_limits, has_free_keys
from harnessweaver.providers.anthropic.vendor import ANTHROPIC
from harnessweaver.providers.chatapi.endpoint import Endpoint
from harnessweaver.providers.chatapi.model import ChatConfig, ChatModel
from harnessweaver.wire import MESSAGES, given


class AnthropicConfig(ChatConfig):
    thinking: JsonObject | None = None


class AnthropicModel(ChatModel):
    def __init__(self, config: AnthropicConfig, endpoint: Endpoint) -> None:
        super().__init__(config, endpoint, MESSAGES)
        self._config = config

    def settings(self, model: str) -> JsonObject:
        config = self._config
        return given(thinking=config.thinking, output_config=given(effort=config.effort))

    def enforceable(self, schema: JsonObject) -> JsonObject | None:
        if has_free_keys(schema):
            return None
        try:
            strict: JsonObject = ANTHROPIC.sdk().transform_schema(schema)
        except (ValueError, TypeError):
            return None
        return strict if fits_strict_limits(strict) else None


@provider(port="ModelProvider", name="messages", config=AnthropicConfig, latency_class="slow")
class AnthropicMessages(AnthropicModel):
    def __init__(self, config: AnthropicConfig) -> None:
        super().__init__(config, Endpoint(ANTHROPIC, config))

    def sends_temperature(self, body: JsonObject) -> bool:
        """Anthropic has dropped the parameter. Compatible servers still honour it."""
        return not self._endpoint.is_vendors_own and super().sends_temperature(body)
