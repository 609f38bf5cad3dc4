"""The settings of the scripted model: what it answers, and when."""

import re
from typing import Any

from pydantic import ConfigDict, Field, field_validator, model_validator

from harnessweaver import Message, Role, Usage
from harnessweaver.kit import Frozen, Json, JsonObject


class ScriptedCall(Frozen):
    name: str
    arguments: JsonObject = {}
    id: str | None = None


class Reply(Frozen):
    """One answer. A bare string is its text; `fail` is true or the error's message."""

    text: str | None = None
    output: Json = None
    tool_calls: tuple[ScriptedCall, ...] = ()
    usage: Usage | None = None
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    chunks: tuple[str, ...] | None = None
    finish_reason: str | None = None
    fail: str | bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_text(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value


class Rule(Frozen):
    """Answers when the last message meets every condition given, at most `times` times."""

    contains: str | None = None
    matches: str | None = None
    role: Role | None = None
    times: int | None = Field(default=None, ge=0)
    reply: Reply

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return pattern

    def fits(self, message: Message) -> bool:
        return (
            self.role in (None, message.role)
            and (self.contains is None or self.contains.casefold() in message.content.casefold())
            and (self.matches is None or re.search(self.matches, message.content) is not None)
        )


class Script(Frozen):
    # An overlay that switches to this provider leaves the previous one's settings behind.
    model_config = ConfigDict(extra="ignore")

    rules: tuple[Rule, ...] = ()
    replies: tuple[Reply, ...] = ()
    repeat_last: bool = True
