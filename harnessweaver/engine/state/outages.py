"""Waiting for a database that is down. Results already paid for are worth the wait."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from harnessweaver.contract.errors import StoreUnavailable

_Result = TypeVar("_Result")

_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 1.0
_MOST_LEASE_TIMES = 8


async def try_again(
    call: Callable[[], Awaitable[_Result]], error: StoreUnavailable, lease_time: timedelta
) -> _Result:
    """Repeat a call that raised `error`, until the database is back or the time is up."""
    give_up = time.monotonic() + _MOST_LEASE_TIMES * lease_time.total_seconds()
    pause = _FIRST_RETRY_SECONDS
    while error.retryable and time.monotonic() < give_up:
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_RETRY_SECONDS)
        try:
            return await call()
        except StoreUnavailable as again:
            error = again
    raise error
