"""How late the event loop is, which every run in the process feels."""

import asyncio
import time

from opentelemetry.metrics import Meter

_TICK_SECONDS = 0.25
_BUCKETS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60]


class LoopLag:
    def __init__(self, meter: Meter) -> None:
        self._due_at = time.monotonic()
        self._histogram = meter.create_histogram(
            "harnessweaver.event_loop.lag",
            "s",
            "How late a timer fired in the event loop.",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )

    @property
    def seconds(self) -> float:
        """Right now. Another thread can read it while the loop is blocked."""
        return max(0, time.monotonic() - self._due_at)

    def reset(self) -> None:
        self._due_at = time.monotonic() + _TICK_SECONDS

    async def measure(self) -> None:
        while True:
            self.reset()
            await asyncio.sleep(_TICK_SECONDS)
            self._histogram.record(self.seconds)
