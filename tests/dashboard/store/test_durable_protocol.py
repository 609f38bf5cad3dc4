"""What DurableStore promises, held against the in-memory reference and against django.store."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from harnessweaver.contract.durable import (
    MAX_NOTICE_ATTEMPTS,
    NOTICE_GRACE,
    CommitAck,
    DuplicateRun,
    DurableStore,
    JournalEntry,
    LeaseLost,
    Notice,
    RateLimit,
    notice_backoff,
)
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.contract.runs import RunEvent, RunResult
from harnessweaver.providers.builtin.stores.memory import MemoryStore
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

SECOND = timedelta(seconds=1)
ENTRY = JournalEntry("#0", "tool", "digest", {"call_id": "c", "output": ["é", 1.5, None]})
NOTICE = Notice("notice_1", "run_1", "desk", "approvals", "apr_1")


@pytest.fixture(params=["memory", pytest.param("django", marks=pytest.mark.django_db(True))])
def durable(request):
    return MemoryStore() if request.param == "memory" else request.getfixturevalue("store")


async def status_of(store, run_id="run_1"):
    return (await store.load_run(run_id)).record.status


async def test_a_run_is_read_back_as_it_was_written(durable):
    run = a_run(input={"order": "A1"}, attributes={"channel": "web"})
    await create(durable, run, "pending", progress={"calls": 1}, profiles=("base@1",))

    assert isinstance(durable, DurableStore)
    assert await durable.load_run("run_1") == replace(
        run, progress={"calls": 1}, profiles=("base@1",)
    )


async def test_an_unknown_run_has_nothing(durable):
    assert await durable.load_run("no\x00such") is None
    assert await durable.acquire("no\x00such") is None
    assert not await durable.events_after("none", 10**30)
    assert not await durable.journal("none")
    assert not await durable.requests("none")
    assert not await durable.request_cancel("none")
    assert not await durable.reopen("none")
    with pytest.raises(LeaseLost):
        await durable.commit(a_commit("none"))


async def test_commits_add_up_and_a_claim_carries_them(durable):
    chunk = RunEvent(run_id="run_1", seq=2, at=NOW, type="chunk", chunk={"index": 0, "delta": "a"})
    events = [an_event(1), chunk, an_event(3, tool="pay"), an_event(4)]
    second = replace(ENTRY, place="#1")
    await create(durable, events=events[:3], entries=[ENTRY])
    later = {"events": events[3:], "entries": [second], "input": ("[EMAIL]",), "at": NOW + SECOND}
    await durable.commit(a_commit(status="pending", release=True, **later))

    claim = await durable.acquire("run_1")

    assert (claim.fence, claim.last_seq, list(claim.journal)) == (2, 4, [ENTRY, second])
    assert list(claim.trace) == [event.trace for event in events if event.trace]
    assert (claim.run.record.input, claim.run.record.updated_at) == ("[EMAIL]", NOW + SECOND)
    assert list(await durable.events_after("run_1", 2)) == events[2:]


async def test_an_id_or_a_key_names_one_run(durable):
    await create(durable, a_run(idempotency_key="k"))
    await create(durable, a_run("run_other_tenant", idempotency_key="k", tenant="globex"))

    for rival in (a_run(), a_run("run_2", idempotency_key="k")):
        with pytest.raises(DuplicateRun) as refusal:
            await create(durable, rival, events=[an_event(1, rival.record.run_id)])
        assert refusal.value.details["run_id"] == "run_1"
    assert await durable.load_run("run_2") is None


async def test_a_lease_has_one_holder_and_a_stale_one_writes_nothing(durable):
    await create(durable)
    assert await durable.acquire("run_1") is None
    await durable.commit(a_commit(status="pending", release=True))
    with pytest.raises(LeaseLost):
        await durable.commit(a_commit(events=[an_event(1)]))

    claims = await asyncio.gather(*(durable.acquire("run_1") for _ in range(5)))

    assert [claim.fence for claim in claims if claim] == [2]
    with pytest.raises(LeaseLost):
        await durable.commit(a_commit(events=[an_event(1)], entries=[ENTRY]))
    assert not await durable.events_after("run_1", 0)
    assert not await durable.journal("run_1")
    assert await durable.renew({"run_1": 1, "none": 1}) == {"run_1": "lost", "none": "lost"}
    assert await durable.renew({"run_1": 2}) == {}


async def test_of_racing_answers_one_is_saved_and_wakes_the_run(durable):
    request = await create_waiting(durable)
    assert await durable.acquire("run_1") is None
    answers = [voted(request, "a"), voted(request, "b", "rejected", "reject")]

    results = await asyncio.gather(*map(durable.save_request, answers))

    winners = [answer for answer, result in zip(answers, results, strict=True) if result.saved]
    assert list(await durable.requests("run_1")) == winners
    assert await status_of(durable) == "pending"
    assert (await durable.acquire("run_1")).wakeups == 1
    assert not (await durable.save_request(voted(winners[0], "late"))).saved


async def test_a_vote_short_of_the_quorum_wakes_nothing(durable):
    request = await create_waiting(durable, a_run(), a_request(quorum=2))
    first = voted(request, "a", "pending")

    assert (await durable.save_request(first, acquire=True)).claim is None
    assert await status_of(durable) == "awaiting_approval"
    assert not (await durable.save_request(voted(request, "b"))).saved

    claim = (await durable.save_request(voted(first, "b"), acquire=True)).claim
    assert (claim.fence, claim.run.record.status) == (2, "pending")
    assert [vote.approver.id for vote in claim.requests[0].votes] == ["a", "b"]


async def test_an_answer_that_comes_before_the_release_is_not_missed(durable):
    await create(durable, requests=[a_request()])
    saved = await durable.save_request(voted(a_request()), acquire=True)

    ack = await durable.commit(a_commit(status="awaiting_approval", release=True))

    assert (saved.saved, saved.claim, ack) == (True, None, CommitAck(woken=True))
    assert (await durable.acquire("run_1")).wakeups == 1


async def test_requests_keep_their_order(durable):
    await create(durable, requests=[a_request("z"), a_request("m")])
    await durable.commit(a_commit(requests=[a_request("a"), a_request("z", description="new")]))

    stored = await durable.requests("run_1")

    assert [request.request.approval_id for request in stored] == ["z", "m", "a"]
    assert stored[0].description == "new"


async def test_due_requests_come_earliest_first(durable):
    late = a_request("late", expires_at=NOW + 2 * SECOND)
    soon = a_request("soon", expires_at=NOW + 9 * SECOND, escalate_at=NOW + SECOND)
    await create_waiting(durable, a_run(), late, soon, a_request("never"))

    assert not await durable.due_requests(NOW)
    assert list(await durable.due_requests(NOW + 2 * SECOND)) == [soon, late]
    assert list(await durable.due_requests(NOW + SECOND, "desk")) == [soon]
    assert not await durable.due_requests(NOW + SECOND, "another app")


@pytest.mark.parametrize("keep", [False, True])
async def test_the_end_closes_requests_and_drops_content(durable, keep):
    request = a_request(expires_at=NOW)
    result = RunResult(run_id="run_1", status="blocked")
    sample = OnlineSample(run_id="run_1", tenant="acme", at=NOW, status="blocked")
    await create(durable, requests=[request], entries=[ENTRY])
    end = {"result": result, "sample": sample, "entries": [replace(ENTRY, place="#1")]}
    kept = {"keep_journal": keep, "keep_content": keep, "recorded": keep}

    await durable.commit(a_commit(status="blocked", release=True, **end, **kept))

    assert list(await durable.requests("run_1")) == [request.closed(NOW, keep_content=keep)]
    assert len(await durable.journal("run_1")) == len(await durable.recording("run_1")) == 2 * keep
    assert (await durable.load_run("run_1")).record.result == result
    assert list(await durable.samples()) == [sample]
    assert not await durable.due_requests(NOW)
    assert not (await durable.save_request(voted(request))).saved
    assert await durable.acquire("run_1") is None
    assert not await durable.request_cancel("run_1")
    assert not await durable.reopen("run_1")


async def test_cancelling_reaches_the_holder_and_lifts_a_hold(durable):
    await create(durable)
    await create(durable, a_run("run_held"), "pending", release=True, hold="tenant")
    assert await durable.acquire("run_held") is None

    assert await durable.request_cancel("run_1")
    assert await durable.request_cancel("run_held")

    assert await durable.renew({"run_1": 1}) == {"run_1": "cancel"}
    ack = await durable.commit(a_commit(status="pending", release=True, hold="tenant"))
    assert ack.cancel_requested
    assert (await durable.acquire("run_1")).cancel_requested
    assert (await durable.acquire("run_held")).cancel_requested


async def test_a_child_wakes_its_parent(durable):
    await create_waiting(durable)
    await create(durable, a_run("run_child"), "completed", release=True, wake="run_1")

    assert (await durable.acquire("run_1")).wakeups == 1


@pytest.mark.parametrize(("resumable", "kept"), [(True, True), (True, False), (False, True)])
async def test_only_a_failed_run_with_its_journal_reopens(durable, resumable, kept):
    result = RunResult(run_id="run_1", status="failed")
    end = {"release": True, "keep_journal": kept, "result": result, "entries": [ENTRY]}
    await create(durable, a_run(resumable=resumable), "failed", **end)

    assert await durable.reopen("run_1") == (resumable and kept)

    assert not await durable.reopen("run_1")
    if resumable and kept:
        claim = await durable.acquire("run_1")
        assert (claim.run.record.result, list(claim.journal)) == (None, [ENTRY])


async def test_rate_limits_slide_and_count_a_token_once(durable):
    wide, narrow = RateLimit("tenant", 3, 60 * SECOND), RateLimit("ana", 1, 10 * SECOND)

    assert await durable.reserve_rate("a", [wide, narrow], NOW) is None
    assert await durable.reserve_rate("a", [wide, narrow], NOW) is None
    assert await durable.reserve_rate("b", [wide, narrow], NOW + 9 * SECOND) == narrow
    assert await durable.reserve_rate("c", [wide, narrow], NOW + 10 * SECOND) is None
    assert await durable.reserve_rate("d", [wide], NOW + 10 * SECOND) is None
    assert await durable.reserve_rate("e", [wide], NOW + 10 * SECOND) == wide
    await durable.release_rate("d")
    assert await durable.reserve_rate("e", [wide], NOW + 10 * SECOND) is None


async def test_a_notice_is_redelivered_with_backoff_and_then_given_up(durable):
    await create(durable, notices=[NOTICE])
    now = NOW + NOTICE_GRACE
    assert not await durable.claim_notices("another app", now)

    for attempt in range(1, MAX_NOTICE_ATTEMPTS + 1):
        assert not await durable.claim_notices("desk", now - SECOND)
        claims = await asyncio.gather(*(durable.claim_notices("desk", now) for _ in range(2)))
        assert [*claims[0], *claims[1]] == [NOTICE]
        now += notice_backoff(attempt)

    assert not await durable.claim_notices("desk", now + timedelta(days=9))


async def test_delivered_notices_are_gone_and_an_answers_are_due_at_once(durable):
    others = [replace(NOTICE, notice_id=name) for name in ("second", "third")]
    await create(durable, requests=[a_request()], notices=[NOTICE, others[0]])
    await durable.commit(a_commit(delivered=["notice_1"]))
    await durable.finish_notices(["second", "unknown"])
    await durable.save_request(voted(a_request()), notices=[others[1]])

    assert list(await durable.claim_notices("desk", NOW)) == [others[1]]
    assert not await durable.claim_notices("desk", NOW + NOTICE_GRACE)
