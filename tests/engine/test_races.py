"""People and other workers act between any two of a process's calls to the store."""

import asyncio
import copy
import inspect
import random
from collections import Counter
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

import harnessweaver as hw
from harnessweaver.contract.durable import DurableStore
from harnessweaver.contract.ports import StateStore
from harnessweaver.engine import answer_request, cancel_run, read_result
from harnessweaver.engine.state import watchers
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from tests.support.desk import CLERK, FINANCE, Desk, cause, handled_by

SEEDS = range(12)


async def pays(s, usd):
    await s.tool("refund", usd=usd)


async def pays_twice(s, usd):
    await pays(s, usd)
    await pays(s, usd + 1)


async def pays_side_by_side(s, usd):
    await asyncio.gather(pays(s, usd), pays(s, usd + 1))


async def has_a_child(s, usd):
    await s.run("pays_twice", usd)


async def has_a_grandchild(s, usd):
    await s.run("has_a_child", usd)


async def has_two_children(s, usd):
    await asyncio.gather(s.run("pays", usd), s.run("pays", usd + 1))


async def pays_beside_a_child(s, usd):
    await asyncio.gather(pays(s, usd), s.run("pays", usd + 1))


async def pays_after_a_child_beside_a_slow_task(s, usd):
    async def after_a_child():
        await s.run("pays", usd)
        await pays(s, 7)

    async def slowly():
        for _ in range(300):
            await asyncio.sleep(0)
        await pays(s, usd + 1)

    await asyncio.gather(after_a_child(), slowly())


SHAPES = (
    pays_twice,
    pays_side_by_side,
    has_a_child,
    has_a_grandchild,
    has_two_children,
    pays_beside_a_child,
    pays_after_a_child_beside_a_slow_task,
)
TASKS = {
    handler.__name__: {"runner": {"use": "session", "handler": handler}}
    for handler in (pays, *SHAPES)
}


def due_from(shape):
    return [7, 250, 251] if shape is pays_after_a_child_beside_a_slow_task else [250, 251]


class Dawdler:
    def __init__(self, seed):
        self.chance = random.Random(seed)

    async def dawdle(self):
        # Now and then for so long that another process gets through a whole pass.
        for _ in range(self.chance.choices((1, 8, 40, 1500), (70, 20, 8, 2))[0]):
            await asyncio.sleep(0)

    def slowed(self, store, protocol):
        """The protocol's methods, each of which takes a seeded while to reach the store."""

        async def slowly(name, *arguments, **options):
            await self.dawdle()
            return await getattr(store, name)(*arguments, **options)

        methods = inspect.getmembers(protocol, inspect.iscoroutinefunction)
        return {name: partial(slowly, name) for name, _ in methods}


class Race(Dawdler):
    """Two workers, a person and a caller on one durable store."""

    def __init__(self, seed):
        super().__init__(seed)
        # The copy shares the rows. What one call does inside the store stays in one piece.
        store = MemoryStore()
        self.store = copy.copy(store)
        vars(self.store).update(self.slowed(store, DurableStore))
        self.desk = Desk(store=self.store, tasks=TASKS)
        self.caller = self.desk.harness

    def runs(self, *statuses):
        return [run_id for run_id, row in self.store._rows.items() if row.status in statuses]

    @property
    def is_over(self):
        return not self.runs("pending", "running", "awaiting_approval")

    async def play(self, shape, *others):
        self.run_id = await self.desk.runtime.enqueue(shape.__name__, 250, principal=CLERK)
        async with asyncio.timeout(20), asyncio.TaskGroup() as group:
            for actor in (self.work, self.work, self.approve, self.follow, *others):
                group.create_task(actor())
        return [await read_result(self.store, run_id) for run_id in self.store._rows]

    async def work(self):
        self.desk.restart()
        runtime = self.desk.runtime
        while not self.is_over:
            await self.dawdle()
            if queued := self.runs("pending"):
                await runtime.advance(self.chance.choice(queued))

    async def approve(self):
        while not self.is_over:
            await self.dawdle()
            if asked := list(self.store._open_requests.values()):
                request = self.chance.choice(asked).request
                # A payment that a cancellation cuts short has an unknown outcome.
                answer = "stop" if request.kind == "unknown_outcome" else "approve"
                decision = hw.ApprovalDecision(
                    approval_id=request.approval_id, decision=answer, approver=FINANCE
                )
                now = self.desk.clock.now()
                with suppress(hw.errors.AlreadyAnswered):
                    await answer_request(self.store, request.run_id, decision, now=now)

    async def follow(self):
        while not self.is_over:
            for result in (
                await read_result(self.store, self.run_id),
                settled := await self.caller.result(self.run_id),
            ):
                assert result.approval or result.status != "awaiting_approval"
            assert settled.status.is_terminal or settled.status == "awaiting_approval"

    async def cancel(self):
        for _ in range(self.chance.randrange(60)):
            await self.dawdle()
        runtime = self.chance.choice((None, self.desk.runtime))
        await cancel_run(self.store, self.run_id, now=self.desk.clock.now(), runtime=runtime)


class PortRace(Dawdler):
    """Three scripts on a store that has only the port. Each approves whatever it is shown."""

    def __init__(self, seed):
        super().__init__(seed)
        port = SimpleNamespace(**self.slowed(MemoryStore(), StateStore))
        self.desk = Desk(store=port, tasks=TASKS)

    async def play(self, shape):
        async with asyncio.timeout(20):
            waiting = await self.desk.harness.run(shape.__name__, 250, principal=CLERK)
            return await asyncio.gather(*(self.approve_all(waiting) for _ in range(3)))

    async def approve_all(self, result):
        harness = self.desk.restart()
        while not result.status.is_terminal:
            request = self.chance.choice(result.approvals)
            with suppress(hw.errors.AlreadyAnswered, hw.errors.NotFound):
                await harness.approve(request.run_id, request.approval_id, approver=FINANCE)
            result = await harness.result(result.run_id)
        return result


@pytest.fixture(autouse=True)
def polling_at_once(monkeypatch):
    monkeypatch.setattr(watchers, "_POLL_SECONDS", 0)


@pytest.mark.parametrize("shape", SHAPES)
async def test_an_answer_may_come_at_any_moment(shape):
    for seed in SEEDS:
        race = Race(seed)
        results = await race.play(shape)
        assert [each.error for each in results if not each.ok] == [], seed
        assert sorted(race.desk.paid) == due_from(shape), seed


@pytest.mark.parametrize("shape", SHAPES)
async def test_scripts_may_answer_at_once_on_a_plain_store(shape):
    for seed in SEEDS:
        race = PortRace(seed)
        assert [each.error for each in await race.play(shape) if not each.ok] == [], seed
        assert sorted(race.desk.paid) == due_from(shape), seed


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_cancellation_may_come_at_any_moment(shape):
    causes = set()
    for seed in SEEDS:
        race = Race(seed)
        results = await race.play(shape, race.cancel)
        assert [each.error for each in results if each.status == "failed"] == [], seed
        assert Counter(race.desk.paid) <= Counter(due_from(shape)), seed
        causes.add(cause(results[0]))
    assert "cancelled" in causes


def on_sqlite():
    return Desk(store=SqliteStore(SqliteConfig(path=":memory:")), tasks=TASKS)


def first_let(monkeypatch, store, name, act, when=lambda *_: True):
    """Another process acts just before this one's next such call of the store."""
    call = getattr(store, name)

    async def later(*arguments):
        if when(*arguments):
            monkeypatch.setattr(store, name, call)
            await act(*arguments)
        return await call(*arguments)

    monkeypatch.setattr(store, name, later)


def approve(harness, request):
    return harness.approve(request.run_id, request.approval_id, approver=FINANCE)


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

    desk, has_paid = on_sqlite(), asyncio.Event()
    here = desk.restart(tasks=TASKS | handled_by(parent))
    has_paid.set()
    waiting = await desk.run()
    own, of_child = sorted(waiting.approvals, key=lambda each: each.run_id != waiting.run_id)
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
