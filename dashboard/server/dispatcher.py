"""Advances queued runs in this process, giving each tenant its turn."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from dashboard.core.background import spawn
from dashboard.core.changes import watch
from dashboard.core.sql import read
from dashboard.server.suspects import Suspects
from dashboard.store import queue
from dashboard.store.writer import write
from harnessweaver.contract.errors import StoreUnavailable

if TYPE_CHECKING:
    from harnessweaver.engine import Runtime

logger = logging.getLogger(__name__)

# Nothing announces that a lease has lapsed, so the queue is also read this often.
_POLL_SECONDS = 0.5


class Dispatcher:
    def __init__(
        self, runtimes: Mapping[str, "Runtime"], capacity: int, *, only_gateway: bool = False
    ) -> None:
        # A web process beside workers takes only the gateway's calls, and is no worker itself.
        self.only_gateway = only_gateway
        self.runtimes = runtimes
        self.capacity = capacity
        self._advancing: dict[str, asyncio.Task[None]] = {}
        self._suspects = Suspects()
        self._poll_now = asyncio.Event()
        # While runs wait for capacity, a new job queues behind them instead of starting at once.
        self._has_backlog = False
        self._is_closed = False

    @property
    def running(self) -> int:
        return len(self._advancing)

    async def run(self) -> None:
        while True:
            self._poll_now.clear()
            began = time.monotonic()
            await self.dispatch()
            # A long queue is slow to read, and reading it must not take all the time.
            await asyncio.sleep(time.monotonic() - began)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._poll_now.wait()

    async def follow_changes(self) -> None:
        """What wakes the dispatcher of a web process. A worker's is woken by jobs."""
        async with aclosing(watch()) as changes:
            async for change in changes:
                if change.queued:
                    self._poll_now.set()

    async def dispatch(self) -> list[asyncio.Task[None]]:
        """Start as many of the queued runs as there is room for."""
        apps, started = tuple(self.runtimes), []
        due, waiting = await read(queue.next_runs, apps, self.capacity, self.only_gateway)
        # A web process leaves the suspects to the workers, since one of them may end it.
        survivors = [] if self.only_gateway else await read(queue.survivors, apps)
        suspect = self._suspects.next_of(survivors, self._advancing)
        if suspect is not None and (task := self._start(suspect.app, suspect.run_id)):
            self._suspects.begin(suspect)
            started.append(task)
        if not self._suspects.holds_others_back:
            started += [task for app, run_id in due if (task := self._start(app, run_id))]
        self._has_backlog = waiting > sum(run_id in self._advancing for _, run_id in due)
        return started

    async def advance(self, app: str, run_id: str) -> None:
        """Handle a job. A run that can't start now stays queued in its row, so the job may end."""
        must_queue = self._suspects.holds_others_back or run_id in self._suspects.known
        if not (self._has_backlog or must_queue) and (task := self._start(app, run_id)):
            await asyncio.shield(task)
        else:
            self._poll_now.set()

    def close(self) -> None:
        """Start nothing more."""
        self._is_closed = True

    def _start(self, app: str, run_id: str) -> asyncio.Task[None] | None:
        if self._is_closed or run_id in self._advancing or self.running >= self.capacity:
            return None
        task = self._advancing[run_id] = spawn(self._advance(app, run_id))
        return task

    async def _advance(self, app: str, run_id: str) -> None:
        result, ids = None, {"run_id": run_id, "app": app}
        try:
            result = await self.runtimes[app].advance(run_id)
            if result is None:
                # Perhaps its tenant was at its cap.
                self._has_backlog = True
            elif self._has_backlog or result.status == "pending":
                self._poll_now.set()
        except StoreUnavailable as error:
            logger.warning("Run %s will be tried again. %s", run_id, error, extra=ids)
        except Exception:
            message = "Run %s could not be advanced, and will be tried again."
            logger.exception(message, run_id, extra=ids)
            with suppress(StoreUnavailable):
                await write(lambda current: queue.send_to_back(current, run_id), run_id)
        finally:
            del self._advancing[run_id]
            if self._suspects.end(run_id, was_claimed=result is not None):
                self._poll_now.set()
