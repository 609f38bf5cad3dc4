"""Sliding-window rate limits inside one process."""

from collections.abc import Sequence
from datetime import datetime

from harnessweaver.contract.durable import RateLimit


class RateWindows:
    def __init__(self) -> None:
        # For each key, when each token's reservation lapses, soonest first.
        self._lapses: dict[str, dict[str, datetime]] = {}

    def reserve(self, token: str, limits: Sequence[RateLimit], now: datetime) -> RateLimit | None:
        for limit in limits:
            taken = self._lapses.setdefault(limit.key, {})
            while taken and taken[oldest := next(iter(taken))] <= now:
                del taken[oldest]
            if token not in taken and len(taken) >= limit.count:
                return limit
        for limit in limits:
            self._lapses[limit.key].setdefault(token, now + limit.window)
        return None

    def release(self, token: str) -> None:
        for taken in self._lapses.values():
            taken.pop(token, None)
