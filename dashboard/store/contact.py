"""Whether this process has been in touch with the database for long enough to judge leases.

Nobody can renew a lease during an outage, so a lapsed one then says nothing about its holder.
"""

import math
import time
from collections.abc import Awaitable
from typing import TypeVar

from harnessweaver.contract.errors import StoreUnavailable

_Result = TypeVar("_Result")


class Contact:
    def __init__(self, lease: float) -> None:
        self._lease = lease
        self._is_lost = False
        self._regained_at = -math.inf
        # When each of the calls that are under way began.
        self._waiting_since: list[float] = []

    async def watch(self, call: Awaitable[_Result]) -> _Result:
        """Await a call of the database. A stall counts as an outage does."""
        self._waiting_since.append(began := time.monotonic())
        try:
            result = await call
        except StoreUnavailable:
            self._is_lost = True
            raise
        else:
            if self._is_lost or self._has_stalled(began):
                self._is_lost, self._regained_at = False, time.monotonic()
            return result
        finally:
            self._waiting_since.remove(began)

    @property
    def is_steady(self) -> bool:
        """True once the database has answered promptly for one lease time."""
        if self._is_lost or any(map(self._has_stalled, tuple(self._waiting_since))):
            return False
        return time.monotonic() - self._regained_at >= self._lease

    def _has_stalled(self, began: float) -> bool:
        return time.monotonic() - began > self._lease / 2
