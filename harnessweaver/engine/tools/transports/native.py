"""Tools that are Python functions."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.engine.tools.transports.base import Transport
from harnessweaver.engine.tools.transports.parameters import Parameters

# Threads start only when needed. Tools have a pool to themselves, so that slow ones hold up
# neither each other nor the database.
MAX_TOOL_THREADS = 512


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_TOOL_THREADS, thread_name_prefix="harnessweaver-tool")


if hasattr(os, "register_at_fork"):
    # A forked child would wait for ever on threads that exist only in its parent.
    os.register_at_fork(after_in_child=_threads.cache_clear)


class NativeTransport(Transport):
    def __init__(self, tool: str, handler: Callable[..., Any]) -> None:
        self._handler = handler
        self._parameters = Parameters(tool, handler)
        self._is_async = any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))
        self.takes_key = self._parameters.takes_key

    async def call(self, arguments: JsonObject, key: str, env: Envelope | None = None) -> Any:
        keywords = self._parameters.keywords(arguments, key)
        if self._is_async:
            return await self._handler(**keywords)
        result = await asyncio.get_running_loop().run_in_executor(
            _threads(), contextvars.copy_context().run, self._call_in_thread, keywords
        )
        # A decorator may hide an async function behind a plain one.
        return await result if inspect.isawaitable(result) else result

    def _call_in_thread(self, keywords: dict[str, Any]) -> Any:
        try:
            return self._handler(**keywords)
        except (StopIteration, SystemExit) as error:
            # The first would leave the future pending for ever, and the second stop the loop.
            raise RuntimeError(f"The handler raised {type(error).__name__}.") from error
