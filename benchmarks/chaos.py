"""Sends runs through two servers and two workers while killing and redeploying them.

    python -m benchmarks.chaos [--runs 2000] [--blows 30] [--seed 1] [--no-fence]

PostgreSQL is crashed too. A deploy keeps each run's writes as they are, and changes the code around
them: it restarts one process at a time, so that old and new code take turns at the same runs.

The seed fixes the orders, the answers and the blows, though not where in a run each blow lands.
It exits with 1 if it finds a fault.
"""

import argparse
import asyncio
import io
import math
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.chaos_checks import find_faults
from benchmarks.chaos_desk import World, enrol, write_spec
from benchmarks.chaos_people import Order, People
from tests.support.postgres import Postgres
from tests.support.server import Site

BLOWS = ("worker kills", "server kills", "database crashes", "worker freezes", "rolling deploys")
TASKS = ("direct", "session", "workflow", "child", "parallel")
LEASE_SECONDS = 3
_AT_ONCE = 30
# A run counts as stuck if it hasn't ended this long after it was first sent.
_STUCK_SECONDS = 120


@dataclass
class Report:
    faults: dict[str, list[str]]
    seen: Counter[str]


class Cluster:
    def __init__(self, postgres: Any, site: Any, spec: Path) -> None:
        self.postgres, self._spec, self._release = postgres, spec, 0
        self.servers = [site.serve(spec, wait=False) for _ in range(2)]
        self.workers = [site.worker(spec, wait=False) for _ in range(2)]
        for process in (*self.servers, *self.workers):
            process.wait_until_ready()

    async def strike(self, blow: str, which: int, people: People) -> None:
        """At the worst moment: during a payment, and on its worker if the blow is for one."""
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                payer = await people.world.next_payer()
                if blow.startswith("worker"):
                    which = int(self.workers[1].popen.pid == payer)
        if blow == "database crashes":
            await asyncio.to_thread(self.postgres.restart, "immediate")
        elif blow == "rolling deploys":
            await asyncio.to_thread(self._deploy)
        elif blow == "worker freezes":
            worker = self.workers[which].popen
            people.unknowns_wait_until = math.inf
            worker.send_signal(signal.SIGSTOP)
            await asyncio.sleep(2 * LEASE_SECONDS)
            worker.send_signal(signal.SIGCONT)
            people.unknowns_wait_until = time.monotonic() + LEASE_SECONDS
        else:
            process = (self.workers if blow == "worker kills" else self.servers)[which]
            await asyncio.to_thread(process.restart, CHAOS_RELEASE=str(self._release))

    def _deploy(self) -> None:
        self._release += 1
        write_spec(self._spec.parent, release=self._release)
        for process in (*self.workers, *self.servers):
            if process.stop() != 0:
                raise RuntimeError(f"A process didn't stop cleanly:\n{process.output}")
            process.start(CHAOS_RELEASE=str(self._release))


async def _drive(
    cluster: Cluster, people: People, orders: Sequence[Order], blows: Sequence[str], seed: int
) -> None:
    waiting = list(reversed(orders))
    # Orders are let in by turns, so that every blow lands on runs under way.
    turn = math.ceil(len(orders) / (len(blows) + 1))
    let_in = turn
    is_stuck = False

    async def clerk() -> None:
        nonlocal is_stuck
        while waiting and not is_stuck:
            if len(orders) - len(waiting) >= let_in:
                await asyncio.sleep(0.05)
                continue
            order = waiting.pop()
            with suppress(TimeoutError):
                async with asyncio.timeout(_STUCK_SECONDS):
                    await people.see_through(order, random.Random(f"{seed}:{order.name}"))
                continue
            is_stuck = True

    async def saboteur() -> None:
        nonlocal let_in
        dice = random.Random(seed)
        for blow in blows:
            while len(orders) - len(waiting) < min(let_in, len(orders)):
                if is_stuck:
                    return
                await asyncio.sleep(0.05)
            let_in += turn
            await asyncio.sleep(dice.uniform(0, 0.5))
            await cluster.strike(blow, dice.randrange(2), people)
            people.seen[blow] += 1

    async with asyncio.TaskGroup() as group:
        group.create_task(saboteur())
        for _ in range(_AT_ONCE):
            group.create_task(clerk())


async def _with_people(
    cluster: Cluster, keys: dict[str, str], world: World, *plan: Any
) -> Counter[str]:
    async with httpx2.AsyncClient(timeout=30, trust_env=False) as http:
        people = People(http, [server.url for server in cluster.servers], keys, world)
        await _drive(cluster, people, *plan)
    return people.seen


def run_chaos(
    folder: Path, *, runs: int, blows: Sequence[str], seed: int, fence: bool = True
) -> Report:
    dice, world = random.Random(seed), World(folder / "world")
    orders = [Order(f"{dice.choice(TASKS)}-{n}-{dice.choice((5, 500, 500))}") for n in range(runs)]
    spec = write_spec(world.folder)
    env = {
        "CHAOS_WORLD": str(world.folder),
        "CHAOS_CALL_SECONDS": "0.1",
        "HARNESSWEAVER_LEASE_SECONDS": str(LEASE_SECONDS),
    }
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        site = stack.enter_context(Site(folder / "site", postgres.url(), **env))
        if not fence:
            site.command = (sys.executable, "-m", "benchmarks.chaos_unfenced")
        keys = enrol(site)
        cluster = Cluster(postgres, site, spec)
        seen = asyncio.run(_with_people(cluster, keys, world, orders, blows, seed))
        faults = find_faults(orders, world, postgres.url())
    seen.update(f"runs {order.status}" for order in orders)
    seen["payments"] = sum(line.what == "pay" for each in world.read().values() for line in each)
    return Report(faults, seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=2_000)
    parser.add_argument("--blows", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--no-fence", action="store_true", help="Let stale workers write. Every blow is a freeze."
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="A new folder for the logs.")
    options = parser.parse_args()
    kinds = ("worker freezes",) if options.no_fence else BLOWS
    blows = [kinds[number % len(kinds)] for number in range(options.blows)]
    random.Random(options.seed).shuffle(blows)
    # A Site prints its processes' output as it closes.
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
        report = run_chaos(
            (options.keep or Path(scratch)).resolve(),
            runs=options.runs,
            blows=blows,
            seed=options.seed,
            fence=not options.no_fence,
        )
    for name, count in sorted(report.seen.items()):
        print(f"{count:6} {name}")
    print()
    for fault, orders in report.faults.items():
        print(f"{len(orders):6} {fault} {' '.join(orders[:5])}".rstrip())
    sys.exit(any(report.faults.values()))


if __name__ == "__main__":
    main()
