"""One run's code ends, blocks or hangs its process, and the other runs finish all the same."""

from contextlib import contextmanager

import pytest

from benchmarks.chaos_desk import World
from tests.support import troublemakers
from tests.support.faultdesk import FaultDesk
from tests.support.server import Site, wait_until

LEASE_SECONDS = 1.5


@contextmanager
def troubled_desk(folder, database_url=None, workers=1):
    world = World(folder / "world")
    troublemakers.write_hanging_tool(world.folder)
    env = {
        "CHAOS_WORLD": str(world.folder),
        "HARNESSWEAVER_LEASE_SECONDS": str(LEASE_SECONDS),
        "HARNESSWEAVER_DRAIN_SECONDS": "0.5",
    }
    with Site(folder / "site", database_url, **env) as site:
        desk = FaultDesk(site, world, troublemakers.TASKS)
        desk.hosts = [desk.worker() for _ in range(workers)] if database_url else [desk.server]
        yield desk


def notes_of(desk, run_id, code):
    trace = desk.clerk.get(f"runs/{run_id}").json()["trace"]
    return [event["reason"] for event in trace if event["code"] == code]


def supervise(desk, run_id):
    """Restart whatever dies until the run has ended, and return how many restarts that took."""
    restarts = 0

    def has_ended():
        nonlocal restarts
        for host in desk.hosts:
            if not host.is_alive:
                restarts += 1
                assert restarts <= 5, "The process dies at every restart."
                host.start(wait=False)
        return desk.has_ended(run_id)

    wait_until(has_ended, f"{run_id} to end")
    return restarts


def test_a_run_that_ends_its_process_fails_and_its_neighbours_finish(tmp_path, database_url):
    with troubled_desk(tmp_path, database_url) as desk:
        orders = [f"lingers-{number}-5" for number in range(3)]
        neighbours = [desk.start(order, held_in="look") for order in orders]
        guilty = desk.start("exits-a-5", held_in="look")
        desk.let_go()

        assert supervise(desk, guilty) == 4

        failed = desk.wait_for(guilty, "failed")
        assert failed["cause"] == "crash_loop"
        for order, run_id in zip(orders, neighbours, strict=True):
            desk.wait_for(run_id, "completed")
            assert desk.calls(order).count("pay") == 1
        (desk.world.folder / "mended").touch()
        desk.clerk.post(f"runs/{guilty}/retry").raise_for_status()
        desk.wait_for(guilty, "completed")
        assert desk.calls("exits-a-5").count("pay") == 1


@pytest.mark.postgres
def test_of_a_parent_and_the_child_that_ends_its_workers_the_child_fails(tmp_path, postgres):
    with troubled_desk(tmp_path, postgres.create_database(), workers=2) as desk:
        parent = desk.start("parent_of_exits-a-5")

        supervise(desk, parent)

        assert desk.wait_for(parent, "completed")["output"] == "crash_loop"


@pytest.mark.postgres
def test_code_that_blocks_the_loop_ends_and_is_named(tmp_path, postgres):
    with troubled_desk(tmp_path, postgres.create_database(), workers=2) as desk:
        neighbour = desk.start("direct-beside-5", held_in="pay")

        for_a_while = desk.start("blocks-a-3")
        desk.wait_for(for_a_while, "completed")
        for_ever = desk.start("blocks-b-3600")
        failed = desk.wait_for(for_ever, "failed")
        desk.let_go()

        assert failed["cause"] == "loop_blocked"
        for run_id in (for_a_while, for_ever):
            (note,) = notes_of(desk, run_id, "loop_blocked")
            assert "blocked the event loop" in note
            assert "troublemakers.py" in note
        assert desk.calls("blocks-a-3") == desk.calls("blocks-b-3600") == ["block"]
        desk.wait_for(neighbour, "completed")
        assert desk.calls("direct-beside-5").count("pay") == 1

        unseen = desk.start("holds_the_interpreter-c-4")
        wait_until(lambda: desk.has_ended(unseen), "the workers to stop taking it from each other")
        run = desk.clerk.get(f"runs/{unseen}").json()
        assert run["cause"] in (None, "crash_loop")
        was_taken_over = desk.calls("holds_the_interpreter-c-4").count("block") > 1
        assert (
            "blocked the event loop" in str(notes_of(desk, unseen, "recovered"))
        ) == was_taken_over
        assert desk.calls("holds_the_interpreter-c-4").count("pay") == (run["cause"] is None)


def test_a_hung_thread_does_not_outlast_the_drain(tmp_path, database_url):
    with troubled_desk(tmp_path, database_url) as desk:
        orders = ["hangs_in_step-a-0", "hangs_in_own_thread-a-0", "hangs_in_tool-a-0"]
        in_step, in_own_thread, in_tool = map(desk.start, orders)
        wait_until(lambda: all(map(desk.calls, orders)), "all to hang")

        desk.hosts[0].popen.terminate()

        assert desk.hosts[0].popen.wait(30) == 0
        (desk.world.folder / "mended").touch()
        desk.hosts[0].start()
        desk.wait_for(in_step, "completed")
        desk.wait_for(in_own_thread, "completed")
        assert desk.wait_for(in_tool, "awaiting_approval")["approval"]["kind"] == "unknown_outcome"
        assert not notes_of(desk, in_step, "recovered")
