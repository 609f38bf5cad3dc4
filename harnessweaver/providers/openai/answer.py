"""Read a Chat Completions answer, from OpenAI or from any server that imitates it."""

import re
from collections.abc import Sequence

from harnessweaver import ModelRequest, ToolCall
from harnessweaver.kit import REFUSAL, Json, JsonObject
from harnessweaver.providers.chatapi.answer import LENGTH, Answer, count
from harnessweaver.providers.chatapi.failures import ReportedError
from harnessweaver.providers.chatapi.model import given
from harnessweaver.providers.openai.toolcalls import CallAssembler, read_call
from harnessweaver.providers.openai.vendor import EXTENSION

# The names that servers give to the fields of a message that they want back on the next turn.
RETURNED_FIELD = re.compile("reasoning|thinking|thought|signature|encrypted|^extra_content$")

_FACTS = ("id", "model", "created", "service_tier", "system_fingerprint")
_ENDINGS = {LENGTH: LENGTH, "model_length": LENGTH, "content_filter": REFUSAL, REFUSAL: REFUSAL}
_STREAMED_TEXTS = ("text", "thinking", "summary")


class ChatAnswer(Answer):
    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._assembler = CallAssembler(self.calls)
        self._fields: JsonObject = {}
        self._hidden_parts: list[JsonObject] = []
        self._refused = False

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
            raise ReportedError(choice)
        self.facts |= {key: body[key] for key in _FACTS if body.get(key)}
        for holder in (body.get("x_groq") or {}, choice, body):
            self.usage |= given(**holder.get("usage") or {})
        self.stop_reason = choice.get("finish_reason") or self.stop_reason
        return choice

    def _take_message(self, message: JsonObject) -> str:
        for key, value in message.items():
            if value is not None and RETURNED_FIELD.search(key):
                known = self._fields.get(key)
                self._fields[key] = value if "signature" in key else _joined(known, value)
        text = message.get("content") or ""
        if isinstance(text, list):
            self._hidden_parts += [part for part in text if part.get("type") == "thinking"]
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        refusal = message.get("refusal") or ""
        self._refused |= bool(refusal)
        return str(text + refusal)

    def finish_reason(self) -> str | None:
        return REFUSAL if self._refused else _ENDINGS.get(self.stop_reason or "")

    def tokens(self) -> tuple[int, int, int, int]:
        cached = self.usage.get("prompt_tokens_details")
        return (
            count(self.usage, "prompt_tokens"),
            count(self.usage, "completion_tokens"),
            count(cached, "cached_tokens"),
            count(cached, "cache_write_tokens"),
        )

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
