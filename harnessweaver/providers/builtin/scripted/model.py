"""A model that answers from a script, for tests and for working offline."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator

from harnessweaver import (
    Envelope,
    Message,
    ModelRequest,
    ModelResponse,
    StreamChunk,
    ToolCall,
    provider,
)
from harnessweaver.errors import ProviderError
from harnessweaver.kit import estimate_usage, to_json
from harnessweaver.providers.builtin.scripted.script import Reply, Script

# Only the latest requests are kept, because a server may run on this model for weeks.
_REQUESTS_KEPT = 2_000
_WORDS = re.compile(r"\S+\s*|\s+")


@provider(
    port="ModelProvider",
    name="scripted",
    config=Script,
    latency_class="fast",
    sample={"replies": [{"text": "This is a scripted answer."}]},
)
class ScriptedModel:
    """Tries the rules on the last message, then gives the replies in order."""

    def __init__(self, config: Script) -> None:
        self.requests: list[ModelRequest] = []
        self._script = config
        self._rule_uses: Counter[int] = Counter()
        self._replies_given = 0

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        return _respond(self._reply_to(request), request)

    async def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncIterator[StreamChunk | ModelResponse]:
        reply = self._reply_to(request)
        response = _respond(reply, request)
        deltas = reply.chunks or _WORDS.findall(response.text)
        for index, delta in enumerate(deltas):
            ending = response.finish_reason if index == len(deltas) - 1 else None
            yield StreamChunk(index=index, delta=delta, finish_reason=ending)
        yield response

    def _reply_to(self, request: ModelRequest) -> Reply:
        self.requests.append(request)
        del self.requests[:-_REQUESTS_KEPT]
        last = request.messages[-1] if request.messages else Message.user("")
        for number, rule in enumerate(self._script.rules):
            if self._rule_uses[number] != rule.times and rule.fits(last):
                self._rule_uses[number] += 1
                return rule.reply
        replies = self._script.replies
        if self._replies_given < len(replies):
            self._replies_given += 1
        elif not (replies and self._script.repeat_last):
            raise ProviderError(
                "The scripted model has no reply left, and no rule fits the last message. "
                "Add a reply or a rule, or set repeat_last."
            )
        return replies[self._replies_given - 1]


def _respond(reply: Reply, request: ModelRequest) -> ModelResponse:
    if reply.fail:
        raise ProviderError(
            reply.fail if isinstance(reply.fail, str) else "The scripted model failed on cue."
        )
    output = to_json(reply.output)
    text = reply.text or "".join(reply.chunks or ())
    if not text and output is not None:
        text = json.dumps(output)
    # Ids come from the place in the conversation, so they stay distinct after a restart.
    calls = tuple(
        ToolCall(
            id=call.id or f"call_{len(request.messages)}_{number}",
            name=call.name,
            arguments=to_json(call.arguments),
        )
        for number, call in enumerate(reply.tool_calls)
    )
    return ModelResponse(
        model=request.model or "scripted",
        text=text,
        tool_calls=calls,
        output=output,
        usage=reply.usage or estimate_usage(request, text, calls),
        cost_usd=reply.cost_usd,
        finish_reason=reply.finish_reason or ("tool_calls" if calls else "stop"),
    )
