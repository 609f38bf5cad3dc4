"""The threads that sync tools run in."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any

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
