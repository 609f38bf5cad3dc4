"""The pages, with 1,000,000 runs on PostgreSQL and 100,000 on SQLite.

    python -m benchmarks.pages [postgres | sqlite] [--database URL] [--only /chat/]

A real server answers one whole page at a time over HTTP, to a reader who may see everything and
to one who may see a little. The target is 100 ms at p95. `benchmarks.history` describes the data.
Filling takes minutes, so `--database` names a scratch PostgreSQL that is filled once and kept.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2

from benchmarks.service import cpu_ms
from tests.support.postgres import Postgres
from tests.support.server import REPO, Site

TARGET_MS = 100
SAMPLES = 20
SHOP = REPO / "tests/support/shop"

_OVERLAY = """
tools:
  totals:
    - {id: daily, tools: [pay], sum: args.usd, by: "'vendor'", per: 24h, max: 20000}
    - {id: often, tools: [pay], by: "'invoice'", per: 90d, max: 5}
tasks:
  support: {runner: django.gateway, tools: [look_up, pay]}
"""
_PREPARE = """
import django, pathlib; django.setup()
from benchmarks.history import prepare; prepare({runs}, pathlib.Path("shop"))
"""
_FOR_ADMINISTRATORS = ("/manage/", "/admin/", "/audit/")


def paths(found: Mapping[str, Any]) -> list[str]:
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
        "gateway=true",
        "end_user=nobody",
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
        f"/runs/{found['run']}/",
        "/chat/",
        "/chat/?end_user=nobody",
        "/chat/shop/chat/",
        f"/chat/{found['conversation']}/",
        "/runs/gateway/",
        f"/runs/gateway/{found['shared_thread']}/",
        "/connect/shop/support/",
        "/tasks/",
        "/catalogue/",
        "/evals/",
        "/audit/",
        "/manage/spend/",
        "/manage/totals/",
        "/manage/totals/?q=vendor+7",
        "/admin/triggers/trigger/",
        f"/admin/triggers/trigger/{found['trigger']}/change/",
    ]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def fill(site: Site, runs: int) -> dict[str, Any]:
    """What `benchmarks.history.prepare` prints."""
    shutil.copytree(SHOP, site.folder / "shop")
    (site.folder / "shop/harness.history.yaml").write_text(_OVERLAY)
    site.run("migrate")
    env = {**site.env, "DJANGO_SETTINGS_MODULE": "dashboard.settings"}
    command = [sys.executable, "-c", _PREPARE.format(runs=runs)]
    return dict(json.loads(subprocess.check_output(command, env=env, cwd=site.folder)))


def time_page(client: httpx2.Client, path: str, server: int) -> tuple[list[float], float]:
    """Each request's milliseconds and the server's CPU for one, after a first that warms caches."""
    client.get(path).raise_for_status()
    taken, cpu = [], cpu_ms([server])
    for _ in range(SAMPLES):
        started = time.perf_counter()
        client.get(path).raise_for_status()
        taken.append((time.perf_counter() - started) * 1000)
    return taken, (cpu_ms([server]) - cpu) / SAMPLES


def measure(site: Site, found: Mapping[str, Any], only: str) -> None:
    server, missed = site.serve("shop", "--env", "history"), 0
    readers = found["sessions"]
    print(f"{'p50 / p95 (CPU of the server) in ms':<56}", *(f"{each:>17}" for each in readers))
    for path in (path for path in paths(found) if path.startswith(only)):
        cells = []
        for reader in ["full"] if path.startswith(_FOR_ADMINISTRATORS) else readers:
            cookies = {"sessionid": readers[reader], "zone": "Europe/Berlin"}
            with httpx2.Client(
                base_url=server.url, cookies=cookies, timeout=120, trust_env=False
            ) as client:
                taken, cpu = time_page(client, path, server.popen.pid)
            median, p95 = percentile(taken, 0.5), percentile(taken, 0.95)
            missed += p95 > TARGET_MS
            cells.append(f"{median:5.0f} /{p95:4.0f} ({cpu:3.0f})")
        print(f"{path:<56}", *cells, flush=True)
    print(f"{missed} above {TARGET_MS} ms at p95. Load average: {os.getloadavg()[0]:.1f}")


def run(name: str, runs: int, only: str, database: str | None = None) -> None:
    print(f"{name}, {runs:,} runs", flush=True)
    with tempfile.TemporaryDirectory() as folder, Site(folder, database) as site:
        measure(site, fill(site, runs), only)


def scratch_postgres() -> Postgres:
    # Pages only read, so how writes are logged just shortens the loading.
    quick_loading = {"wal_level": "minimal", "max_wal_senders": 0, "max_wal_size": "4GB"}
    return Postgres(shared_buffers="512MB", maintenance_work_mem="256MB", **quick_loading)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("storage", nargs="?", choices=["postgres", "sqlite"])
    parser.add_argument("--database", metavar="URL", help="A scratch PostgreSQL to fill and keep.")
    parser.add_argument("--only", default="/", help="How the pages' addresses begin.")
    options = parser.parse_args()
    if options.database:
        run("PostgreSQL", 1_000_000, options.only, options.database)
        return
    if options.storage != "sqlite":
        with scratch_postgres() as postgres:
            run("PostgreSQL", 1_000_000, options.only, postgres.create_database())
    if options.storage != "postgres":
        run("SQLite", 100_000, options.only)


if __name__ == "__main__":
    main()
