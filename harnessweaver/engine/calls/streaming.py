"""Lets a streamed answer reach its readers, but only the part that the guards have passed."""

import asyncio
from contextlib import suppress

from harnessweaver.contract.enums import GuardAction, HookPoint
from harnessweaver.contract.errors import HarnessError
from harnessweaver.contract.hooks import StreamChunkEvent
from harnessweaver.contract.models import ModelRequest, StreamChunk
from harnessweaver.engine.controls import bus
from harnessweaver.engine.controls.guarding import Guard
from harnessweaver.engine.controls.pieces import Piece
from harnessweaver.engine.run.run import Run
from harnessweaver.support.jsonsafe import clean_text
from harnessweaver.support.timeouts import within

# Chunks that arrive within this long of each other share a commit.
_PUBLISH_SECONDS = 0.04
# Up to this many held characters, a guard is asked at every chunk what it can let go.
_SHORT_HOLD = 256


class _Held:
    """What a guard holds back.

    Asking the guard means reading all of it again. So a long hold must grow by a quarter before
    the next look, which keeps the work linear in the length of the stream.
    """

    def __init__(self) -> None:
        self.keep("")

    def keep(self, text: str) -> None:
        self._parts, self._length = [text], len(text)
        self._next_look = len(text) * 5 // 4 if len(text) > _SHORT_HOLD else 0

    def add(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    @property
    def is_worth_a_look(self) -> bool:
        return self._length >= self._next_look

    def text(self) -> str:
        return "".join(self._parts)


class StreamGate:
    def __init__(self, run: Run, request: ModelRequest, received: list[str]) -> None:
        """Each piece is added to `received` as it arrives, before any guard has seen it."""
        self._run = run
        self._request = request
        guards = [guard for guard in run.plan.guards if guard.stage == "stream"]
        self._guards = [guard for guard in guards if guard.enforces]
        # These delay nothing: they are shown the whole answer at the end.
        self._shadows = [guard.link() for guard in guards if not guard.enforces]
        self._held = [_Held() for _ in self._guards]
        self._half_a_pair = ""
        self._received = received
        self._publisher: asyncio.Task[None] | None = None
        self._pieces = 0
        self._passed: list[str] = []

    @property
    def text(self) -> str:
        """All that has passed the guards so far."""
        if len(self._passed) > 1:
            self._passed = ["".join(self._passed)]
        return "".join(self._passed)

    @property
    def has_received(self) -> bool:
        return any(self._received)

    @property
    def has_published(self) -> bool:
        return bool(self._passed) and not self._run.plan.buffers_streams

    async def feed(self, delta: str) -> None:
        self._received.append(delta)
        delta, self._half_a_pair = self._half_a_pair + delta, ""
        if "\ud800" <= delta[-1:] <= "\udbff":
            delta, self._half_a_pair = delta[:-1], delta[-1]
        await self._pass(clean_text(delta), is_last=False)

    async def finish(self, whole: str) -> str:
        """Release what is held back, and return the whole answer as the guards left it."""
        received = clean_text("".join(self._received))
        unsent = whole.removeprefix(received) if whole.startswith(received) else ""
        await self._pass(clean_text(self._half_a_pair + unsent), is_last=True)
        await self._through(self._shadows, received + unsent)
        self._run.state.output.is_buffered = self._run.plan.buffers_streams
        return self.text

    def close(self) -> None:
        if self._publisher is not None:
            self._publisher.cancel()

    async def _pass(self, text: str, *, is_last: bool) -> None:
        if text and not self._pieces:
            self._run.timeline.hook(HookPoint.STREAM_CHUNK)
        self._pieces += bool(text)
        for guard, held in zip(self._guards, self._held, strict=True):
            held.add(text)
            if not is_last and not (text and held.is_worth_a_look):
                return
            waiting = held.text()
            cut = len(waiting) if is_last else await self._safe_length(guard, waiting)
            held.keep(waiting[cut:])
            text = await self._through([guard.link()], waiting[:cut])
        if middleware := self._run.plan.middleware[HookPoint.STREAM_CHUNK]:
            text = await self._through(middleware, text, before=self.text)
        if text:
            self._passed.append(text)
        if text and not self._run.plan.buffers_streams:
            output = self._run.state.output
            output.publish(text)
            if output.reader is not None:
                output.reader(text)
            self._publisher = self._publisher or asyncio.create_task(self._keep_publishing())

    async def _through(self, links: list[bus.Link], text: str, *, before: str = "") -> str:
        if not links or not text:
            return text
        chunk = StreamChunk(index=self._pieces - 1, delta=text)
        event = StreamChunkEvent(request=self._request, chunk=chunk, text_so_far=before + text)
        fired = await bus.fire(self._run.state, HookPoint.STREAM_CHUNK, event, links)
        self._run.controls.halt_on(fired)
        return clean_text(fired.event.chunk.delta)

    async def _safe_length(self, guard: Guard, waiting: str) -> int:
        """How much can be checked alone. On any doubt nothing: the last check sees it all."""
        holdback = getattr(guard.provider, "holdback", None)
        with suppress(Exception):
            if callable(holdback):
                off_loop = getattr(type(guard.provider), "holdback_off_loop", None)
                asking = off_loop and within(guard.timeout, off_loop(guard.provider, waiting))
                length = int(await asking if asking else holdback(waiting))
                return len(waiting) - min(max(length, 0), len(waiting))
            if isinstance(holdback, int) and len(waiting) > holdback >= 0:
                return await self._clear_of_findings(guard, waiting, len(waiting) - holdback)
        return 0

    async def _clear_of_findings(self, guard: Guard, waiting: str, cut: int) -> int:
        result = await within(guard.timeout, guard.check(Piece(waiting), self._run.env))
        if result.action == GuardAction.ALLOW:
            return cut
        spans = [(found.start, found.end) for found in result.findings]
        for start, end in sorted(spans, reverse=True):
            if start is None or end is None:
                return 0
            if start < cut < end:
                cut = start
        return cut if spans else 0

    async def _keep_publishing(self) -> None:
        try:
            while True:
                if self._run.timeline.pending:
                    await self._run.writer.flush()
                await asyncio.sleep(_PUBLISH_SECONDS)
        except HarnessError as halt:
            self._run.interrupt(halt)
