"""People and other workers act between any two of a process's calls to the store."""

import asyncio
import copy
import inspect
import random
from contextlib import suppress

import pytest

import harnessweaver as hw
from harnessweaver.contract.durable import DurableStore
from harnessweaver.engine import answer_request, cancel_run, read_result
from harnessweaver.engine.state import watchers
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from tests.support.desk import CLERK, FINANCE, Desk, cause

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


SHAPES = (
    pays_twice,
    pays_side_by_side,
    has_a_child,
    has_a_grandchild,
    has_two_children,
    pays_beside_a_child,
)
TASKS = {
    handler.__name__: {"runner": {"use": "session", "handler": handler}}
    for handler in (pays, *SHAPES)
}


class Race:
    """Two workers and a caller on one store, which each call takes a seeded while to reach."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        # The copy shares the rows. What one call does inside the store stays in one piece.
        store = MemoryStore()
        self.store = copy.copy(store)
        for name, _ in inspect.getmembers(DurableStore, inspect.iscoroutinefunction):
            setattr(self.store, name, self._slowed(getattr(store, name)))
        self.desk = Desk(store=self.store, tasks=TASKS)
        self.caller = self.desk.harness

    def _slowed(self, call):
        async def slowly(*arguments, **options):
            await self.dawdle()
            return await call(*arguments, **options)

        return slowly

    async def dawdle(self):
        for _ in range(self.chance.choice((1, 1, 2, 8, 40))):
            await asyncio.sleep(0)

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


@pytest.fixture(autouse=True)
def polling_at_once(monkeypatch):
    monkeypatch.setattr(watchers, "_POLL_SECONDS", 0)


@pytest.mark.parametrize("shape", SHAPES)
async def test_an_answer_may_come_at_any_moment(shape):
    for seed in SEEDS:
        race = Race(seed)
        results = await race.play(shape)
        assert [each.error for each in results if not each.ok] == [], seed
        assert sorted(race.desk.paid) == [250, 251], seed


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_cancellation_may_come_at_any_moment(shape):
    causes = set()
    for seed in SEEDS:
        race = Race(seed)
        results = await race.play(shape, race.cancel)
        assert [each.error for each in results if each.status == "failed"] == [], seed
        assert sorted(race.desk.paid) in ([], [250], [251], [250, 251]), seed
        causes.add(cause(results[0]))
    assert "cancelled" in causes
