"""Two servers and two workers on PostgreSQL."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from tests.support.faultdesk import LEASE_SECONDS, fault_desk
from tests.support.server import wait_until

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def desk(tmp_path_factory, postgres):
    url = postgres.create_database()
    with fault_desk(tmp_path_factory.mktemp("scale-out"), url) as desk:
        desk.url = url
        # With little room in each, both get their share of the runs.
        desk.workers = [desk.site.worker(desk.spec, "--concurrency", 3) for _ in range(2)]
        desk.fred = desk.site.serve(desk.spec).api(desk.keys["fred"])
        yield desk


def column(desk, run_id, name):
    with psycopg.connect(desk.url) as database:
        query = f"SELECT {name} FROM runs_run WHERE run_id = %s"
        return database.execute(query, [run_id]).fetchone()[0]


@contextmanager
def frozen(process):
    process.popen.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.popen.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("other", ["approve", "reject"])
def test_of_two_servers_that_answer_together_one_wins(desk, other):
    orders = [f"direct-{other}{number}-500" for number in range(10)]
    runs = [desk.wait_for(run_id, "awaiting_approval") for run_id in list(map(desk.start, orders))]

    with ThreadPoolExecutor(2) as both:
        for order, run in zip(orders, runs, strict=True):
            fay = both.submit(desk.answer, run)
            fred = both.submit(desk.answer, run, other, through=desk.fred)
            answers = {"fay": fay.result(), "fred": fred.result()}
            winner, loser = sorted(answers, key=lambda name: answers[name].status_code)

            assert (answers[winner].status_code, answers[loser].status_code) == (200, 409)
            assert answers[loser].json()["details"]["answered_by"] == winner
            is_approved = winner == "fay" or other == "approve"
            desk.wait_for(run["run_id"], "completed" if is_approved else "blocked")
            assert desk.calls(order).count("pay") == is_approved


def test_a_payment_that_outlasts_the_lease_is_started_once(desk):
    run_id = desk.start("direct-slow-5", held_in="pay")
    renewed_past = column(desk, run_id, "lease_until") + LEASE_SECONDS + 1

    wait_until(lambda: column(desk, run_id, "lease_until") > renewed_past)
    desk.let_go()

    desk.wait_for(run_id, "completed")
    assert desk.calls("direct-slow-5").count("pay") == 1


def test_a_frozen_worker_that_wakes_writes_and_pays_nothing(desk):
    stale, successor = desk.workers
    # With the other one stopped, both runs are in the worker that is to freeze.
    assert successor.stop() == 0
    paying = desk.start("direct-paying-5", held_in="pay")
    looking = desk.start("direct-looking-5", held_in="look")

    with frozen(stale):
        desk.let_go()
        successor.start()
        unknown = desk.wait_for(paying, "awaiting_approval")
        desk.wait_for(looking, "completed")
        commits = [column(desk, run_id, "commits") for run_id in (paying, looking)]
    # A drain ends only once the worker has done all that it will with its runs.
    assert stale.stop() == 0
    stale.start()

    assert [column(desk, run_id, "commits") for run_id in (paying, looking)] == commits
    assert "first attempt may still be alive" in unknown["approval"]["reason"]
    desk.answer(unknown, "happened", result="paid").raise_for_status()
    desk.wait_for(paying, "completed")
    assert desk.calls("direct-paying-5").count("pay") == 1
    assert desk.calls("direct-looking-5").count("pay") == 1


@pytest.mark.parametrize("task", ["direct", "child"])
def test_a_server_cancels_a_run_that_a_worker_holds(desk, task):
    order = f"{task}-cancelled-5"
    run_id = desk.start(order, held_in="look")

    desk.fred.post(f"runs/{run_id}/cancel").raise_for_status()

    desk.wait_for(run_id, "cancelled")
    desk.let_go()
    children = desk.clerk.get("runs", params={"parent": run_id}).json()["items"]
    assert [child["status"] for child in children] == ["cancelled"] * (task == "child")
    assert desk.calls(order)[-1] == "look"


def test_workers_share_a_rate_limit(desk):
    orders = [f"rationed-{number}-0" for number in range(12)]
    # Four calls that stay under way are more than one worker has room for.
    runs = [desk.start(order, held_in="look") for order in orders[:4]]
    runs += [desk.start(order) for order in orders[4:]]
    desk.let_go()

    def causes():
        read = [desk.clerk.get(f"runs/{run_id}").json() for run_id in runs]
        return all(run["ended_at"] for run in read) and [run["cause"] for run in read]

    assert wait_until(causes).count("rate_limited") == 7
    assert sum(len(desk.calls(order)) for order in orders) == 5


def test_a_worker_s_chunks_reach_another_server_while_the_model_still_speaks(desk):
    run_id = desk.start("streamed-story-0", held_in="model")
    deltas = []

    headers = {"Accept": "text/event-stream"}
    with desk.fred.stream("GET", f"runs/{run_id}/events", headers=headers) as stream:
        for line in stream.iter_lines():
            if line.startswith("data: ") and (chunk := json.loads(line[6:])["chunk"]):
                deltas.append(chunk["delta"])
                desk.let_go()

    assert deltas == ["done ", "streamed-story-0"]
