"""The app's provider, as the ModelProvider of one call that goes on in the client's own words."""

import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass

from dashboard.gateway.model_door.arrivals import Arrival
from harnessweaver import Envelope, ModelRequest, ModelResponse, StreamChunk
from harnessweaver.contract.base import Json
from harnessweaver.engine.controls.redaction import passed_by
from harnessweaver.engine.run.run import Run
from harnessweaver.providers.chatapi.exchange import last_of
from harnessweaver.providers.chatapi.model import ChatModel
from harnessweaver.support.jsonsafe import digest_of, replace_strings
from harnessweaver.wire import Answer, ClientRequest

# Our keys in a response's `extensions`: what its Answer kept, and a digest of its unguarded text.
KEPT, TEXT_DIGEST = "gateway", "gateway_text"

# What stands under such a key is no text, and is of no use once it is changed.
_OPAQUE = re.compile("signature|encrypted|^(data|id|type)$")


@dataclass
class Upstream:
    run: Run
    model: ChatModel
    asked: ClientRequest
    headers: Mapping[str, str]
    arrival: Arrival | None

    @property
    def name(self) -> str | None:
        return self.run.plan.spec.models.provider

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        return await last_of(self.stream(request, env))

    async def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        dialect = self.asked.dialect
        answer = dialect.read_answer(request)
        async with aclosing(self.model.forward(self.asked, request, answer, self.headers)) as sent:
            async for piece in sent:
                if isinstance(piece, ModelResponse):
                    whole = await self._screened(piece, answer)
                    ours = {KEPT: answer.kept(), TEXT_DIGEST: digest_of(whole.text)}
                    yield whole.model_copy(update={"extensions": whole.extensions | ours})
                    continue
                if request.stream and piece.index == 0 and self.arrival is not None:
                    unguarded = {"text": "", "output": None, "tool_calls": ()}
                    so_far = answer.response().model_copy(update=unguarded)
                    so_far = await self._screened(so_far, answer)
                    self.arrival.opening = dialect.write_answer(so_far, answer)
                yield piece

    async def _screened(self, response: ModelResponse, answer: Answer) -> ModelResponse:
        """Reasoning and unknown fields reach the client too, and may repeat what a guard removes.

        They are no answer, so they stop no run, and only the pattern guards read them.
        """
        beside = [response.extensions, answer.unknown]
        guards = [
            guard
            for guard in self.run.plan.guards
            if guard.stage in ("output", "stream") and guard.enforces and guard.deterministic
        ]
        changed = {}
        for text in set(_texts_in(beside)) if guards else ():
            if (left := await passed_by(text, guards, self.run.env)) != text:
                changed[text] = left
        extensions, answer.passed_on = replace_strings(beside, changed) if changed else beside
        return response.model_copy(update={"extensions": extensions}) if changed else response


def _texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not (isinstance(item, str) and _OPAQUE.search(key)):
                yield from _texts_in(item)
