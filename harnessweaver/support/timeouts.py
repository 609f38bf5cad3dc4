"""A time limit that costs nothing when the work doesn't wait, as most guards and rules don't."""

import asyncio
import types
from collections.abc import Awaitable, Generator
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class TookTooLong(TimeoutError):
    """The limit passed, as opposed to a TimeoutError of the work's own."""


async def within(seconds: float, work: Awaitable[_Result]) -> _Result:
    """The timer is set when the work first waits; before that it couldn't have fired anyway."""
    steps = work.__await__()
    try:
        first = next(steps)
    except StopIteration as finished:
        result: _Result = finished.value
        return result
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            return await _resume(steps, first)
    except TimeoutError:
        if limit.expired():
            raise TookTooLong from None
        raise


@types.coroutine
def _resume(steps: Generator[Any, Any, _Result], awaited: Any) -> Generator[Any, Any, _Result]:
    while True:
        try:
            try:
                yield awaited
            except BaseException as thrown:
                awaited = steps.throw(thrown)
            else:
                awaited = next(steps)
        except StopIteration as finished:
            result: _Result = finished.value
            return result
