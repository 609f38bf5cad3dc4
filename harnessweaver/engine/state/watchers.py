"""Wakes readers in this process as soon as a run commits. Other processes' commits are polled."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

_POLL_SECONDS = 0.1


class Watchers:
    def __init__(self) -> None:
        self._waiting: dict[str, set[tuple[asyncio.AbstractEventLoop, asyncio.Event]]] = {}

    def notify(self, run_id: str) -> None:
        for loop, changed in tuple(self._waiting.get(run_id, ())):
            with suppress(RuntimeError):  # Its loop has been closed.
                loop.call_soon_threadsafe(changed.set)

    @contextmanager
    def watch(self, run_id: str) -> Iterator[Callable[[], Awaitable[None]]]:
        """Gives a function that waits until the run is worth reading again."""
        changed = asyncio.Event()
        watcher = (asyncio.get_running_loop(), changed)

        async def wait() -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await changed.wait()
            changed.clear()

        self._waiting.setdefault(run_id, set()).add(watcher)
        try:
            yield wait
        finally:
            self._waiting[run_id].discard(watcher)
            if not self._waiting[run_id]:
                del self._waiting[run_id]
