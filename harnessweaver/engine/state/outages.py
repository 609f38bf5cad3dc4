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


class Patience:
    def __init__(self, lease_time: timedelta, *, is_endless: bool) -> None:
        self._lease = lease_time.total_seconds()
        # Giving up would turn a result that this process holds into a question for a person.
        self.is_endless = is_endless

    async def try_again(
        self, call: Callable[[], Awaitable[_Result]], error: StoreUnavailable
    ) -> _Result:
        """Repeat a call that raised `error`, until the database is back or the time is up."""
        give_up = time.monotonic() + _MOST_LEASE_TIMES * self._lease
        pause = _FIRST_RETRY_SECONDS
        while error.retryable and (self.is_endless or time.monotonic() < give_up):
            await asyncio.sleep(pause)
            # Once the database is back, the run has one lease time to show that it is alive.
            pause = min(pause * 2, _LONGEST_RETRY_SECONDS, self._lease / 4)
            try:
                return await call()
            except StoreUnavailable as again:
                error = again
        raise error
