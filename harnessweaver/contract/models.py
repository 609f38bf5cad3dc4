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
# The `finish_reason` of an answer that a limit cut off.
LENGTH = "length"
# No real call comes near these, and sums of amounts below them fit a database's columns.
MAX_CALL_TOKENS = 10**9
MAX_CALL_USD = 10**6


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
    """With `allow_truncated`, an answer that a limit cut off is returned and the run goes on."""

    alias: str | None = None
    model: str | None = None
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    output_schema: JsonObject | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    stream: bool = False
    allow_truncated: bool = False
    metadata: JsonObject = Field(default_factory=dict)


class ModelResponse(Frozen):
    """`usage.input_tokens` includes the cached tokens that the `cache_` fields count."""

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
    # The part of `cache_write_tokens` that is kept for an hour, which costs more.
    cache_write_1h_tokens: int = 0
    # What else decides the price, in the server's words: `service_tier` and `speed`.
    price_context: dict[str, str] = Field(default_factory=dict)
    # True if the server reported no usage, so that `usage` is worked out from the text.
    usage_estimated: bool = False
    # The limit behind the finish reason `length`: `max_tokens`, `context_window` or another.
    truncated_by: str | None = None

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
