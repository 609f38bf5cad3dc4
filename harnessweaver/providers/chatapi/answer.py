"""A model's answer as it arrives, whole or in events, until it becomes a ModelResponse."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn, cast

from harnessweaver import ModelRequest, ModelResponse, ToolCall, Usage
from harnessweaver.kit import Json, JsonObject, clean_text, estimate_usage, to_json, too_deep
from harnessweaver.providers.chatapi.failures import EndedEarly, ReportedError
from harnessweaver.providers.chatapi.toolnames import wire_name

if TYPE_CHECKING:
    import httpx2

EVENT_STREAM = "text/event-stream"
LENGTH = "length"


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

    def __init__(self, request: ModelRequest) -> None:
        self.request = request
        self.calls: list[PendingCall] = []
        # The server's own words: its id, model, usage and reason for stopping.
        self.facts: JsonObject = {}
        self.usage: JsonObject = {}
        self.stop_reason: str | None = None
        self.complete = False
        self._text: list[str] = []
        self._cost: float | None = None

    @abstractmethod
    def take_whole(self, body: JsonObject) -> str:
        """Take an answer that wasn't streamed, and return its visible text."""

    @abstractmethod
    def take_event(self, event: JsonObject) -> str:
        """Take one event of a stream, and return the visible text that it adds."""

    @abstractmethod
    def finish_reason(self) -> str | None:
        """`length` or `refusal`, or None for an answer that ended normally."""

    @abstractmethod
    def tokens(self) -> tuple[int, int, int, int]:
        """Input with the cached included, output, read from the cache, and written to it."""

    @abstractmethod
    def extensions(self, calls: Sequence[ToolCall]) -> JsonObject:
        """What must go back unchanged. It holds no visible text, which a guard may yet redact."""

    async def read(self, response: "httpx2.Response") -> AsyncGenerator[str]:
        """Yield the visible text as it comes."""
        with suppress(ValueError):
            self._cost = float(response.headers.get("x-litellm-response-cost", ""))
        unfinished = ""
        async with aclosing(self._pieces(response)) as pieces:
            async for piece in pieces:
                piece, unfinished = unfinished + piece, ""
                # Some servers cut an emoji between its two UTF-16 halves.
                if "\ud800" <= piece[-1:] <= "\udbff":
                    piece, unfinished = piece[:-1], piece[-1]
                if piece:
                    self._text.append(clean_text(piece))
                    yield self._text[-1]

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
                self.complete = True
            elif event.data.strip() and event.event != "ping":
                try:
                    data = json.loads(event.data)
                except ValueError:
                    raise EndedEarly from None
                if event.event == "error":
                    raise ReportedError(data)
                yield self.take_event(_without_error(data))
        if not (self.complete or self.stop_reason):
            raise EndedEarly

    def response(self) -> ModelResponse:
        text, calls = "".join(self._text), self._finished_calls()
        tokens_in, tokens_out, cache_read, cache_write = self.tokens()
        usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out)
        costs = (self._cost, self.usage.get("cost"))
        return ModelResponse(
            model=self.facts.get("model") or self.request.model,
            text=text,
            tool_calls=calls,
            output=None if self.request.output_schema is None else parse_json(text),
            usage=usage if usage.total_tokens else estimate_usage(self.request, text, calls),
            cost_usd=next((cost for cost in costs if _is_amount(cost)), None),
            finish_reason=self.finish_reason() or ("tool_calls" if calls else "stop"),
            extensions=self.extensions(calls),
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
        )

    def _finished_calls(self) -> tuple[ToolCall, ...]:
        names = {wire_name(tool.name): tool.name for tool in self.request.tools}
        finished: dict[str, ToolCall] = {}
        for number, call in enumerate(self.calls):
            if call.arguments.strip() in ("", "null"):
                ran_out = call is self.calls[-1] and self.finish_reason() == LENGTH
                arguments: Json = None if ran_out else {}
            else:
                arguments = parse_json(call.arguments)
            malformed = call.cut_off or not isinstance(arguments, dict)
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


def count(usage: Json, key: str) -> int:
    """A number of tokens that a server may have left out, or set to null."""
    value = usage.get(key) if isinstance(usage, dict) else None
    return int(cast(float, value)) if _is_amount(value) else 0


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _without_error(body: JsonObject) -> JsonObject:
    if body.get("error") or body.get("object") == "error":
        raise ReportedError(body)
    return body


def parse_json(text: str) -> Json:
    """None for anything but strict JSON. Nothing is repaired."""
    try:
        value = json.loads(text, parse_constant=_refuse, parse_float=_finite)
    except (ValueError, RecursionError):
        return None
    return None if too_deep(value) else to_json(value)


def _finite(number: str) -> float:
    return value if math.isfinite(value := float(number)) else _refuse(number)


def _refuse(_: str) -> NoReturn:
    raise ValueError("JSON has no such number")
