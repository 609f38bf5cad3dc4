"""Running async code from sync code, such as an instrumented sync client."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Each call of a sync client holds a thread until the model answers, so asyncio's small default pool
# would limit how many calls can run at once.
_MOST_BLOCKING_CALLS = 512
_starting = threading.Lock()
_this_thread = threading.local()
_blocked: ContextVar[tuple[asyncio.AbstractEventLoop, ...]] = ContextVar("blocked", default=())


def run_blocking(work: Awaitable[_Result]) -> _Result:
    """Wait for `work` in a loop of its own, since the caller's thread may be running one."""

    async def awaited() -> _Result:
        return await work

    depth = getattr(_this_thread, "depth", 0)
    with _starting:
        loop = _background_loop(os.getpid(), depth)
    context = copy_context()
    with suppress(RuntimeError):  # This thread runs no loop.
        context.run(_blocked.set, (*_blocked.get(), asyncio.get_running_loop()))
    future = context.run(asyncio.run_coroutine_threadsafe, awaited(), loop)
    try:
        return future.result()
    finally:
        future.cancel()


def is_blocked(loop: asyncio.AbstractEventLoop) -> bool:
    """Whether that loop stands still in `run_blocking` until the caller's work is done."""
    return loop in _blocked.get()


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, _Result]) -> _Result:
    """Await work that uses a loop's objects. While that loop is blocked, nothing else uses them."""
    if loop is asyncio.get_running_loop() or is_blocked(loop):
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@cache
def _background_loop(process_id: int, depth: int) -> asyncio.AbstractEventLoop:
    """A running loop for this process and this depth of nested calls.

    A forked process needs a new one, since the thread doesn't survive. So does a nested call, which
    would block the loop that it waits for.
    """
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_MOST_BLOCKING_CALLS))

    def serve() -> None:
        _this_thread.depth = depth + 1
        loop.run_forever()

    threading.Thread(target=serve, name="harnessweaver-adapters", daemon=True).start()
    return loop
