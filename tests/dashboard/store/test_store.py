"""What django.store promises beyond the protocol."""

import asyncio
import json
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import IntegrityError, OperationalError

from dashboard.approvals.models import Request
from dashboard.audit.models import Entry
from dashboard.core.database import in_database
from dashboard.core.sql import Transaction, read
from dashboard.governance import source
from dashboard.runs.models import Run
from dashboard.store import queue
from dashboard.store.pipeline import PipelineDriver
from dashboard.store.store import DjangoStore
from dashboard.store.writer import write
from dashboard.tenancy.models import Pause, Tenant
from harnessweaver.contract.durable import DuplicateRun, JournalEntry, LeaseLost, Notice
from harnessweaver.contract.errors import ErrorInfo, InternalError, StoreUnavailable
from harnessweaver.contract.governance import GovernedStore
from harnessweaver.contract.ports import StateStore
from harnessweaver.contract.runs import Checkpoint, RecordedCall, RunEvent, RunResult
from harnessweaver.engine import sweep_requests
from tests.support.stored import (
    NOW,
    a_commit,
    a_request,
    a_run,
    an_event,
    create,
    create_waiting,
    voted,
)

HOUR = timedelta(hours=1)


def lapse_leases():
    return in_database(Run.objects.exclude(lease_until=None).update, lease_until=0)


async def audited():
    entries = await in_database(list, Entry.objects.order_by("seq"))
    return [(entry.action, entry.actor, json.loads(entry.details)) for entry in entries]


async def test_a_lapsed_lease_is_taken_over_and_fences_its_holder_out(store):
    await create(store)
    step = a_commit(events=[an_event(1)])
    await store.commit(step)
    await lapse_leases()

    assert (await store.acquire("run_1")).fence == 2
    for stale in (step, a_commit(events=[an_event(2)])):
        with pytest.raises(LeaseLost):
            await store.commit(stale)
    assert len(await store.events_after("run_1", 0)) == 1


@pytest.mark.parametrize("keeps", ["commit", "renew"])
async def test_a_holder_that_is_late_but_not_replaced_goes_on(store, keeps):
    await create(store)
    await lapse_leases()

    await (store.commit(a_commit()) if keeps == "commit" else store.renew({"run_1": 1}))

    assert await store.acquire("run_1") is None


@pytest.mark.parametrize(("key", "held"), [("k", None), (None, a_run())])
async def test_a_commit_that_is_sent_again_is_written_once(store, key, held):
    entry = JournalEntry("#0", "tool", "digest", 1)
    changes = [
        a_commit(create=a_run(idempotency_key=key), events=[an_event(1)], held=held),
        a_commit(events=[an_event(2)], entries=[entry], held=held),
        a_commit(status="awaiting_approval", requests=[a_request()], release=True),
    ]

    for change in changes:
        first, second = await asyncio.gather(store.commit(change), store.commit(change))
        assert first == second == await store.commit(change)

    assert len(await store.events_after("run_1", 0)) == 2
    assert await store.journal("run_1") == [entry]
    await store.save_request(voted(a_request()))
    assert (await store.commit(changes[-1])).woken
    assert not (await store.requests("run_1"))[0].is_open


@pytest.mark.parametrize("status", ["running", "completed"])
async def test_a_commit_that_is_sent_whole_writes_nothing_once_it_is_fenced_out(store, status):
    entry, run = JournalEntry("#0", "tool", "digest", 1), a_run()
    await create(store, run, "pending", held=run, entries=[entry])
    await lapse_leases()
    await store.acquire("run_1")
    moved = RunEvent(run_id="run_1", seq=2, at=NOW, type="status", status=status)
    fields = {"events": [an_event(1), moved], "entries": [entry], "requests_are_closed": True}

    with pytest.raises(LeaseLost):
        await store.commit(a_commit(status=status, held=run, **fields))
    with pytest.raises(DuplicateRun):
        await create(store, run, status, held=run, **fields)

    assert (await store.load_run("run_1")).record.status == "pending"
    assert (await store.events_after("run_1", 0), await store.journal("run_1")) == ([], [entry])
    await store.commit(a_commit(status=status, fence=2, held=run, **fields))
    assert (await store.load_run("run_1")).record.status == status
    assert len(await store.journal("run_1")) == (2 if status == "running" else 0)


async def test_a_commit_that_is_fenced_out_writes_none_of_its_other_parts(store):
    run, waiting = a_run(), await create_waiting(store, a_run("run_parent"))
    await create(store, run, notices=[Notice("ntc_old", "run_1", "desk", "approvals")])
    parts = {
        "requests": [a_request()],
        "notices": [Notice("ntc_new", "run_1", "desk", "approvals")],
        "delivered": ["ntc_old"],
        "wake": waiting.request.run_id,
    }

    for name, value in parts.items():
        with pytest.raises(LeaseLost):
            await store.commit(a_commit(fence=9, held=run, **{name: value}))

    due = await store.claim_notices("desk", NOW + HOUR)
    assert ([each.notice_id for each in due], await store.requests("run_1")) == (["ntc_old"], [])
    assert (await store.load_run("run_parent")).record.status == "awaiting_approval"


@pytest.mark.only_on("postgres")
async def test_a_plain_run_takes_one_round_trip_for_each_commit(store, monkeypatch):
    run, trips, exchange = a_run(), [], PipelineDriver._exchange
    monkeypatch.setattr(PipelineDriver, "_exchange", lambda self: trips.append(exchange(self)))

    await create(store, run, held=run, events=[an_event(1)])
    await store.commit(a_commit(held=run, events=[an_event(2)]))
    await store.commit(a_commit(status="completed", held=run, requests_are_closed=True))

    assert len(trips) == 3
    assert len(await store.events_after("run_1", 0)) == 2


async def test_runs_share_a_commit_and_one_failure_spares_the_others(store):
    run_ids = [f"run_{number}" for number in range(30)]
    for run_id in run_ids:
        await create(store, a_run(run_id), events=[an_event(1, run_id)])
    changes = [a_commit(run_id, events=[an_event(2, run_id)]) for run_id in run_ids]
    changes[3].events = [an_event(1, run_ids[3], again=True)]
    changes[7].fence = 9

    results = await asyncio.gather(*map(store.commit, changes), return_exceptions=True)

    failed = {n: type(result) for n, result in enumerate(results) if isinstance(result, Exception)}
    assert failed == {3: IntegrityError, 7: LeaseLost}
    counts = [len(await store.events_after(run_id, 0)) for run_id in run_ids]
    assert counts == [1 if number in failed else 2 for number in range(30)]
    transactions = await asyncio.gather(*(write(lambda current: current) for _ in range(100)))
    assert len(set(transactions)) < 100


async def test_an_outage_acknowledges_nothing(store, monkeypatch):
    def disk_is_full(_):
        raise OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "finish", disk_is_full)
        with pytest.raises(StoreUnavailable, match="disk is full"):
            await create(store)

    assert await store.load_run("run_1") is None
    await create(store)
    assert await store.load_run("run_1")


@pytest.mark.only_on("sqlite")
async def test_a_full_sqlite_file_loses_nothing(store):
    def limit_pages(pages):
        return write(lambda current: current.all(f"PRAGMA max_page_count = {pages}"))

    await create(store, events=[an_event(1)])
    large = a_commit(entries=[JournalEntry("#0", "tool", "digest", "x" * 5_000_000)])

    await limit_pages(1)
    with pytest.raises(StoreUnavailable, match="full"):
        await store.commit(large)
    await limit_pages(2**30)

    await store.commit(large)
    assert (len(await store.events("run_1")), len(await store.journal("run_1"))) == (1, 1)


async def test_text_that_a_database_cannot_hold_is_stored_all_the_same(store):
    odd = {"nul": "a\x00b", "nan": float("nan"), "valid": "é😀%s:name{now}"}
    run = a_run(input=odd, tenant="t\x00", idempotency_key="k" * 10_000)
    await create(store, run, entries=[JournalEntry("#0", "tool", "digest", "half \ud83d")])

    assert (await store.load_run("run_1")).record.input == {**odd, "nan": None}
    assert (await store.journal("run_1"))[0].value == "half \ufffd"


async def test_a_row_from_a_later_release_is_refused(store):
    await create(store)
    await in_database(Run.objects.update, origin="[99]")

    with pytest.raises(InternalError, match="Upgrade harnessweaver"):
        await store.load_run("run_1")


async def test_columns_say_what_lists_need(store):
    details = {"code": "denied", "source": "policy.rules[cap]"}
    error = ErrorInfo(code="blocked", type="RunBlocked", message="No", details=details)
    result = RunResult(
        run_id="run_1", status="blocked", error=error, usage={"input_tokens": 7}, cost_usd=0.25
    )
    await create(store, requests=[a_request()])
    await store.commit(a_commit(status="blocked", result=result, release=True, at=NOW + HOUR))

    run = await in_database(Run.objects.get, created_at=NOW, ended_at=NOW + HOUR)
    request = await in_database(Request.objects.get)

    assert (run.cause, run.cause_source) == ("denied", "policy.rules[cap]")
    assert (run.principal, run.total_tokens, run.cost_usd) == ("ana", 7, 0.25)
    assert run.stored() == await store.load_run("run_1")
    assert (request.status, request.tool, request.risk) == ("withdrawn", "pay", "high")
    assert "4111" not in request.payload


async def test_an_answer_is_audited_with_redacted_arguments(store):
    request = await create_waiting(store)
    edit = {"edited_args": {"card": "4111", "amount": 50}, "reason": "Too much"}
    after = {"card": "[CARD]", "amount": 50}

    await store.save_request(voted(request, "fin", "edited", "edit", redacted_args=after, **edit))
    await store.save_request(voted(request, "loser"))

    ((action, actor, details),) = await audited()
    assert (action, actor, details["reason"]) == ("approval.answered", "fin", "Too much")
    assert (details["before"], details["after"]) == (request.redacted_args, after)


async def test_an_answer_is_not_saved_without_its_audit_row(store, monkeypatch):
    request = await create_waiting(store)
    monkeypatch.setattr("dashboard.audit.trail._append", lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        await store.save_request(voted(request))

    assert await store.requests("run_1") == [request]
    assert (await store.load_run("run_1")).record.status == "awaiting_approval"


async def test_escalation_and_expiry_are_audited(store):
    request = a_request(expires_at=NOW + 2 * HOUR, escalate_at=NOW + HOUR, escalate_to="cfo")
    await create_waiting(store, a_run(), request)

    await sweep_requests(store, NOW + HOUR)
    await sweep_requests(store, NOW + 2 * HOUR)

    escalated, expired = await audited()
    assert (escalated[0], escalated[2]["to_role"]) == ("approval.escalated", "cfo")
    assert expired[:2] == ("approval.expired", "(runtime)")


async def test_a_capped_store_runs_no_more_than_the_tenant_may(store):
    await in_database(Tenant.objects.create, slug="acme", max_running_runs=2)
    runs = [a_run(f"run_{number}") for number in range(5)]
    for run in (*runs, a_run("run_child", parent_run_id="run_0"), a_run("run_b", tenant="other")):
        await create(store, run, "pending", release=True)
    capped = DjangoStore(capped=True)

    claims = await asyncio.gather(*(capped.acquire(run.record.run_id) for run in runs))

    assert [claim is not None for claim in claims] == [True, True, False, False, False]
    assert await capped.acquire("run_child")
    assert await capped.acquire("run_b")
    await store.request_cancel("run_4")
    assert await capped.acquire("run_4")


async def test_the_queue_gives_each_tenant_its_turn(store):
    await in_database(Tenant.objects.create, slug="capped", max_running_runs=1)
    await create(store, a_run("flood_running", tenant="flood"))
    await create(store, a_run("held", tenant="quiet"), "pending", release=True, hold="tenant")
    await create(store, a_run("foreign", app="other"), "pending", release=True)
    for run_id in ("flood_1", "flood_2", "flood_3", "capped_1", "capped_2", "quiet_1"):
        await create(store, a_run(run_id, tenant=run_id[:-2]), "pending", release=True)

    due, waiting = await read(queue.next_runs, ["desk"], 10)

    turns = [run_id[:-2] for _, run_id in due]
    assert (sorted(turns[:2]), turns[2:], waiting) == (["capped", "quiet"], ["flood"] * 3, 6)


async def test_controls_are_kept_for_a_second_at_most(store, monkeypatch):
    now = [100.0]
    monkeypatch.setattr(source, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    tenant = await in_database(Tenant.objects.create, slug="acme")
    assert not (await store.controls("acme")).paused
    await in_database(Pause.objects.create, tenant=tenant, key="tenant")

    assert not (await store.controls("acme")).paused
    now[0] += 1
    assert (await store.controls("acme")).paused == {"tenant"}


async def test_the_port_keeps_runs_events_and_recordings(store):
    record = a_run(input="hello").record
    ended = record.model_copy(update={"status": record.status.COMPLETED})
    calls = [RecordedCall(run_id="run_1", seq=seq, kind="tool", digest="a") for seq in (1, 0)]
    replacement = calls[0].model_copy(update={"digest": "b"})
    await store.put_run(record)
    await store.put_run(ended)
    await store.append_event(an_event(1))
    for call in (*calls, replacement):
        await store.append_recording(call)

    assert isinstance(store, StateStore)
    assert isinstance(store, GovernedStore)
    assert await store.get_run("run_1") == ended
    assert await store.events("run_1") == [an_event(1)]
    assert await store.recording("run_1") == [calls[1], replacement]


async def test_the_ports_claims_have_one_winner(store):
    answered = Checkpoint(run_id="run_1")
    await store.put_checkpoint(Checkpoint(run_id="run_1", approval=a_request().request))

    wins = await asyncio.gather(*(store.claim_approval(answered, "apr_1") for _ in range(4)))
    owners = [await store.claim_idempotency("acme", "refund", "k", run) for run in ("a", "b")]

    assert (sum(wins), owners) == (1, ["a", "a"])
    assert await store.get_checkpoint("run_1") == answered
    await store.delete_checkpoint("run_1")
    assert await store.get_checkpoint("run_1") is None


@pytest.mark.only_on("postgres")
async def test_a_run_and_its_job_commit_together(store):
    await write(lambda current: current.run("DELETE FROM procrastinate_jobs"))
    request = await create_waiting(store, a_run("run_answered"))
    await store.save_request(voted(request))
    await create(store, a_run("run_held"), "pending", release=True, hold="tenant")
    await create(store, a_run("run_queued"), "pending", release=True)

    def fails_after_queueing(current):
        queue.request_cancel(current, "run_held")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        await write(fails_after_queueing)

    jobs = await read(lambda sql: sql.column("SELECT args ->> 'run_id' FROM procrastinate_jobs"))
    assert sorted(jobs) == ["run_answered", "run_queued"]


async def test_a_restored_hold_outlasts_an_answer_until_it_is_released(store):
    request = await create_waiting(store)
    await in_database(Run.objects.update, hold=queue.RESTORED)

    assert (await store.save_request(voted(request), acquire=True)).claim is None
    assert not await in_database(queue.release_hold, "run_1", "tenant")
    assert await in_database(queue.release_hold, "run_1")
    assert (await store.acquire("run_1")).run == replace(await store.load_run("run_1"), hold=None)
