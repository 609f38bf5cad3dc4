"""`openai.chat`: the Chat Completions API."""

import json
from typing import Literal

from harnessweaver import Message, ModelRequest, Role, ToolCall, ToolSpec, provider
from harnessweaver.kit import JsonObject
from harnessweaver.providers.chatapi.model import ChatConfig, ChatModel, given
from harnessweaver.providers.chatapi.toolnames import wire_name
from harnessweaver.providers.openai.answer import ChatAnswer
from harnessweaver.providers.openai.vendor import CHAT_PATH, EXTENSION, OPENAI


class OpenAIConfig(ChatConfig):
    effort: str | None = None
    # OpenAI's newer models refuse the old name, and many compatible servers ignore the new one.
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None


@provider(port="ModelProvider", name="chat", config=OpenAIConfig, latency_class="slow")
class OpenAIChat(ChatModel):
    vendor = OPENAI
    path = CHAT_PATH
    answer_type = ChatAnswer

    def __init__(self, config: OpenAIConfig) -> None:
        super().__init__(config)
        self._config = config

    def body(self, request: ModelRequest) -> JsonObject:
        usual = "max_completion_tokens" if self._endpoint.is_vendors_own else "max_tokens"
        return given(
            model=request.model,
            messages=[wire_message(message) for message in request.messages],
            tools=[wire_tool(tool) for tool in request.tools],
            temperature=request.temperature,
            reasoning_effort=self._config.effort,
            **{self._config.max_tokens_field or usual: request.max_tokens},
            **(STREAMING if request.stream else {}),
        )

    def with_schema(self, body: JsonObject, schema: JsonObject) -> JsonObject | None:
        if schema.get("type") != "object":
            return None
        return {**body, "response_format": response_format(schema)}


STREAMING: JsonObject = {"stream": True, "stream_options": {"include_usage": True}}


def response_format(schema: JsonObject) -> JsonObject:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def wire_tool(tool: ToolSpec) -> JsonObject:
    function = given(
        name=wire_name(tool.name),
        description=tool.description,
        parameters={"properties": {}, **tool.input_schema},
    )
    return {"type": "function", "function": function}


def wire_message(message: Message) -> JsonObject:
    kept = message.extensions.get(EXTENSION, {})
    content: object = message.content
    if kept.get("parts"):
        content = [*kept["parts"], *([{"type": "text", "text": content}] if content else [])]
    extras = kept.get("calls", {})
    calls = [{**extras.get(call.id, {}), **wire_call(call)} for call in message.tool_calls]
    return {
        "role": message.role.value,
        **kept.get("fields", {}),
        "content": content or (None if calls else ""),
        **given(
            tool_calls=calls,
            tool_call_id=message.tool_call_id,
            name=None if message.role == Role.TOOL else message.name,
        ),
    }


def wire_call(call: ToolCall) -> JsonObject:
    function = {"name": wire_name(call.name), "arguments": json.dumps(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}
