"""A model's answer as it arrives, whole or in events, until it becomes a ModelResponse."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.models import (
    LENGTH,
    MAX_CALL_USD,
    REFUSAL,
    ModelRequest,
    ModelResponse,
    Usage,
)
from harnessweaver.contract.tools import ToolCall
from harnessweaver.support.jsonsafe import clean_text
from harnessweaver.wire.errors import EndedEarly, ServerError
from harnessweaver.wire.fields import given, object_in, others, parse_json, picked
from harnessweaver.wire.thinking import ThinkingFilter
from harnessweaver.wire.toolnames import wire_name
from harnessweaver.wire.usage import Tokens, estimate_usage

if TYPE_CHECKING:
    import httpx2

EVENT_STREAM = "text/event-stream"

# Proxies pass one vendor's codes on in another's dialect, so these tables serve all dialects.
# Each reason for stopping that means "cut off", with the limit that it stands for.
_LIMITS = {
    "length": "max_tokens",
    "max_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "model_length": "context_window",
    "model_context_window_exceeded": "context_window",
}
_REFUSALS = {
    *("refusal", "content_filter", "content_policy_violation"),
    *("bio_policy", "cyber_policy", "misalignment_policy_violation"),
}
# The server checked the model's tool call against the tool's schema, and turned it down.
_REJECTED_CALLS = {"schema_enforcement_failed", "tool_use_failed"}


@dataclass
class PendingCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    index: int | None = None
    cut_off: bool = False
    extras: JsonObject = field(default_factory=dict)


class Answer(ABC):
    """A subclass knows one API's format, and fills in these attributes."""

    # The facts that only repeat the request, and that are too large to keep.
    echoes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, request: ModelRequest) -> None:
        self.request = request
        self.calls: list[PendingCall] = []
        # The server's own words: its id, model, usage and reason for stopping.
        self.facts: JsonObject = {}
        self.usage: JsonObject = {}
        self.stop_reason: str | None = None
        # The fields that we don't know, by where they stood: `answer`, `choice`, `message` or
        # `text`. Under `items` are the calls and results of tools that the vendor ran.
        self.unknown: JsonObject = {}
        # Those of them that `write_answer` passes on. Whoever sets this has had them guarded.
        self.passed_on: JsonObject = {}
        self.refused = False
        self.complete = False
        self._text: list[str] = []
        self._cost: float | None = None

    @abstractmethod
    def take_whole(self, body: JsonObject) -> str:
        """Take an answer that wasn't streamed, and return its text."""

    @abstractmethod
    def take_event(self, event: JsonObject) -> str:
        """Take one event of a stream, and return the text that it adds."""

    @abstractmethod
    def tokens(self) -> Tokens: ...

    @abstractmethod
    def extensions(self, calls: Sequence[ToolCall]) -> JsonObject:
        """What must go back unchanged. It holds no visible text, which a guard may yet redact."""

    def kept(self) -> JsonObject:
        """All that `write_answer` takes from this, so that another process can write the answer."""
        facts = others(self.echoes, self.facts)
        return given(
            facts=facts, usage=self.usage, stop_reason=self.stop_reason, passed_on=self.passed_on
        )

    def take_kept(self, kept: JsonObject, asked: JsonObject) -> None:
        self.facts = given(**picked(self.echoes, asked)) | kept.get("facts", {})
        self.usage, self.passed_on = kept.get("usage", {}), kept.get("passed_on", {})
        self.stop_reason = kept.get("stop_reason")

    def take_unknown(self, place: str, fields: JsonObject, known: Collection[str]) -> None:
        if more := others(known, fields):
            self.unknown[place] = self.unknown.get(place, {}) | more

    def take_done(self) -> None:
        """Take the line `[DONE]`, with which some servers end a stream."""
        self.complete = True

    def take_error(self, error: ServerError) -> bool:
        """True if the error is really an answer: a refusal, or a tool call that was turned down."""
        for code in error.codes:
            if code in _REFUSALS:
                self.stop_reason = code
                return True
            if code in _REJECTED_CALLS and self.request.tools:
                self.stop_reason = code
                self._add_rejected_call(str(error.fields.get("failed_generation") or ""))
                return True
        return False

    def truncated_by(self) -> str | None:
        return _LIMITS.get(self.stop_reason or "")

    async def read(self, response: "httpx2.Response") -> AsyncGenerator[str]:
        """Yield the visible text as it comes. Raises ServerError and EndedEarly."""
        with suppress(ValueError):
            self._cost = float(response.headers.get("x-litellm-response-cost", ""))
        schema = self.request.output_schema
        thinking = ThinkingFilter(expects_json=bool(schema and schema.get("type") != "string"))
        unfinished = ""
        async with aclosing(self._pieces(response)) as pieces:
            async for piece in pieces:
                piece, unfinished = unfinished + piece, ""
                # Some servers cut an emoji between its two UTF-16 halves.
                if "\ud800" <= piece[-1:] <= "\udbff":
                    piece, unfinished = piece[:-1], piece[-1]
                if visible := thinking.feed(clean_text(piece)):
                    self._text.append(visible)
                    yield visible
        if self.stop_reason in _REJECTED_CALLS and self.request.tools and not schema:
            self._add_rejected_call("")
        if visible := thinking.finish():
            self._text.append(visible)
            yield visible

    async def _pieces(self, response: "httpx2.Response") -> AsyncGenerator[str]:
        import httpx2

        if EVENT_STREAM not in response.headers.get("content-type", "").lower():
            body = await response.aread()
            if not body.lstrip().startswith((b"data:", b"event:", b":")):
                if not body.strip():
                    raise EndedEarly
                yield self.take_whole(_without_error(json.loads(body)))
                return
            response.headers["content-type"] = EVENT_STREAM
        # LiteLLM sends a stream's headers before it knows the cost, and writes 0 there.
        self._cost = self._cost or None
        async for event in httpx2.EventSource(response):
            if event.data.strip() == "[DONE]":
                self.take_done()
            elif event.data.strip() and event.event != "ping":
                try:
                    data = json.loads(event.data)
                except ValueError:
                    raise EndedEarly from None
                if event.event == "error" or data.get("type") == "error":
                    raise ServerError(data)
                yield self.take_event(_without_error(data))
        if not (self.complete or self.stop_reason):
            raise EndedEarly

    def response(self) -> ModelResponse:
        text, calls, tokens = "".join(self._text), self._finished_calls(), self.tokens()
        usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output)
        costs = (self._cost, self.usage.get("cost"))
        terms = {
            key: self.usage.get(key) or self.facts.get(key) for key in ("service_tier", "speed")
        }
        return ModelResponse(
            model=self.facts.get("model") or self.request.model,
            text=text,
            tool_calls=calls,
            output=None if self.request.output_schema is None else parse_json(text),
            usage=usage if usage.total_tokens else estimate_usage(self.request, text, calls),
            usage_estimated=not usage.total_tokens,
            cost_usd=next((cost for cost in costs if _is_a_cost(cost)), None),
            finish_reason=self._finish_reason(),
            truncated_by=self.truncated_by(),
            extensions=self.extensions(calls),
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            cache_write_1h_tokens=tokens.cache_write_1h,
            price_context={key: term for key, term in terms.items() if isinstance(term, str)},
        )

    def _finish_reason(self) -> str:
        if self.refused or self.stop_reason in _REFUSALS:
            return REFUSAL
        if self.truncated_by():
            return LENGTH
        return "tool_calls" if self.calls else "stop"

    def _add_rejected_call(self, attempt: str) -> None:
        """The model can be told only in answer to a call, so one is made if the server sent none.

        `attempt` is what the model wrote. If it names no tool, the first one offered stands in.
        """
        if self.calls:
            return
        offered = [wire_name(tool.name) for tool in self.request.tools]
        mentioned = (word for word in re.findall(r"[\w-]+", attempt) if word in offered)
        name = object_in(attempt).get("name") or next(mentioned, offered[0])
        self.calls.append(PendingCall(name=str(name)))

    def _finished_calls(self) -> tuple[ToolCall, ...]:
        names = {wire_name(tool.name): tool.name for tool in self.request.tools}
        rejected = self.stop_reason in _REJECTED_CALLS
        finished: dict[str, ToolCall] = {}
        for number, call in enumerate(self.calls):
            if call.arguments.strip() in ("", "null"):
                ran_out = call is self.calls[-1] and self.truncated_by()
                arguments: Json = None if ran_out else {}
            else:
                arguments = parse_json(call.arguments)
            malformed = rejected or call.cut_off or not isinstance(arguments, dict)
            call_id = call.id
            while not call_id or call_id in finished:
                call_id = f"{call_id or 'call'}_{len(self.request.messages)}_{number}"
            finished[call_id] = ToolCall(
                id=call_id,
                name=names.get(call.name, call.name),
                arguments={} if malformed else arguments,
                malformed=malformed,
            )
        return tuple(finished.values())


def _is_a_cost(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= MAX_CALL_USD


def _without_error(body: JsonObject) -> JsonObject:
    if body.get("error") or body.get("object") == "error":
        raise ServerError(body)
    return body
