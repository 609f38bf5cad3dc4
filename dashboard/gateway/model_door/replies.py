"""Writes one response in the client's dialect, whole or as a stream."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from dashboard.gateway.exchange import Exchange
from dashboard.gateway.model_door.answers import Answer
from dashboard.gateway.model_door.arrivals import Arrival
from dashboard.gateway.refusals import Refusal
from harnessweaver import ModelResponse, RunResult, Usage
from harnessweaver.contract.base import JsonObject
from harnessweaver.wire import server_sent

_KEEP_ALIVE = b": keep-alive\n\n"
_CHANGED = "The output guards changed text that the stream guards had already released."


class Reply:
    def __init__(self, exchange: Exchange, arrival: Arrival, headers: dict[str, str]) -> None:
        self._exchange, self._arrival, self._headers = exchange, arrival, headers
        self._asked, self._dialect = arrival.asked, arrival.asked.dialect
        self._writer = self._dialect.event_writer()
        self._sent: list[str] = []
        self._is_following = True
        self.run_id = ""

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """A block in which text is sent on as the guards release it."""
        sending = asyncio.create_task(self._follow()) if self._asked.request.stream else None
        try:
            yield
        finally:
            if sending is not None:
                # Cancelling it could stop a piece that counts as sent already.
                self._is_following = False
                self._arrival.has_pieces.set()
                await sending

    async def keep_alive(self, result: RunResult | None) -> None:
        if self._asked.request.stream:
            await self._write(_KEEP_ALIVE)

    async def finish(self, answer: Answer, usage: Usage, about: JsonObject) -> None:
        """`about` goes in a field of our own, beside the vendor's."""
        sent = "".join(self._sent)
        response = answer.response or self._our_own(sent, usage)
        if not response.text.startswith(sent):
            raise Refusal(403, "guard_blocked", _CHANGED)
        text = "\n\n".join(filter(None, (response.text, answer.notice)))
        whole = self._body(response.model_copy(update={"text": text}), answer.kept)
        if about:
            whole["harnessweaver"] = about
        if not self._asked.request.stream:
            await self._exchange.respond(200, whole, self._headers)
            return
        events = [] if self._sent else [*self._writer.opening(whole)]
        if rest := text.removeprefix(sent):
            events += self._writer.text(rest)
        events += self._writer.ending(whole, self._asked.body)
        await self._write(_encoded(events) + self._dialect.end_of_stream.encode(), is_last=True)

    async def break_off(self, error: JsonObject) -> None:
        await self._write(_encoded([self._writer.failure(error)]), is_last=True)

    async def _follow(self) -> None:
        arrival = self._arrival
        while await arrival.has_pieces.wait() and self._is_following:
            arrival.has_pieces.clear()
            text, arrival.pieces = "".join(arrival.pieces), []
            events: list[JsonObject] = []
            if not self._sent:
                opening = arrival.opening or self._body(self._our_own("", Usage()), {})
                events += self._writer.opening(opening)
            self._sent.append(text)
            await self._write(_encoded([*events, *self._writer.text(text)]))

    def _our_own(self, text: str, usage: Usage) -> ModelResponse:
        return ModelResponse(model=self._asked.request.model, text=text, usage=usage)

    def _body(self, response: ModelResponse, kept: JsonObject) -> JsonObject:
        answer = self._dialect.read_answer(self._asked.request)
        answer.take_kept(kept, self._asked.body)
        answer.facts.setdefault("id", self.run_id)
        named = response.model_copy(update={"model": response.model or ""})
        return self._dialect.write_answer(named, answer)

    async def _write(self, content: bytes, *, is_last: bool = False) -> None:
        await self._exchange.start_stream(self._headers)
        await self._exchange.write(content, is_last=is_last)


def _encoded(events: Iterable[JsonObject]) -> bytes:
    return "".join(map(server_sent, events)).encode()
