"""Each list, the inbox and the overview, with 1,000,000 runs on PostgreSQL and 100,000 on SQLite.

    python -m benchmarks.pages [postgres | sqlite]

A real server answers one whole page at a time over HTTP, to a reader who may see everything and
to one who may see a little. The target is 100 ms at p95. `benchmarks.history` describes the data.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import httpx2

from tests.support.postgres import Postgres
from tests.support.server import REPO, Site

TARGET_MS = 100
SAMPLES = 20
SPEC = REPO / "tests/support/shop/harness.yaml"

_LOAD = """
import django; django.setup()
from benchmarks.history import load; load({runs})
"""


def paths() -> list[str]:
    long_ago = datetime.now(UTC) - timedelta(days=45)
    day = f"since={long_ago:%F}T00:00Z&until={long_ago + timedelta(days=1):%F}T00:00Z"
    filters = [
        f"cursor={long_ago.timestamp():.0f}000000.run_",
        "q=run_12345",
        "status=completed",
        "status=cancelled",
        "status=failed&task=rare",
        "task=chat",
        "app=side",
        "app=none",
        "principal=person7",
        "cause=policy_denied",
        "source=none",
        "within=30d&answered=true",
        "held=true",
        day,
    ]
    return [
        "/",
        "/?within=30d",
        "/approvals/",
        "/approvals/?show=open",
        "/approvals/?show=history",
        "/escalations/",
        "/runs/",
        *(f"/runs/?{each}" for each in filters),
    ]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def fill(site: Site, runs: int) -> dict[str, str]:
    """Each reader's session key."""
    site.run("migrate")
    env = {**site.env, "DJANGO_SETTINGS_MODULE": "dashboard.settings"}
    command = [sys.executable, "-c", _LOAD.format(runs=runs)]
    return dict(json.loads(subprocess.check_output(command, env=env, cwd=site.folder)))


def time_page(client: httpx2.Client, path: str) -> list[float]:
    """In milliseconds, without a first request that warms the caches."""
    taken = []
    for _ in range(SAMPLES + 1):
        started = time.perf_counter()
        client.get(path).raise_for_status()
        taken.append((time.perf_counter() - started) * 1000)
    return taken[1:]


def measure(site: Site, sessions: dict[str, str]) -> None:
    server, missed = site.serve(SPEC), 0
    print(f"{'p50 / p95 in ms':<56}", *(f"{reader:>11}" for reader in sessions))
    for path in paths():
        cells = []
        for session in sessions.values():
            cookies = {"sessionid": session, "zone": "Europe/Berlin"}
            with httpx2.Client(base_url=server.url, cookies=cookies, trust_env=False) as client:
                taken = time_page(client, path)
            missed += percentile(taken, 0.95) > TARGET_MS
            cells.append(f"{percentile(taken, 0.5):5.0f} /{percentile(taken, 0.95):4.0f}")
        print(f"{path:<56}", *cells, flush=True)
    print(f"{missed} above {TARGET_MS} ms at p95. Load average: {os.getloadavg()[0]:.1f}")


def run(name: str, runs: int, database: str | None = None) -> None:
    print(f"{name}, {runs:,} runs", flush=True)
    with tempfile.TemporaryDirectory() as folder, Site(folder, database) as site:
        measure(site, fill(site, runs))


def scratch_postgres() -> Postgres:
    # Pages only read, so how writes are logged just shortens the loading.
    quick_loading = {"wal_level": "minimal", "max_wal_senders": 0, "max_wal_size": "4GB"}
    return Postgres(shared_buffers="512MB", maintenance_work_mem="256MB", **quick_loading)


def main() -> None:
    wanted = sys.argv[1:] or ["postgres", "sqlite"]
    if not {"postgres", "sqlite"}.issuperset(wanted):
        sys.exit(__doc__)
    if "postgres" in wanted:
        with scratch_postgres() as postgres:
            run("PostgreSQL", 1_000_000, postgres.create_database())
    if "sqlite" in wanted:
        run("SQLite", 100_000)


if __name__ == "__main__":
    main()
