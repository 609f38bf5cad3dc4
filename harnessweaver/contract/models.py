"""What goes to a model and what comes back."""

import json
from collections.abc import Iterable
from typing import Self

from pydantic import Field

from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.enums import Role
from harnessweaver.contract.tools import ToolCall, ToolSpec

# The `finish_reason` with which a provider reports that the model declined to answer.
REFUSAL = "refusal"


class Message(Frozen):
    role: Role
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None
    extensions: JsonObject = Field(default_factory=dict)

    @classmethod
    def system(cls, content: str) -> Self:
        return cls(role=Role.SYSTEM, content=content)

    @classmethod
    def user(cls, content: str) -> Self:
        return cls(role=Role.USER, content=content)

    @classmethod
    def assistant(cls, content: str = "", tool_calls: Iterable[ToolCall] = ()) -> Self:
        return cls(role=Role.ASSISTANT, content=content, tool_calls=tuple(tool_calls))

    @classmethod
    def tool(cls, tool_call_id: str, content: str) -> Self:
        return cls(role=Role.TOOL, content=content, tool_call_id=tool_call_id)


class Usage(Frozen):
    input_tokens: int = Field(default=0, ge=0)
    output_tokens: int = Field(default=0, ge=0)

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )


class ModelRequest(Frozen):
    alias: str | None = None
    model: str | None = None
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    output_schema: JsonObject | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    stream: bool = False
    metadata: JsonObject = Field(default_factory=dict)


class ModelResponse(Frozen):
    """`usage.input_tokens` includes the cached tokens that the two `cache_` fields count."""

    model: str | None = None
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    output: Json = None
    usage: Usage = Field(default_factory=Usage)
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    finish_reason: str | None = None
    extensions: JsonObject = Field(default_factory=dict)
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def as_message(self) -> Message:
        """This answer as the assistant's turn of the conversation."""
        content = self.text or ("" if self.output is None else json.dumps(self.output))
        return Message(
            role=Role.ASSISTANT,
            content=content,
            tool_calls=self.tool_calls,
            extensions=self.extensions,
        )

    def repair_turn(self, why: str) -> tuple[Message, Message]:
        """This answer, and the user's request for a better one."""
        answer = self.as_message().model_copy(update={"tool_calls": ()})
        return answer, Message.user(f"Your answer was not accepted: {why}\nPlease answer again.")


class StreamChunk(Frozen):
    index: int
    delta: str = ""
    finish_reason: str | None = None
