"""`openai.responses` and `openai.chat`: OpenAI's two APIs for models."""

from typing import Literal

from harnessweaver import provider
from harnessweaver.kit import JsonObject
from harnessweaver.providers.chatapi.endpoint import Endpoint
from harnessweaver.providers.chatapi.families import is_openai_reasoning_model, never_reasons
from harnessweaver.providers.chatapi.model import ChatConfig, ChatModel
from harnessweaver.providers.openai.vendor import OPENAI
from harnessweaver.wire import CHAT, RESPONSES, Dialect, given


class OpenAIConfig(ChatConfig):
    # For Chat Completions. OpenAI's newer models refuse the old name, and many compatible servers
    # ignore the new one.
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None


class OpenAIModel(ChatModel):
    def __init__(self, config: OpenAIConfig, endpoint: Endpoint, dialect: Dialect) -> None:
        super().__init__(config, endpoint, dialect)
        self._config = config
        if dialect is CHAT:
            self.parameter_advice = {
                "reasoning_effort": (
                    "current models take tools here only with models.effort set to none, so use "
                    "the provider openai.responses, or change models.effort"
                ),
                "max_tokens": "change it, or set models.max_tokens_field to max_completion_tokens",
                "max_completion_tokens": "change it, or set models.max_tokens_field to max_tokens",
            }
        else:
            self.model_advice += " (a server without the Responses API needs openai.chat)"
            self.parameter_advice = {
                "include": "for a model that doesn't reason, set models.extra_body to {include: []}"
            }

    @property
    def dialects(self) -> tuple[Dialect, ...]:
        """Many servers have only Chat Completions, but one with the newer API has both."""
        has_both = self._dialect is RESPONSES or self._endpoint.is_vendors_own
        return (CHAT, RESPONSES) if has_both else (CHAT,)

    def settings(self, model: str) -> JsonObject:
        effort = self._config.effort
        if self._dialect is RESPONSES:
            # The vendor stores nothing, so the reasoning comes back encrypted, and is kept with
            # the run. Models that never reason refuse to be asked for it.
            asks = not never_reasons(model) and "include" not in self._config.extra_body
            include = ["reasoning.encrypted_content"] if asks else None
            return given(store=False, include=include, reasoning=given(effort=effort))
        takes_new_name = self._endpoint.is_vendors_own or is_openai_reasoning_model(model)
        usual = "max_completion_tokens" if takes_new_name else "max_tokens"
        # The dialect writes the limit under whichever of the two names it finds here.
        return {self._config.max_tokens_field or usual: None, **given(reasoning_effort=effort)}

    def enforceable(self, schema: JsonObject) -> JsonObject | None:
        return schema if schema.get("type") == "object" else None


@provider(port="ModelProvider", name="responses", config=OpenAIConfig, latency_class="slow")
class OpenAIResponses(OpenAIModel):
    def __init__(self, config: OpenAIConfig) -> None:
        super().__init__(config, Endpoint(OPENAI, config), RESPONSES)


@provider(port="ModelProvider", name="chat", config=OpenAIConfig, latency_class="slow")
class OpenAIChat(OpenAIModel):
    def __init__(self, config: OpenAIConfig) -> None:
        super().__init__(config, Endpoint(OPENAI, config), CHAT)
