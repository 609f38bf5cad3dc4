"""What a simulated process runs on: a loop whose time is virtual, and a store that outlives it."""

import asyncio
import inspect
import json
import selectors
from dataclasses import replace

from harnessweaver.contract.durable import DurableStore
from harnessweaver.providers.builtin.stores.memory import MemoryStore

_STORE_TIMES = (0, 0, 0, 0.001, 0.003)


class _Timeless(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "Every task waits, and no timer is set."
        # Rounded, so that sums of milliseconds that should be equal are.
        self.now = max(self.now + timeout, round(self.now + timeout, 6))
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Where another loop would sleep until its next timer, this one jumps there."""

    def __init__(self) -> None:
        self._timeless = _Timeless()
        super().__init__(self._timeless)
        # Handlers leave tasks behind whose exceptions nobody reads, as `gather` does.
        self.set_exception_handler(lambda loop, context: None)

    def time(self) -> float:
        return self._timeless.now

    def end_all_tasks(self) -> None:
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_until_complete(asyncio.wait(tasks, timeout=1))


class RemoteStore:
    """One process's connection to the store. Calls take time, and a dead process makes none."""

    lease_time = MemoryStore.lease_time

    def __init__(self, store: "Database", world) -> None:
        self._store, self._world = store, world
        self._acks = {}
        for name, _ in inspect.getmembers(DurableStore, inspect.iscoroutinefunction):
            if name != "commit":
                setattr(self, name, self._remote(getattr(store, name)))

    def _remote(self, method):
        async def call(*arguments, **keywords):
            await self._world.delay("store", _STORE_TIMES)
            return await method(*arguments, **keywords)

        return call

    async def commit(self, change):
        """As with a database, a caller that is cancelled can't tell whether it went through."""
        await self._world.delay("commit", _STORE_TIMES)
        if id(change) not in self._acks:
            entries = [replace(entry, value=_stored(entry.value)) for entry in change.entries]
            copy = replace(change, entries=entries, progress=_stored(change.progress))
            self._acks[id(change)] = (change, await self._store.commit(copy))
        await self._world.delay("commit", _STORE_TIMES)
        return self._acks[id(change)][1]


def _stored(value):
    return json.loads(json.dumps(value))


class Database(MemoryStore):
    def __init__(self) -> None:
        super().__init__()
        # Every entry that was ever committed, by run. The store drops a journal when its run ends.
        self.written = {}
        # By request, the fence that its run had when the answer came.
        self._answered_under = {}

    async def commit(self, change):
        ack = await super().commit(change)
        self.written.setdefault(change.run_id, []).extend(change.entries)
        return ack

    async def revise_request(self, run_id, approval_id, revise, **options):
        fence = self._rows[run_id].fence
        outcome = await super().revise_request(run_id, approval_id, revise, **options)
        if outcome.saved:
            self._answered_under[approval_id] = fence
        return outcome

    def was_claimed_since(self, answered) -> bool:
        request = answered.request
        return self._rows[request.run_id].fence > self._answered_under[request.approval_id]

    def lapse_leases(self) -> None:
        for row in self._rows.values():
            row.leased = False

    def records(self):
        """Oldest first, so the run that the case started comes before its children."""
        return [row.run.record for row in self._rows.values()]

    def wrote_after_a_child_failed(self, run_id: str) -> bool:
        """Then a retry leaves the child failed, since that write may stand in its stead."""
        failed, is_final = set(), False
        for entry in self.written[run_id]:
            if entry.kind == "child" and entry.value["status"] == "failed":
                failed.add(entry.place)
            elif entry.kind == "retry":
                failed.discard(entry.place.partition(":")[0])
            is_final |= bool(failed) and entry.kind in ("intent", "child_started")
        return is_final and bool(failed)

    def all_requests(self):
        return [stored for row in self._rows.values() for stored in row.requests.values()]
