"""Holds a provider to its latency class, without blaming it for a busy machine."""

import asyncio
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

from harnessweaver.plugins.decorators import LATENCY_CLASSES
from harnessweaver.testing.conformance.calls import calls_of
from harnessweaver.testing.conformance.subject import Call, Subject

# One call in twenty may be slower than a p95.
_CALLS_IN_A_ROUND = 20
# Other work on the machine can only slow a call down, so one good round out of several shows that
# the provider is fast enough.
_ROUNDS = 5
# A slow provider's round is cut short.
_ROUND_SECONDS = 3.0


async def keeps_its_latency_class(subject: Subject) -> None:
    latency_class = subject.definition.latency_class
    limit = LATENCY_CLASSES[latency_class]
    async with subject.built() as instance:
        calls = calls_of(subject, instance)
        # The first calls may import libraries or load a model.
        for call in calls:
            await call()
        for attempt in range(_ROUNDS):
            await asyncio.sleep(0.1 * attempt)
            if await _round_is_within(calls, limit):
                return
    raise AssertionError(
        f"It is declared {latency_class}, but its p95 was over {limit * 1000:g} ms in each of "
        f"{_ROUNDS} rounds. Make it quicker, or declare a slower latency_class."
    )


async def _round_is_within(calls: Sequence[Call], limit: float) -> bool:
    over, spent = 0, 0.0
    for call in islice(cycle(calls), _CALLS_IN_A_ROUND):
        start = _own_time()
        await call()
        took = _own_time() - start
        over, spent = over + (took > limit), spent + took
        if over > 1 or (not over and spent > _ROUND_SECONDS):
            break
    return over <= 1


def _own_time() -> float:
    """Seconds, less those that Linux says this thread spent queueing for a processor."""
    try:
        queued = int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    except (OSError, IndexError, ValueError):
        queued = 0.0
    return time.perf_counter() - queued
