"""Tools that are Python functions."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.engine.tools.transports.base import Delivery, Transport
from harnessweaver.engine.tools.transports.parameters import Parameters
from harnessweaver.engine.tools.transports.threads import tool_threads


class NativeTransport(Transport):
    def __init__(self, tool: str, handler: Callable[..., Any]) -> None:
        self._handler = handler
        self._parameters = Parameters(tool, handler)
        self._is_async = any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))
        self.takes_key = self._parameters.takes_key

    async def call(
        self,
        arguments: JsonObject,
        key: str,
        env: Envelope | None = None,
        *,
        delivery: Delivery | None = None,
    ) -> Any:
        keywords = self._parameters.keywords(arguments, key)
        if self._is_async:
            return await self._handler(**keywords)
        result = await self._call_in_thread(keywords, delivery or Delivery())
        # A decorator may hide an async function behind a plain one.
        return await result if inspect.isawaitable(result) else result

    async def _call_in_thread(self, keywords: dict[str, Any], delivery: Delivery) -> Any:
        context = contextvars.copy_context()

        # An exception travels as a value and is raised below, in the caller's own task: a future
        # can't carry StopIteration, and SystemExit must be the caller's to catch.
        def job() -> tuple[Any, BaseException | None]:
            try:
                return context.run(self._handler, **keywords), None
            except BaseException as error:
                return None, error

        queued = tool_threads().submit(job)
        try:
            result, error = await asyncio.wrap_future(queued)
        except asyncio.CancelledError:
            delivery.started = not queued.cancel()
            raise
        if error is not None:
            raise error
        return result
