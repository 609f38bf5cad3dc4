"""On a store that has only the StateStore port, a run passes between processes as a checkpoint."""

import asyncio
from datetime import timedelta

import pytest

import harnessweaver as hw
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from tests.support.desk import CLERK, FINANCE, Desk, handled_by
from tests.support.families import (
    TASKS,
    has_a_child,
    has_a_grandchild,
    has_two_children,
    pays,
    pays_beside_a_child,
    pays_twice,
)
from tests.support.shapes import first_let, many_turns


def on_sqlite(handler=pays):
    return Desk(store=SqliteStore(SqliteConfig(path=":memory:")), tasks=TASKS | handled_by(handler))


def approve(harness, request):
    return harness.approve(request.run_id, request.approval_id, approver=FINANCE)


def own_first(waiting):
    return sorted(waiting.approvals, key=lambda each: each.run_id != waiting.run_id)


async def test_a_checkpoint_that_was_read_before_a_whole_pass_can_not_be_claimed(monkeypatch):
    async def parent(s, usd):
        async def after_a_child():
            await s.run("pays", 300)
            await pays(s, 7)
            has_paid.set()

        async def own():
            await has_paid.wait()
            await pays(s, 250)

        await asyncio.gather(after_a_child(), own())

    desk, has_paid = on_sqlite(parent), asyncio.Event()
    here = desk.harness
    has_paid.set()
    waiting = await desk.run()
    own, of_child = own_first(waiting)
    has_paid.clear()
    first_let(
        monkeypatch, desk.store, "claim_approval", lambda *_: approve(desk.restart(), of_child)
    )
    assert ((await approve(here, own)).status, desk.paid) == ("completed", [300, 7, 250])


@pytest.mark.parametrize("shape", [has_two_children, has_a_grandchild])
async def test_a_parent_hears_of_a_child_that_moved_on_before_it_began_to_wait(monkeypatch, shape):
    desk = on_sqlite()
    first_let(
        monkeypatch,
        desk.store,
        "put_checkpoint",
        lambda checkpoint: approve(desk.restart(), checkpoint.approval),
        when=lambda checkpoint: checkpoint.task == shape.__name__,
    )
    waiting = await desk.harness.run(shape.__name__, 250, principal=CLERK)
    [left] = waiting.approvals
    assert (desk.paid, left.call.arguments) == ([250], {"usd": 251})


async def test_a_run_that_ends_elsewhere_as_soon_as_it_waits_stays_ended(monkeypatch):
    desk, put = on_sqlite(), SqliteStore.put_checkpoint

    async def put_and_stand_still(checkpoint):
        await put(desk.store, checkpoint)
        await approve(desk.restart(), checkpoint.approval)

    monkeypatch.setattr(desk.store, "put_checkpoint", put_and_stand_still)
    run_id = (await desk.harness.run("pays", 250, principal=CLERK)).run_id
    assert ((await desk.harness.result(run_id)).status, desk.paid) == ("completed", [250])


def pausing(handler):
    """The handler, which stands still at the top of its second pass; and the events for that."""
    passes, has_paused, go_on = [], asyncio.Event(), asyncio.Event()

    async def paused(s, usd):
        passes.append(usd)
        if len(passes) == 2:
            has_paused.set()
            await go_on.wait()
        await handler(s, usd)

    return paused, has_paused, go_on


@pytest.mark.timeout(60)
async def test_a_parent_that_its_child_has_woken_can_be_answered():
    parent, has_paused, go_on = pausing(pays_beside_a_child)
    desk = on_sqlite(parent)
    own, of_child = own_first(await desk.run(250))
    harness = desk.restart()
    first = asyncio.create_task(approve(harness, of_child))
    await has_paused.wait()
    second = asyncio.create_task(approve(harness, own))
    await many_turns()
    go_on.set()
    await first
    assert ((await second).status, desk.paid) == ("completed", [251, 250])


async def test_a_cancellation_reaches_a_run_that_its_own_process_is_just_claiming(monkeypatch):
    async def cancel(_):
        cancellations.append(asyncio.create_task(harness.cancel(waiting.run_id)))
        await asyncio.wait(cancellations, timeout=0.05)

    desk, cancellations = on_sqlite(pays_twice), []
    waiting, harness = await desk.run(250), desk.restart()
    first_let(monkeypatch, desk.store, "events", cancel)
    await approve(harness, waiting.approval)
    assert (await cancellations[0]).status == "cancelled"


async def test_a_child_at_work_elsewhere_starts_no_write_once_its_parent_is_cancelled():
    child, has_paused, go_on = pausing(pays_twice)
    desk = on_sqlite(has_a_child)
    desk.restart(tasks=desk.sections["tasks"] | {"pays_twice": handled_by(child)["refund"]})
    waiting = await desk.run(250)
    approving = asyncio.create_task(approve(desk.restart(), waiting.approval))
    await has_paused.wait()
    assert (await desk.restart().cancel(waiting.run_id)).status == "cancelled"
    go_on.set()
    assert ((await approving).status, desk.paid) == ("cancelled", [])


@pytest.mark.parametrize("door", ["result", "resume", "answer", "answer through the parent"])
async def test_whoever_finds_a_childs_request_expired_takes_its_parent_on(door):
    async def parent(s, usd):
        await s.run("pays", usd)
        await pays(s, 7)

    desk = on_sqlite(parent)
    waiting = await desk.run(250)
    request, harness = waiting.approval, desk.restart()
    desk.clock.advance(timedelta(days=400))
    if door.startswith("answer"):
        run_id = request.run_id if door == "answer" else waiting.run_id
        with pytest.raises(hw.errors.AlreadyAnswered):
            await harness.approve(run_id, request.approval_id, approver=FINANCE)
    else:
        await getattr(harness, door)(request.run_id)
    assert ((await desk.restart().resume(waiting.run_id)).status, desk.paid) == ("completed", [7])


@pytest.mark.parametrize("is_approved_first", [False, True])
async def test_a_child_learns_that_another_process_has_lifted_its_bar(
    monkeypatch, is_approved_first
):
    def deploy(usd):
        async def parent(s, input):
            await asyncio.gather(pays(s, 250), s.run("pays", usd))

        return desk.restart(tasks=TASKS | handled_by(parent))

    def roll_back():
        return deploy(300).approve(
            held.run_id, held.approval.approval_id, "retry", approver=FINANCE
        )

    async def start_rolling_back(_):
        is_sought = asyncio.Event()

        async def note(_):
            is_sought.set()

        first_let(monkeypatch, desk.store, "get_checkpoint", note, when=of_child.run_id.__eq__)
        rollbacks.append(asyncio.create_task(roll_back()))
        await is_sought.wait()

    desk, rollbacks = on_sqlite(), []
    deploy(300)
    own, of_child = own_first(await desk.run())
    held = await approve(deploy(1), own)
    if is_approved_first:
        first_let(monkeypatch, desk.store, "put_checkpoint", start_rolling_back)
        await approve(deploy(300), of_child)
        await asyncio.gather(*rollbacks)
    else:
        first_let(
            monkeypatch,
            desk.store,
            "put_checkpoint",
            lambda _: approve(desk.restart(), of_child),
            when=lambda checkpoint: checkpoint.run_id == held.run_id,
        )
        await roll_back()
    assert ((await deploy(300).resume(held.run_id)).status, desk.paid) == ("completed", [250, 300])
