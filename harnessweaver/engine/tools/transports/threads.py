"""The threads that sync tools, and the sync functions of `s.step`, run in."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any

from harnessweaver.engine.tools.transports.base import Delivery

# Threads start only when needed. Tools have a pool to themselves, so that slow ones hold up
# neither each other nor the database.
MAX_TOOL_THREADS = 512


class DaemonPool:
    """A thread pool that the interpreter doesn't wait for.

    ThreadPoolExecutor joins its threads at exit, so one hung tool would keep the process alive.
    """

    def __init__(self, max_threads: int) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._vacancies = threading.Semaphore(max_threads)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        """`job` must not raise. If the future's `cancel()` returns True, it will never run."""
        if not self._idle.acquire(blocking=False) and self._vacancies.acquire(blocking=False):
            try:
                threading.Thread(target=self._work, name="harnessweaver-tool", daemon=True).start()
            except RuntimeError:
                # The system has no thread to spare, so the job waits for one of ours.
                self._vacancies.release()
        future: Future[Any] = Future()
        self._jobs.put((future, job))
        return future

    async def call(self, function: Callable[[], Any], delivery: Delivery | None = None) -> Any:
        """What `function` returns. If this is cancelled, `delivery` says whether it had started."""
        context = contextvars.copy_context()

        # An exception travels as a value and is raised below, in the caller's own task: a future
        # can't carry StopIteration, and SystemExit must be the caller's to catch.
        def job() -> tuple[Any, BaseException | None]:
            try:
                return context.run(function), None
            except BaseException as error:
                return None, error

        queued = self.submit(job)
        try:
            result, error = await asyncio.wrap_future(queued)
        except asyncio.CancelledError:
            (delivery or Delivery()).started = not queued.cancel()
            raise
        if error is not None:
            raise error
        return result

    def _work(self) -> None:
        while True:
            self._run(*self._jobs.get())

    def _run(self, future: Future[Any], job: Callable[[], Any]) -> None:
        started = future.set_running_or_notify_cancel()
        result = job() if started else None
        # Before the caller wakes, so that its next call finds this thread and starts no other.
        self._idle.release()
        if started:
            future.set_result(result)


@cache
def tool_threads() -> DaemonPool:
    return DaemonPool(MAX_TOOL_THREADS)


if hasattr(os, "register_at_fork"):
    # A forked child would wait for ever on threads that exist only in its parent.
    os.register_at_fork(after_in_child=tool_threads.cache_clear)
