"""Tools that are Python functions."""

import inspect
from collections.abc import Callable
from functools import partial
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
        result = await tool_threads().call(partial(self._handler, **keywords), delivery)
        # A decorator may hide an async function behind a plain one.
        return await result if inspect.isawaitable(result) else result
