"""`anthropic.messages`: the Messages API."""

from collections.abc import Iterator, Sequence
from itertools import islice

from harnessweaver import Message, ModelRequest, Role, ToolSpec, provider
from harnessweaver.kit import Json, JsonObject
from harnessweaver.providers.anthropic.answer import MessagesAnswer
from harnessweaver.providers.anthropic.vendor import ANTHROPIC, EXTENSION, MESSAGES_PATH
from harnessweaver.providers.chatapi.model import ChatConfig, ChatModel, given
from harnessweaver.providers.chatapi.toolnames import wire_name

# The API has no default of its own.
_MAX_TOKENS = 4096
# It also refuses a turn without content.
_NOTHING_SAID = {"type": "text", "text": "(empty)"}


class AnthropicConfig(ChatConfig):
    effort: str | None = None
    thinking: JsonObject | None = None


@provider(port="ModelProvider", name="messages", config=AnthropicConfig, latency_class="slow")
class AnthropicMessages(ChatModel):
    vendor = ANTHROPIC
    path = MESSAGES_PATH
    answer_type = MessagesAnswer

    def __init__(self, config: AnthropicConfig) -> None:
        super().__init__(config)
        self._config = config

    def body(self, request: ModelRequest) -> JsonObject:
        return given(
            model=request.model,
            max_tokens=request.max_tokens or _MAX_TOKENS,
            **wire_conversation(request.messages),
            tools=[wire_tool(tool) for tool in request.tools],
            # Anthropic has dropped the parameter. Compatible servers still honour it.
            temperature=None if self._endpoint.is_vendors_own else request.temperature,
            thinking=self._config.thinking,
            output_config=given(effort=self._config.effort),
            stream=request.stream or None,
        )

    def with_schema(self, body: JsonObject, schema: JsonObject) -> JsonObject | None:
        if _has_free_keys(schema):
            return None
        try:
            strict = self.vendor.sdk().transform_schema(schema)
        except (ValueError, TypeError):
            return None
        output_format = {"format": {"type": "json_schema", "schema": strict}}
        return {**body, "output_config": body.get("output_config", {}) | output_format}


def _has_free_keys(schema: Json) -> bool:
    """The API closes every object, so a free-form mapping could only ever come back empty."""
    if isinstance(schema, list):
        return any(map(_has_free_keys, schema))
    if not isinstance(schema, dict):
        return False
    if schema.get("type") == "object" and not schema.get("properties"):
        return True
    return any(map(_has_free_keys, schema.values()))


def wire_tool(tool: ToolSpec) -> JsonObject:
    return given(
        name=wire_name(tool.name),
        description=tool.description,
        input_schema={"type": "object", **tool.input_schema},
    )


def wire_conversation(messages: Sequence[Message]) -> JsonObject:
    """`system` and `messages`. Neighbours of one role share a turn, as the API demands."""
    system: list[JsonObject] = []
    turns: list[JsonObject] = []
    for message in messages:
        role = "assistant" if message.role == Role.ASSISTANT else "user"
        if message.role == Role.SYSTEM:
            system += wire_blocks(message)
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += wire_blocks(message)
        else:
            turns.append({"role": role, "content": wire_blocks(message)})
    turns = turns or [{"role": "user", "content": []}]
    for turn in turns:
        turn["content"] = _plain(turn["content"] or [_NOTHING_SAID])
    return given(system=_plain(system), messages=turns)


def _plain(blocks: list[JsonObject]) -> Json:
    lone_text = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if lone_text else blocks


def wire_blocks(message: Message) -> list[JsonObject]:
    kept = message.extensions.get(EXTENSION, {})
    blocks: list[JsonObject] = []
    if message.role == Role.TOOL:
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
        blocks.append(result | given(content=message.content))
    else:
        texts = iter([{"type": "text", "text": message.content}] if message.content.strip() else [])
        calls = (
            {
                "type": "tool_use",
                "id": call.id,
                "name": wire_name(call.name),
                "input": call.arguments,
            }
            for call in message.tool_calls
        )
        visible: dict[str, Iterator[JsonObject]] = {"text": texts, "tool_use": calls}
        for place in kept.get("layout", ()):
            blocks += islice(visible[place["type"]], 1) if place["type"] in visible else [place]
        blocks += [*texts, *calls]
    if blocks:
        blocks[-1] = blocks[-1] | kept.get("fields", {})
    return blocks
