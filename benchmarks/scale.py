"""What waiting and finished runs leave behind in a worker on PostgreSQL. It needs Linux.

    python -m benchmarks.scale [--waiting 10000] [--finished 20000]

This process is the worker, and also queues the runs.
"""

import argparse
import asyncio
import gc
import os
import tempfile
import threading
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.chaos_desk import write_spec
from tests.support.postgres import Postgres

_BATCH = 200
_READINGS = 4
_PATIENCE_SECONDS = 300
_QUEUED = "SELECT count(*) FROM runs_run WHERE queued_at IS NOT NULL"
_JOBS = "SELECT count(*) FROM procrastinate_jobs"
_WITH_STATUS = "SELECT count(*) FROM runs_run WHERE status = %s"
_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


class Bench:
    def __init__(self, runtime: Any, database: psycopg.Connection[Any]) -> None:
        self._runtime, self._database = runtime, database

    def _count(self, query: str, *values: str) -> int:
        return int(self._database.execute(query, values or None).fetchall()[0][0])

    async def _until_none(self, query: str) -> None:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while self._count(query):  # noqa: ASYNC110 (it is the database that changes)
                await asyncio.sleep(0.1)

    async def add(self, runs: int, usd: int) -> None:
        for first in range(0, runs, _BATCH):
            orders = (f"order-{number}-{usd}" for number in range(first, runs)[:_BATCH])
            await asyncio.gather(*(self._runtime.enqueue("payment", order) for order in orders))
            await self._until_none(_QUEUED)

    async def report(self) -> None:
        await self._until_none(_JOBS)
        gc.collect()
        # The maintenance of each second start tasks of their own, which soon end.
        tasks = []
        for _ in range(20):
            tasks.append(len(asyncio.all_tasks()))
            await asyncio.sleep(0.05)
        row = (
            self._count(_WITH_STATUS, "awaiting_approval"),
            self._count(_WITH_STATUS, "completed"),
            min(tasks),
            threading.active_count(),
            self._count(_CONNECTIONS),
            f"{_resident_megabytes():.1f}",
        )
        _print_row(*row)


def _print_row(*cells: object) -> None:
    print("".join(f"{cell:>13}" for cell in cells), flush=True)


def _resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


async def _measure(host: Any, bench: Bench, waiting: int, finished: int) -> None:
    await host.start()
    _print_row("waiting", "finished", "tasks", "threads", "connections", "resident MB")
    # One batch of each kind loads the code and opens the connections.
    await bench.add(_BATCH, usd=5)
    await bench.add(_BATCH, usd=500)
    await bench.report()
    await bench.add(waiting, usd=500)
    await bench.report()
    for _ in range(_READINGS):
        await bench.add(finished // _READINGS, usd=5)
        await bench.report()
    await host.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--waiting", type=int, default=10_000)
    parser.add_argument("--finished", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        os.environ.update(
            DATABASE_URL=postgres.url(), HARNESSWEAVER_HOME=folder, CHAOS_WORLD=folder
        )
        from dashboard.bootstrap import set_up_django

        set_up_django()
        from dashboard.core import served
        from dashboard.core.schema import migrate
        from dashboard.server.host import DEFAULT_CONCURRENCY, Host, load_specs

        migrate()
        host = Host(load_specs([write_spec(Path(folder))], None), DEFAULT_CONCURRENCY)
        (runtime,) = served.runtimes().values()
        with psycopg.connect(postgres.url(), autocommit=True) as database:
            asyncio.run(_measure(host, Bench(runtime, database), options.waiting, options.finished))


if __name__ == "__main__":
    main()
