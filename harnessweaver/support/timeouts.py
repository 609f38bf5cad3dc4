"""A time limit whose expiry can be told from a TimeoutError that the work raised itself."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

_Result = TypeVar("_Result")


class TookTooLong(TimeoutError):
    """The limit passed, as opposed to a TimeoutError of the work's own."""


async def within(seconds: float, work: Awaitable[_Result]) -> _Result:
    """Await `work`. After `seconds` it is cancelled, and TookTooLong is raised."""
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            return await work
    except TimeoutError:
        if limit.expired():
            raise TookTooLong from None
        raise
