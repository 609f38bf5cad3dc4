"""What is timed. Each workload fails unless exactly the calls that are due were made.

w1  One run at a time: 5 model calls, 4 tool calls and messages of 200 characters.
w2  A run waits at its tool. What is timed is from the approval to the run's end.
w3  Runs of 20 and of 200 tool turns with results of 1 KiB: their time, and the bytes stored.
w4  As w1, with 50 runs in flight.
"""

import asyncio
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.peers.script import CONCURRENCY, Contestant, Json, Script
from benchmarks.peers.storage import Store


@dataclass
class Meter:
    """Wall and CPU time (all threads of this process) of each timed call."""

    wall_ms: list[float] = field(default_factory=list)
    cpu_ms: list[float] = field(default_factory=list)

    @contextmanager
    def timing(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.wall_ms.append((time.perf_counter() - wall) * 1e3)
        self.cpu_ms.append((time.process_time() - cpu) * 1e3)

    def summary(self) -> Json:
        return {
            "wall_ms": round(statistics.median(self.wall_ms), 3),
            "cpu_ms": round(statistics.median(self.cpu_ms), 3),
            "wall_ms_samples": [round(ms, 3) for ms in self.wall_ms],
            "cpu_ms_samples": [round(ms, 3) for ms in self.cpu_ms],
        }


@contextmanager
def store_costs(store: Store, runs: int) -> Iterator[Json]:
    """On exit the yielded dict holds bytes stored and server CPU, as means per run."""
    costs: Json = {}
    size, before = store.stored_bytes(), store.server_cpu()
    yield costs
    if after := store.server_cpu():
        spent = sum(seconds - before.get(pid, 0.0) for pid, seconds in after.items())
        costs["server_cpu_ms"] = round(spent * 1e3 / runs, 3)
    costs["stored_bytes"] = (store.stored_bytes() - size) // runs


async def warm_up(contestant: Contestant, script: Script) -> None:
    for _ in range(5):
        await contestant.run()
    script.check(5)


async def one_at_a_time(contestant: Contestant, script: Script, store: Store, runs: int) -> Json:
    meter = Meter()
    with store_costs(store, runs) as costs:
        for _ in range(runs):
            with meter.timing():
                await contestant.run()
    script.check(runs)
    return costs | meter.summary()


async def w1(contestant: Contestant, script: Script, store: Store, runs: int) -> Json:
    await warm_up(contestant, script)
    return await one_at_a_time(contestant, script, store, runs or 30)


async def w2(contestant: Contestant, script: Script, store: Store, runs: int) -> Json:
    if contestant.suspend is None:
        raise SystemExit("This contestant can't wait for an approval, so it has no w2.")
    script.tool_turns = 1
    meter = Meter()
    for attempt in range(1 + (runs or 10)):
        approve = await contestant.suspend()
        await asyncio.sleep(0.05 + random.uniform(0, contestant.poll_s))
        if script.calls["tool"]:
            raise RuntimeError("the gated tool ran before its approval")
        with (meter if attempt else Meter()).timing():  # the first attempt is a warm-up
            await approve()
        script.check(1)
    return meter.summary()


async def w3(contestant: Contestant, script: Script, store: Store, runs: int) -> Json:
    await warm_up(contestant, script)
    script.result_chars = 1024
    result = {}
    for script.tool_turns, default_runs in ((20, 5), (200, 1)):
        measured = await one_at_a_time(contestant, script, store, runs or default_runs)
        result[f"turns_{script.tool_turns}"] = measured
    return result


async def w4(contestant: Contestant, script: Script, store: Store, runs: int) -> Json:
    async def drain(count: int) -> None:
        tickets = iter(range(count))

        async def worker() -> None:
            for _ in tickets:
                await contestant.run()

        await asyncio.gather(*(worker() for _ in range(CONCURRENCY)))
        script.check(count)

    runs = runs or 2 * CONCURRENCY
    await drain(20)  # warm-up, wide enough to open every pooled connection
    meter = Meter()
    with store_costs(store, runs) as costs, meter.timing():
        await drain(runs)
    return costs | {
        "runs": runs,
        "runs_per_s": round(runs * 1e3 / meter.wall_ms[0], 1),
        "cpu_ms": round(meter.cpu_ms[0] / runs, 3),
    }


WORKLOADS = {"w1": w1, "w2": w2, "w3": w3, "w4": w4}
