"""One server on SQLite, which is killed, stopped and refused its disk."""

import resource
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support.faultdesk import fault_desk
from tests.support.server import wait_until

WHOLE_RUN = ["model", "look", "email", "pay", "model"]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with fault_desk(tmp_path_factory.mktemp("one-machine")) as desk:
        yield desk


def test_what_a_killed_server_was_doing_goes_on(desk):
    orders = ["direct-waits-500", "session-waits-500"]
    waiting = [desk.wait_for(desk.start(order), "awaiting_approval") for order in orders]
    paying = desk.start("direct-pays-5", held_in="pay")
    mailing = desk.start("direct-mails-5", held_in="email")
    hurried = desk.wait_for(desk.start("hurried-late-500"), "awaiting_approval")

    desk.server.kill()
    desk.let_go()
    expiry = datetime.fromisoformat(hurried["approval"]["expires_at"])
    wait_until(lambda: datetime.now(UTC) > expiry)
    desk.server.start()

    for order, run in zip(orders, waiting, strict=True):
        desk.answer(run).raise_for_status()
        desk.wait_for(run["run_id"], "completed")
        assert desk.calls(order) == WHOLE_RUN

    assert desk.wait_for(hurried["run_id"], "escalated")["cause"] == "approval_timeout"
    assert desk.answer(hurried).status_code == 409
    assert "pay" not in desk.calls("hurried-late-500")

    desk.wait_for(mailing, "completed")
    first, second = (line for line in desk.world.read()["direct-mails-5"] if line.what == "email")
    assert first.detail == second.detail

    unknown = desk.wait_for(paying, "awaiting_approval")
    assert desk.answer(unknown, "approve").status_code == 422
    desk.answer(unknown, "happened", result="paid").raise_for_status()
    desk.wait_for(paying, "completed")
    assert desk.calls("direct-pays-5") == WHOLE_RUN


def test_no_transaction_spans_an_outside_call(desk):
    runs = [desk.start(f"direct-in{call}-5", held_in=call) for call in WHOLE_RUN[:-1]]

    with closing(sqlite3.connect(desk.site.home / "db.sqlite3", timeout=1)) as database:
        # This waits for every other transaction, whether it writes or only reads.
        checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
        wait_until(
            lambda: database.execute(checkpoint).fetchone()[0] == 0, "the transactions to end"
        )

    desk.let_go()
    for run_id in runs:
        desk.wait_for(run_id, "completed")


def test_sigterm_lets_a_payment_finish_and_starts_nothing_more(desk):
    run_id = desk.start("direct-drained-5", held_in="pay")

    desk.server.popen.terminate()
    wait_until(lambda: not desk.server.is_listening, "the drain to begin")
    desk.let_go()

    assert desk.server.popen.wait() == 0
    assert desk.calls("direct-drained-5") == WHOLE_RUN[:-1]
    desk.server.start()
    desk.wait_for(run_id, "completed")
    assert desk.calls("direct-drained-5") == WHOLE_RUN


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="It needs Linux's prlimit.")
def test_a_disk_that_takes_no_more_gives_503_and_loses_nothing(desk):
    waiting = desk.wait_for(desk.start("direct-before-500"), "awaiting_approval")
    under_way = desk.start("direct-during-5", held_in="pay")
    again = {
        "json": {"task": "direct", "input": "direct-refused-5"},
        "headers": {"Idempotency-Key": "refused"},
    }

    server = desk.server.popen.pid
    before = resource.prlimit(server, resource.RLIMIT_FSIZE)
    resource.prlimit(server, resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        desk.let_go()
        refusals = [desk.clerk.post("runs", **again), desk.answer(waiting)]
        calls_meanwhile = desk.calls("direct-during-5")
    finally:
        resource.prlimit(server, resource.RLIMIT_FSIZE, before)

    assert [(r.status_code, r.json()["code"]) for r in refusals] == [(503, "unavailable")] * 2
    assert calls_meanwhile == WHOLE_RUN[:-1]
    desk.answer(waiting).raise_for_status()
    refused = desk.clerk.post("runs", **again).json()["run_id"]
    for run_id in (waiting["run_id"], under_way, refused):
        desk.wait_for(run_id, "completed")
    for order in ("direct-before-500", "direct-during-5", "direct-refused-5"):
        assert desk.calls(order) == WHOLE_RUN
