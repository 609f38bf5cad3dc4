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
from tests.support.desk import CLERK, FINANCE, Desk, cause
from tests.support.families import SHAPES, TASKS, due_from

SEEDS = range(12)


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
        async with asyncio.timeout(60), asyncio.TaskGroup() as group:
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
                decision = hw.ApprovalDecision(
                    approval_id=request.approval_id, decision=answer_to(request), approver=FINANCE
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
    """Three people on a store that has only the port. Each approves whatever they are shown.

    By the seed, they share a process or not, and a channel is told of each request or not.
    """

    def __init__(self, seed):
        super().__init__(seed)
        dawdle = self.dawdle

        @hw.provider(port="ApprovalChannel", name="pager")
        class Pager:
            async def notify(self, request, env):
                await dawdle()

        port = SimpleNamespace(**self.slowed(MemoryStore(), StateStore))
        channel = {"approvals": {"use": "desk.pager"}} if seed & 1 else {}
        self.desk = Desk(store=port, tasks=TASKS, items={"providers": [Pager]}, **channel)
        self._shared = self.desk.harness if seed & 2 else None

    async def play(self, shape, *others):
        async with asyncio.timeout(60):
            waiting = await self.desk.harness.run(shape.__name__, 250, principal=CLERK)
            actors = (*[self.approve] * 3, *others)
            results = await asyncio.gather(
                *(actor(self._shared or self.desk.restart(), waiting) for actor in actors)
            )
        return results[:3]

    async def approve(self, harness, result):
        while not result.status.is_terminal:
            request = self.chance.choice(result.approvals)
            with suppress(hw.errors.AlreadyAnswered, hw.errors.NotFound):
                ids = (request.run_id, request.approval_id)
                await harness.approve(*ids, answer_to(request), approver=FINANCE)
            result = await harness.result(result.run_id)
        return result

    async def cancel(self, harness, waiting):
        for _ in range(self.chance.randrange(30)):
            await self.dawdle()
        await harness.cancel(waiting.run_id)


def answer_to(request):
    # A payment that a cancellation cuts short has an unknown outcome.
    return "stop" if request.kind == "unknown_outcome" else "approve"


@pytest.fixture(autouse=True)
def polling_at_once(monkeypatch):
    monkeypatch.setattr(watchers, "_POLL_SECONDS", 0)


@pytest.mark.parametrize("kind", [Race, PortRace])
@pytest.mark.parametrize("shape", SHAPES)
async def test_an_answer_may_come_at_any_moment(kind, shape):
    for seed in SEEDS:
        race = kind(seed)
        results = await race.play(shape)
        assert [each.error for each in results if not each.ok] == [], seed
        assert sorted(race.desk.paid) == due_from(shape), seed


@pytest.mark.parametrize("kind", [Race, PortRace])
@pytest.mark.parametrize("shape", SHAPES)
async def test_a_cancellation_may_come_at_any_moment(kind, shape):
    causes = set()
    for seed in SEEDS:
        race = kind(seed)
        results = await race.play(shape, race.cancel)
        assert [each.error for each in results if each.status == "failed"] == [], seed
        assert Counter(race.desk.paid) <= Counter(due_from(shape)), seed
        causes.add(cause(results[0]))
    assert "cancelled" in causes
