"""PostgreSQL goes away for many lease times under two workers, and nobody is asked anything."""

import os
import signal
import time
from contextlib import contextmanager

import psycopg
import pytest

from benchmarks.chaos_desk import World
from tests.support.faultdesk import FaultDesk
from tests.support.postgres import Postgres
from tests.support.server import Site, wait_until

pytestmark = pytest.mark.postgres

LEASE_SECONDS = 1.5


@pytest.fixture(scope="module")
def desk(tmp_path_factory, postgres):
    """On a server of its own, since it is stopped. `postgres` skips where none can be had."""
    folder = tmp_path_factory.mktemp("outages")
    world = World(folder / "world")
    env = {"CHAOS_WORLD": str(world.folder), "HARNESSWEAVER_LEASE_SECONDS": str(LEASE_SECONDS)}
    with Postgres() as database, Site(folder / "site", database.url(), **env) as site:
        desk = FaultDesk(site, world)
        desk.database = database
        # With little room in each, both get their share of the runs, and keep room for the other's.
        desk.workers = [site.worker(desk.spec, "--concurrency", 5) for _ in range(2)]
        yield desk


@contextmanager
def stopped(database):
    database.stop()
    try:
        yield
    finally:
        database.start()


@contextmanager
def unresponsive(database):
    """No connection fails, and no statement is answered: a network that drops every packet."""
    with psycopg.connect(database.url()) as connection:
        others = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        pids = [pid for (pid,) in connection.execute(f"{others} AND datname IS NOT NULL")]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def end_of(desk, run_id):
    def settled():
        run = desk.clerk.get(f"runs/{run_id}").json()
        return run.get("status") not in (None, "pending", "running") and run

    return wait_until(settled, f"{run_id} to end or wait")


@pytest.mark.parametrize(("outage", "lease_times"), [(stopped, 9), (unresponsive, 2)])
def test_payments_in_flight_outlast_an_outage(desk, outage, lease_times):
    orders = [f"payment-{outage.__name__}{number}-5" for number in range(6)]
    runs = [desk.start(order, held_in="pay") for order in orders]

    with outage(desk.database):
        # Half of the payments return during the outage, and the others after it.
        for order in orders[::2]:
            desk.world.hold(order, "pay").unlink()
        time.sleep(lease_times * LEASE_SECONDS)
    time.sleep(1.5 * LEASE_SECONDS)
    desk.let_go()

    ends = [end_of(desk, run_id) for run_id in runs]
    assert [run["status"] for run in ends] == ["completed"] * 6
    assert not [event for run in ends for event in run["trace"] if event["code"] == "recovered"]
    assert [desk.calls(order) for order in orders] == [["pay"]] * 6


def test_a_worker_stops_in_an_outage_and_its_run_is_taken_over_a_lease_after(desk):
    for worker in desk.workers:
        assert worker.stop() == 0
    holder = desk.workers[0].start(HARNESSWEAVER_DRAIN_SECONDS="0.5")
    run_id = desk.start("direct-orphan-5", held_in="look")
    desk.workers[1].start()

    with stopped(desk.database):
        desk.let_go()
        assert holder.stop() == 0

    run = end_of(desk, run_id)
    assert run["status"] == "completed"
    (recovered,) = (event["at"] for event in run["trace"] if event["code"] == "recovered")
    with psycopg.connect(desk.database.url()) as connection:
        since_start = "SELECT %s::timestamptz - pg_postmaster_start_time()"
        (waited,) = connection.execute(since_start, [recovered]).fetchone()
    assert waited.total_seconds() >= LEASE_SECONDS
