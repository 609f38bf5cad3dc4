"""Read a Responses answer."""

from collections.abc import Sequence

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.models import ModelRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.wire.answer import Answer, PendingCall
from harnessweaver.wire.errors import EndedEarly, ServerError
from harnessweaver.wire.fields import arguments_text, given, picked
from harnessweaver.wire.responses.turns import CALL, MESSAGE, REASONING, kind_of, layout_of, text_in
from harnessweaver.wire.usage import Tokens, openai_tokens

_FACTS = {
    *("created_at", "id", "instructions", "max_output_tokens", "metadata", "model", "reasoning"),
    *("parallel_tool_calls", "service_tier", "store", "temperature", "text", "tool_choice"),
    *("tools", "top_p", "truncation"),
}
# `output_text` is the text once more, as some proxies add it.
_ANSWER_FIELDS = {
    *_FACTS,
    *("error", "incomplete_details", "object", "output", "output_text", "status", "usage"),
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesAnswer(Answer):
    echoes = ("instructions", "tools")

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        # By `output_index`. Where a server sends none, items are numbered as they begin.
        self._items: dict[int, JsonObject] = {}
        self._streamed: list[str] = []
        self._incomplete = False

    def take_whole(self, body: JsonObject) -> str:
        if "output" not in body:
            raise ValueError("not a response")
        return self._take_ending(body, body.get("status") or "completed")

    def take_event(self, event: JsonObject) -> str:
        match event.get("type"):
            case "response.created" | "response.in_progress":
                self.facts |= picked(_FACTS, event["response"])
                self.take_unknown("answer", event["response"], _ANSWER_FIELDS)
            case "response.output_item.added" if event.get("item"):
                self._items[event.get("output_index", len(self._items))] = event["item"]
            case "response.output_item.done" if event.get("item"):
                self._items[self._index_of(event, event["item"])] = event["item"]
            case "response.function_call_arguments.delta":
                call = self._item_of(event)
                call["arguments"] = arguments_text(call.get("arguments")) + event["delta"]
            case "response.function_call_arguments.done":
                self._item_of(event)["arguments"] = event["arguments"]
            case "response.output_text.delta" | "response.refusal.delta" as kind:
                self.refused |= kind == "response.refusal.delta"
                if not self._is_an_aside(self._item_of(event)):
                    self._streamed.append(event["delta"])
                    return str(event["delta"])
            case kind if kind in _LAST_EVENTS:
                status = event["response"].get("status") or kind.removeprefix("response.")
                return self._take_ending(event["response"], status)
        return ""

    def take_done(self) -> None:
        """Only the last event says whether the answer is whole, so `[DONE]` doesn't end it."""

    def _item_of(self, event: JsonObject) -> JsonObject:
        return self._items.get(self._index_of(event, {"id": event.get("item_id")}), {})

    def _index_of(self, event: JsonObject, item: JsonObject) -> int:
        if isinstance(index := event.get("output_index"), int):
            return index
        ids = {item.get("id"), item.get("call_id")} - {None}
        for index, known in self._items.items():
            if ids & {known.get("id"), known.get("call_id")}:
                return index
        return len(self._items)

    def _take_ending(self, response: JsonObject, status: str) -> str:
        """Returns whatever text the stream's deltas haven't brought already."""
        if status in ("queued", "in_progress"):
            raise EndedEarly
        self.facts |= picked(_FACTS, response)
        self.usage = response.get("usage") or {}
        if status not in ("completed", "incomplete"):
            raise ServerError(response)
        self._incomplete = status == "incomplete"
        self.stop_reason = (response.get("incomplete_details") or {}).get("reason") or status
        self._items = dict(enumerate(response.get("output") or ())) or self._items
        items = self._kept_items()
        self.calls[:] = [self._read_call(item) for item in items if kind_of(item) == CALL]
        messages = [item for item in items if kind_of(item) == MESSAGE]
        self.refused |= any(map(_holds_a_refusal, messages))
        self._take_the_unknown(response, messages)
        text, streamed = "".join(map(text_in, messages)), "".join(self._streamed)
        return text.removeprefix(streamed) if text.startswith(streamed) else ""

    def _take_the_unknown(self, response: JsonObject, messages: list[JsonObject]) -> None:
        self.take_unknown("answer", response, _ANSWER_FIELDS)
        # An item with a `call_id` asks the client to act, which only a governed call may do.
        self.unknown["items"] = [
            item
            for item in self._items.values()
            if kind_of(item) not in (REASONING, MESSAGE, CALL) and "call_id" not in item
        ]
        for message in messages[-1:]:
            known = ("content", "id", "phase", "role", "status", "type")
            self.take_unknown("message", message, known)
            if isinstance(parts := message.get("content"), list) and len(parts) == 1:
                self.take_unknown("text", given(**parts[0]), ("refusal", "text", "type"))

    def _kept_items(self) -> list[JsonObject]:
        return [
            item
            for _, item in sorted(self._items.items())
            if kind_of(item) in (REASONING, MESSAGE, CALL) and not self._is_an_aside(item)
        ]

    def _is_an_aside(self, item: JsonObject) -> bool:
        """A model's running commentary is no part of a typed output."""
        return item.get("phase") == "commentary" and self.request.output_schema is not None

    def _read_call(self, item: JsonObject) -> PendingCall:
        return PendingCall(
            id=str(item.get("call_id") or item.get("id") or ""),
            name=item["name"],
            arguments=arguments_text(item.get("arguments")),
            # No call of an incomplete response is run, since the model hadn't finished its turn.
            cut_off=self._incomplete or item.get("status") == "incomplete",
        )

    def truncated_by(self) -> str | None:
        if not self._incomplete or self.stop_reason == "content_filter":
            return None
        return super().truncated_by() or self.stop_reason

    def tokens(self) -> Tokens:
        return openai_tokens(self.usage, "input_tokens", "output_tokens")

    def extensions(self, calls: Sequence[ToolCall]) -> JsonObject:
        return layout_of(self._kept_items())


def _holds_a_refusal(message: JsonObject) -> bool:
    parts = message.get("content")
    return isinstance(parts, list) and any(part.get("type") == "refusal" for part in parts)
