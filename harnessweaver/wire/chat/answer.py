"""Read a Chat Completions answer, from OpenAI or from any server that imitates it."""

from collections.abc import Sequence

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.models import ModelRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.wire.answer import Answer
from harnessweaver.wire.chat.toolcalls import CallAssembler, read_call
from harnessweaver.wire.chat.turns import EXTENSION, RETURNED_FIELD
from harnessweaver.wire.errors import ServerError
from harnessweaver.wire.fields import given
from harnessweaver.wire.usage import Tokens, openai_tokens

_FACTS = ("id", "model", "created", "service_tier", "system_fingerprint")
_ANSWER_FIELDS = {*_FACTS, "choices", "object", "usage"}
_CHOICE_FIELDS = {"delta", "finish_reason", "index", "logprobs", "message", "usage"}
# A `function_call` is a call in an old form, which no control would see.
_MESSAGE_FIELDS = {"content", "function_call", "refusal", "role", "tool_calls"}
_STREAMED_TEXTS = ("text", "thinking", "summary")


class ChatAnswer(Answer):
    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._assembler = CallAssembler(self.calls)
        self._fields: JsonObject = {}
        self._hidden_parts: list[JsonObject] = []

    def take_whole(self, body: JsonObject) -> str:
        self._take_envelope(body)
        message = body["choices"][0]["message"]
        self.calls.extend(read_call(call) for call in message.get("tool_calls") or ())
        return self._take_message(message)

    def take_event(self, event: JsonObject) -> str:
        delta = self._take_envelope(event).get("delta") or {}
        for fragment in delta.get("tool_calls") or ():
            self._assembler.add(read_call(fragment))
        return self._take_message(delta)

    def _take_envelope(self, body: JsonObject) -> JsonObject:
        choice: JsonObject = (body.get("choices") or [{}])[0] or {}
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise ServerError(choice)
        self.facts |= {key: body[key] for key in _FACTS if body.get(key)}
        for holder in (body.get("x_groq") or {}, choice, body):
            self.usage |= given(**holder.get("usage") or {})
        self.stop_reason = choice.get("finish_reason") or self.stop_reason
        self.take_unknown("answer", body, _ANSWER_FIELDS)
        self.take_unknown("choice", choice, _CHOICE_FIELDS)
        for key, tokens in (choice.get("logprobs") or {}).items():
            if isinstance(tokens, list):
                self.unknown.setdefault("text", {}).setdefault(key, []).extend(tokens)
        return choice

    def _take_message(self, message: JsonObject) -> str:
        for key, value in message.items():
            if value is None or key in _MESSAGE_FIELDS:
                continue
            is_returned = RETURNED_FIELD.search(key)
            fields = self._fields if is_returned else self.unknown.setdefault("message", {})
            fields[key] = value if "signature" in key else _joined(fields.get(key), value)
        text = message.get("content") or ""
        if isinstance(text, list):
            self._hidden_parts += [part for part in text if part.get("type") == "thinking"]
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        refusal = message.get("refusal") or ""
        self.refused |= bool(refusal)
        return str(text + refusal)

    def tokens(self) -> Tokens:
        return openai_tokens(self.usage, "prompt_tokens", "completion_tokens")

    def extensions(self, calls: Sequence[ToolCall]) -> JsonObject:
        extras = {call.id: raw.extras for call, raw in zip(calls, self.calls, strict=True)}
        kept = given(fields=self._fields, parts=self._hidden_parts, calls=given(**extras))
        return {EXTENSION: kept} if kept else {}


def _joined(known: Json, more: Json) -> Json:
    """A streamed field, as it would have come in one piece."""
    if isinstance(known, str) and isinstance(more, str):
        return known + more
    if isinstance(known, dict) and isinstance(more, dict):
        return known | more
    if isinstance(known, list) and isinstance(more, list):
        for item in more:
            if known and _continues(item, known[-1]):
                texts = {key: known[-1].get(key) or "" for key in _STREAMED_TEXTS if item.get(key)}
                known[-1] |= given(**item) | {key: texts[key] + item[key] for key in texts}
            else:
                known.append(item)
        return known
    return more


def _continues(item: Json, last: Json) -> bool:
    return (
        isinstance(item, dict)
        and isinstance(last, dict)
        and all(item.get(key) == last.get(key) for key in ("type", "index"))
        and any(key in last for key in _STREAMED_TEXTS)
        and not last.get("signature")
    )
