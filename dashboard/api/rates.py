"""How often one key may call, counted in each web process."""

import math
import os
import time
from collections.abc import Callable, Hashable

from django.core.exceptions import ImproperlyConfigured

from dashboard.core.api.problems import RateLimited

DEFAULT_PER_MINUTE = 12_000
_MINUTE = 60.0


def configured_rate() -> int:
    text = os.environ.get("HARNESSWEAVER_API_RATE") or str(DEFAULT_PER_MINUTE)
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(
            f"HARNESSWEAVER_API_RATE must be a whole number of requests a minute, not {text!r}."
        )
    return int(text)


class RateLimiter:
    """A token bucket for each caller, which holds a minute's requests and refills evenly."""

    def __init__(self, per_minute: int, now: Callable[[], float] = time.monotonic) -> None:
        self._per_minute = per_minute
        self._now = now
        # When each caller's bucket will be full again.
        self._repaid_at: dict[Hashable, float] = {}

    def take(self, caller: Hashable) -> None:
        now = self._now()
        repaid_at = max(self._repaid_at.get(caller, now), now) + _MINUTE / self._per_minute
        if (early := round(repaid_at - now - _MINUTE, 6)) > 0:
            raise RateLimited(
                f"This key has passed {self._per_minute} requests a minute. Slow down, or raise "
                "HARNESSWEAVER_API_RATE on the server.",
                retry_after=math.ceil(early),
            )
        self._repaid_at[caller] = repaid_at
