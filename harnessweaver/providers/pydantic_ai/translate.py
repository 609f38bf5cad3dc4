"""Between Pydantic AI's messages and ours."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as ai
from pydantic_ai.usage import RequestUsage

from harnessweaver import Message, ModelResponse, Role, ToolCall, Usage
from harnessweaver.errors import Ungoverned
from harnessweaver.kit import REFUSAL

# In our extensions: the agent's own response, with its text and arguments taken out.
_SKELETON = "pydantic_ai"
# In the metadata of a response: the extensions of the harness's model.
_EXTENSIONS = "harnessweaver"
# An agent's bookkeeping, which no model reads.
_SILENT_PARTS = frozenset(
    {
        *("capability-load-delta", "instruction-baseline", "model-settings-delta"),
        "tool-availability-delta",
    }
)
_OUR_ENDINGS: dict[str | None, str] = {"content_filter": REFUSAL, "length": "length"}


def read_messages(messages: Sequence[ai.ModelMessage]) -> Iterator[Message]:
    for message in messages:
        if isinstance(message, ai.ModelResponse):
            yield read_response(message).as_message()
        else:
            yield from (_read_part(p) for p in message.parts if p.part_kind not in _SILENT_PARTS)


def _read_part(part: Any) -> Message:
    if isinstance(part, ai.SystemPromptPart):
        return Message.system(part.content)
    if isinstance(part, ai.UserPromptPart):
        return Message.user(prompt_text(part.content))
    if isinstance(part, ai.ToolReturnPart) and not part.files:
        return Message.tool(part.tool_call_id, part.model_response_str())
    if part.part_kind in ("retry-feedback", "retry-prompt"):
        if getattr(part, "tool_name", None):
            return Message.tool(part.tool_call_id, part.model_response())
        return Message.user(part.model_response())
    raise Ungoverned(f"a message part of kind {part.part_kind}", "Guards read only text.")


def prompt_text(content: str | Sequence[Any]) -> str:
    items = [content] if isinstance(content, str) else content
    texts = [item.content if isinstance(item, ai.TextContent) else item for item in items]
    for item in texts:
        if not isinstance(item, str | ai.CachePoint):
            raise Ungoverned(f"content of type {type(item).__name__}", "Guards read only text.")
    return "\n".join(text for text in texts if isinstance(text, str))


def write_messages(messages: Sequence[Message]) -> list[ai.ModelMessage]:
    written: list[ai.ModelMessage] = []
    tools = {call.id: call.name for message in messages for call in message.tool_calls}
    for message in messages:
        part: ai.ModelRequestPart
        if message.role == Role.ASSISTANT:
            said = message.model_dump(include={"tool_calls", "extensions"})
            written.append(write_response(ModelResponse(text=message.content, **said)))
            continue
        if message.role == Role.TOOL:
            call_id = message.tool_call_id or ""
            part = ai.ToolReturnPart(tools.get(call_id, ""), message.content, call_id)
        else:
            kind = ai.SystemPromptPart if message.role == Role.SYSTEM else ai.UserPromptPart
            part = kind(message.content)
        earlier = written.pop().parts if written and written[-1].kind == "request" else ()
        written.append(ai.ModelRequest([*earlier, part]))
    return written


def read_response(response: ai.ModelResponse) -> ModelResponse:
    extensions = (response.metadata or {}).get(_EXTENSIONS)
    if extensions is None:
        skeleton = replace(response, parts=[_emptied(part) for part in response.parts])
        dumped = ai.ModelMessagesTypeAdapter.dump_python([skeleton], mode="json")
        extensions = {_SKELETON: dumped[0]}
    usage, calls = response.usage, tuple(map(_read_call, response.tool_calls))
    return ModelResponse(
        model=response.model_name,
        text="".join(part.content for part in response.parts if isinstance(part, ai.TextPart)),
        tool_calls=calls,
        usage=Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens),
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        finish_reason=_OUR_ENDINGS.get(response.finish_reason, "tool_calls" if calls else "stop"),
        extensions=extensions,
    )


def _emptied(part: ai.ModelResponsePart) -> ai.ModelResponsePart:
    if isinstance(part, ai.TextPart):
        return replace(part, content="")
    if isinstance(part, ai.ToolCallPart):
        return replace(part, args=None)
    if isinstance(part, ai.ThinkingPart):
        return part
    raise Ungoverned(f"a response part of kind {part.part_kind}", "Guards read only text.")


def _read_call(part: ai.ToolCallPart) -> ToolCall:
    try:
        arguments = json.loads(part.args_as_json_str())
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        return ToolCall(id=part.tool_call_id, name=part.tool_name, malformed=True)
    return ToolCall(id=part.tool_call_id, name=part.tool_name, arguments=arguments)


def write_response(response: ModelResponse) -> ai.ModelResponse:
    """Text and calls come from the governed response alone."""
    if _SKELETON in response.extensions:
        (skeleton,) = ai.ModelMessagesTypeAdapter.validate_python([response.extensions[_SKELETON]])
        assert isinstance(skeleton, ai.ModelResponse)
    else:
        skeleton = ai.ModelResponse(
            parts=[],
            model_name=response.model,
            usage=RequestUsage(**response.usage.model_dump()),
            finish_reason="length" if response.finish_reason == "length" else None,
            metadata={_EXTENSIONS: response.extensions},
        )
    text = response.as_message().content
    calls = {
        call.id: ai.ToolCallPart(call.name, "{" if call.malformed else call.arguments, call.id)
        for call in response.tool_calls
    }
    parts: list[ai.ModelResponsePart] = []
    for part in skeleton.parts:
        if isinstance(part, ai.ThinkingPart):
            parts.append(part)
        elif isinstance(part, ai.TextPart) and text:
            parts.append(replace(part, content=text))
            text = ""
        elif isinstance(part, ai.ToolCallPart) and (call := calls.pop(part.tool_call_id, None)):
            parts.append(replace(cast(Any, part), tool_name=call.tool_name, args=call.args))
    return replace(
        skeleton, parts=[*parts, *([ai.TextPart(text)] if text else []), *calls.values()]
    )
