"""A time limit whose expiry can be told from a TimeoutError that the work raised itself."""

import asyncio
from collections.abc import Awaitable
from contextvars import Context
from typing import TypeVar

_Result = TypeVar("_Result")


class TookTooLong(TimeoutError):
    """The limit passed, as opposed to a TimeoutError of the work's own."""


async def within(seconds: float, work: Awaitable[_Result]) -> _Result:
    """Await `work`. After `seconds` it is cancelled, and TookTooLong is raised."""
    limit = asyncio.timeout(None)
    try:
        async with limit:
            # The loop keeps a cancelled timer, and its context, until earlier timers have gone.
            # An empty context lets a finished run be freed at once.
            Context().run(limit.reschedule, asyncio.get_running_loop().time() + seconds)
            return await work
    except TimeoutError:
        if limit.expired():
            raise TookTooLong from None
        raise
