"""The runs that this process is advancing, and the heartbeat that keeps their leases."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from harnessweaver.contract.durable import DurableStore, LeaseLost
from harnessweaver.contract.errors import HarnessError, StoreUnavailable
from harnessweaver.engine.state.halts import Cancelled

if TYPE_CHECKING:
    from harnessweaver.engine.run.run import Run

_RENEWALS_PER_LEASE = 8


class Leases:
    def __init__(self, store: DurableStore) -> None:
        self._store = store
        # Each with the task that advances it. Synchronous clients bring event loops of their own.
        self.active: dict[Run, asyncio.Task[object]] = {}
        self._beating: set[asyncio.AbstractEventLoop] = set()
        self._renewals: set[asyncio.Task[None]] = set()

    @contextmanager
    def holding(self, run: Run) -> Iterator[None]:
        task = asyncio.current_task()
        assert task is not None
        self.active[run] = task
        if task.get_loop() not in self._beating:
            self._beating = {loop for loop in self._beating if not loop.is_closed()}
            self._schedule(task.get_loop())
        try:
            yield
        finally:
            del self.active[run]
            run.host.watchers.notify(run.id)

    def task_of(self, run_id: str) -> asyncio.Task[object] | None:
        return next((task for run, task in list(self.active.items()) if run.id == run_id), None)

    def fences(self) -> list[tuple[str, int]]:
        """The id and fence of each run whose lease is held. Any thread may ask."""
        return [(run.id, run.writer.fence) for run in list(self.active) if run.writer.holds_lease]

    def interrupt(self, run_id: str, halt: HarnessError, *, spare_writes: bool = False) -> None:
        for run, task in list(self.active.items()):
            if run.id == run_id:
                interrupt = partial(run.interrupt, halt, spare_writes=spare_writes)
                task.get_loop().call_soon_threadsafe(interrupt)

    def _schedule(self, loop: asyncio.AbstractEventLoop) -> None:
        # A timer rather than a task, so that an idle harness leaves nothing to be closed.
        self._beating.add(loop)
        delay = self._store.lease_time.total_seconds() / _RENEWALS_PER_LEASE
        loop.call_later(delay, self._beat, loop, context=contextvars.Context())

    def _beat(self, loop: asyncio.AbstractEventLoop) -> None:
        runs = [run for run, task in list(self.active.items()) if task.get_loop() is loop]
        if not runs:
            self._beating.discard(loop)
            return
        renewal = loop.create_task(self._renew([run for run in runs if run.writer.holds_lease]))
        self._renewals.add(renewal)
        renewal.add_done_callback(self._renewals.discard)
        renewal.add_done_callback(lambda _: self._schedule(loop))

    async def _renew(self, runs: list[Run]) -> None:
        with suppress(StoreUnavailable):
            news = await self._store.renew({run.id: run.writer.fence for run in runs})
            for run in runs:
                if news.get(run.id) == "cancel":
                    run.interrupt(Cancelled())
                elif news.get(run.id) == "lost" and run.writer.holds_lease:
                    run.writer.failure = LeaseLost(f"Another process took over run {run.id}.")
                    run.interrupt(run.writer.failure)
