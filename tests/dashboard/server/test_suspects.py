"""Who goes when after crashes, and when a lapsed lease may be taken over, in this process."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from dashboard.core.database import in_database
from dashboard.runs.models import Run
from dashboard.server.dispatcher import Dispatcher
from dashboard.store import contact
from dashboard.store.store import DjangoStore
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine import Runtime
from harnessweaver.engine.tools.transports import native
from harnessweaver.engine.tools.transports.threads import DaemonPool
from harnessweaver.spec import load_spec
from tests.support.paydesk import PayDesk


@pytest.fixture
def desk(store, tmp_path, monkeypatch):
    desk = PayDesk(tmp_path)
    monkeypatch.setenv("PAYDESK", desk.env["PAYDESK"])
    desk.runtime = Runtime(load_spec(desk.spec), store=DjangoStore(capped=True))
    desk.dispatcher = Dispatcher({"paydesk": desk.runtime}, capacity=10)
    return desk


async def crashed(desk, task, order, times):
    """A run whose holder has just died for the last of this many times."""
    run_id = await desk.runtime.enqueue(task, order)
    await in_database(Run.objects.filter(pk=run_id).update, crashes=times - 1, lease_until=0)
    return run_id


def row_of(run_id):
    return in_database(Run.objects.get, pk=run_id)


async def test_after_one_crash_all_go_on_and_after_two_they_take_turns(desk):
    for order, times in {"once": 1, "once_too": 1, "twice": 2, "twice_too": 2}.items():
        last = await crashed(desk, "slow", order, times)

    started = await desk.dispatcher.dispatch()
    await desk.dispatcher.advance("paydesk", last)
    assert (len(started), await desk.dispatcher.dispatch()) == (3, [])
    desk.open_gate()
    await asyncio.gather(*started)
    assert desk.payments == ["once", "once_too", "twice"]

    await asyncio.gather(*await desk.dispatcher.dispatch())
    assert "twice_too" in desk.payments


async def test_a_last_chance_has_the_process_to_itself(desk):
    await desk.runtime.enqueue("slow", "before")
    before = await desk.dispatcher.dispatch()
    await crashed(desk, "tip", "suspect", 3)
    await desk.runtime.enqueue("tip", "after")

    assert await desk.dispatcher.dispatch() == []
    desk.open_gate()
    await asyncio.gather(*before)
    await asyncio.gather(*await desk.dispatcher.dispatch())
    assert desk.payments == ["before", "suspect"]

    await asyncio.gather(*await desk.dispatcher.dispatch())
    assert "after" in desk.payments


async def test_waiting_clears_the_count(desk):
    run_id = await crashed(desk, "refund", "order", 3)

    await asyncio.gather(*await desk.dispatcher.dispatch())

    row = await row_of(run_id)
    assert (row.status, row.crashes) == ("awaiting_approval", 0)
    trace = (await desk.runtime.settle(run_id)).trace
    assert [event.code for event in trace].count("recovered") == 1


@pytest.mark.parametrize(("times", "fires_hooks"), [(4, True), (5, False)])
async def test_the_guilty_run_fails_unrun_and_can_be_retried(desk, times, fires_hooks):
    run_id = await crashed(desk, "tip", "order", times)

    result = await desk.runtime.advance(run_id)

    assert (result.status, result.error.details["code"]) == ("failed", "crash_loop")
    assert any(event.hook == "run.end" for event in result.trace) == fires_hooks
    assert desk.payments == []
    assert await desk.runtime.store.reopen(run_id)
    assert (await desk.runtime.advance(run_id)).ok
    assert desk.payments == ["order"]


async def test_a_payment_still_queued_for_a_thread_at_the_drain_never_started(desk, monkeypatch):
    pool, free, queued = DaemonPool(1), threading.Event(), asyncio.Event()
    pool.submit(free.wait)
    monkeypatch.setattr(native, "tool_threads", lambda: queued.set() or pool)
    run_id = await desk.runtime.enqueue("tip", "order")
    started = await desk.dispatcher.dispatch()
    await queued.wait()

    await desk.runtime.drain(0)
    await asyncio.gather(*started)
    free.set()

    result = await Runtime(desk.runtime.spec, store=desk.runtime.store).advance(run_id)
    outcomes = [event.details["outcome"] for event in result.trace if event.code == "side_effect"]
    assert (result.status, outcomes) == ("completed", ["not_started", "done"])
    assert desk.payments == ["order"]


@pytest.mark.parametrize("trouble", ["failure", "stall"])
async def test_contact_is_steady_one_lease_after_the_database_returns(monkeypatch, trouble):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(contact, "time", SimpleNamespace(monotonic=lambda: clock.now))
    link = contact.Contact(lease=10)
    assert link.is_steady

    async def query():
        clock.now += 0.1 if trouble == "failure" else 100
        if trouble == "failure":
            raise StoreUnavailable
        assert not link.is_steady

    if trouble == "failure":
        with pytest.raises(StoreUnavailable):
            await link.watch(query())
        clock.now += 100
        assert not link.is_steady
    await link.watch(query() if trouble == "stall" else asyncio.sleep(0))

    clock.now += 9.5
    assert not link.is_steady
    clock.now += 1
    assert link.is_steady
