"""The durable protocol on top of a store that has only the StateStore port.

A run lives in this process's memory while it executes, and in its checkpoint while it waits.
Whoever wins `claim_approval` takes it from there. So approvals resume once, in any process, but
a run whose process dies in the middle of its work is not recovered.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Literal, cast

from harnessweaver.contract.durable import (
    Claim,
    CommitAck,
    DuplicateRun,
    JournalEntry,
    Notice,
    RunCommit,
    SavedRequest,
    StoredRun,
    as_run_event,
)
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.ports import StateStore
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunEvent
from harnessweaver.contract.threads import THREAD_HOLD, Placeholder, StoredThread
from harnessweaver.contract.totals import (
    KeepsTotals,
    SettlesShares,
    TotalReservation,
    TotalUse,
    TotalWindow,
)
from harnessweaver.stores.memory import InMemoryRuns, Row
from harnessweaver.stores.port_checkpoints import claim_token, next_checkpoint, row_from
from harnessweaver.stores.port_news import missed_news
from harnessweaver.stores.port_threads import PortThreads, SharedThread
from harnessweaver.stores.recordings import as_journal, as_recording

_WAITING = RunStatus.AWAITING_APPROVAL
_ENGINE_FIELDS = ("app", "spec_digest", "resumable", "input_digest", "progress")


class PortStore(InMemoryRuns):
    def __init__(self, port: StateStore, app: str) -> None:
        super().__init__()
        self.port = port
        self._app = app
        self._shared = PortThreads(port)
        self._fences = itertools.count(start=2**20, step=2**20)
        # Leases on runs that are in their checkpoints already, while their channels are told.
        self._parked: set[tuple[str, int]] = set()
        # The runs that are on their way between this process's memory and their checkpoints.
        self._in_transit: list[str] = []
        self._writing: dict[int, asyncio.Task[CommitAck]] = {}

    async def commit(self, change: RunCommit) -> CommitAck:
        # It takes several calls to the port, which a cancelled caller must not cut in half.
        if id(change) not in self._writing:
            self._writing[id(change)] = asyncio.create_task(self._commit(change))
        task = self._writing[id(change)]
        await asyncio.wait([task])
        del self._writing[id(change)]
        return task.result()

    async def _commit(self, change: RunCommit) -> CommitAck:
        if (change.run_id, change.fence) in self._parked:
            return await self._finish_parking(change)
        if change.create is not None:
            if change.create.thread_id is not None:
                self._shared.require_support()
            await self._claim_key(change.create)
        await self._wait_for_arrival(change.wake)
        with self._transit(change.run_id) if change.status == _WAITING else nullcontext():
            ack, row = await self._write(change)
        if change.wake is not None and change.wake not in self._rows:
            await self._take(change.wake)
        if row.status == _WAITING:
            await self._wake_for_news(row)
            return replace(ack, woken=change.run_id in self._rows)
        return ack

    async def _write(self, change: RunCommit) -> tuple[CommitAck, Row]:
        before = self._rows[change.run_id].status if change.run_id in self._rows else None
        ack = await super().commit(change)
        if change.shares and isinstance(self.port, SettlesShares):
            await self.port.settle_shares(change.shares)
        row = self._rows[change.run_id]
        if row.status == _WAITING and not change.release:
            self._parked.add((change.run_id, change.fence))
        if change.create is not None:
            await self._put_run(row, status=RunStatus.RUNNING)
        for event in change.events:
            await self.port.append_event(as_run_event(event))
        if change.status.is_terminal:
            await self._keep_what_outlives(row, change)
        # A run that wakes another has news for it, such as a bar that was lifted.
        has_news = change.wake is not None or change.input is not None
        if row.status != (before or RunStatus.RUNNING) or has_news:
            await self._put_run(row)
        if row.status == _WAITING:
            # Last, since any process may claim the run from here on, and write a later record.
            await self.port.put_checkpoint(next_checkpoint(row))
        if row.status == _WAITING or row.status.is_terminal or change.hold == THREAD_HOLD:
            del self._rows[change.run_id]
        if change.hold == THREAD_HOLD and row.run.thread_id is not None:
            # Only now that it is stored whole, since any process may start it from here on.
            await self._shared.revise(row.run.thread_id, lambda thread: thread.apply(change))
        return ack, row

    @contextmanager
    def _transit(self, run_id: str) -> Iterator[None]:
        self._in_transit.append(run_id)
        try:
            yield
        finally:
            self._in_transit.remove(run_id)

    async def _wait_for_arrival(self, run_id: str | None) -> None:
        """A change made on the way would be lost, or reach only one of the two places."""
        while run_id in self._in_transit:  # noqa: ASYNC110 (another event loop may be writing it)
            await asyncio.sleep(0.001)

    async def _wake_for_news(self, row: Row) -> None:
        """Another process can't wake a run that is still at work here.

        So the run looks for itself, once it is in its checkpoint. Each piece of news wakes it only
        once, since its code may no longer ask for the child that the news is of.
        """
        news = await missed_news(row, self._read)
        if news - row.heard:
            await self._take(run_id := row.run.record.run_id)
            if run_id in self._rows:
                self._rows[run_id].heard = news

    async def _commit_to_thread(self, thread_id: str, change: RunCommit) -> str | None:
        def apply(thread: SharedThread) -> str | None:
            thread.apply(change)
            return thread.current_run_id if change.status.is_terminal else None

        has_news = change.seen is not None or change.status.is_terminal
        is_due = has_news and change.hold != THREAD_HOLD
        return await self._shared.revise(thread_id, apply) if is_due else None

    async def load_thread(
        self, thread_id: str, turns: int = 0, up_to: int | None = None
    ) -> StoredThread:
        thread = await self._shared.read(thread_id)
        if thread.has_lapsed and (run_id := thread.started) and run_id not in self._rows:
            row = await self._read(run_id)
            # Its process has died. This store can't recover it, so the thread goes on without it.
            if row is None or row.status != _WAITING:
                await self._shared.revise(thread_id, lambda thread: thread.skip_if_lapsed(run_id))
                thread = await self._shared.read(thread_id)
        return thread.stored(turns, up_to)

    async def add_placeholders(
        self, run: StoredRun, known: int, new: Sequence[Placeholder]
    ) -> Sequence[Placeholder]:
        assert run.thread_id is not None
        return await self._shared.revise(run.thread_id, lambda t: t.add_placeholders(known, new))

    async def acquire(self, run_id: str) -> Claim | None:
        await self._take_queued_turn(run_id, lambda thread: thread.start(run_id))
        return await super().acquire(run_id)

    async def _take_queued_turn(self, run_id: str, win: Callable[[SharedThread], bool]) -> None:
        row = None if run_id in self._rows else await self._read(run_id)
        if row is not None and row.run.thread_id is not None and row.status == RunStatus.PENDING:
            row.events = list(await self.port.events(run_id))
            if await self._shared.revise(row.run.thread_id, win):
                row.run = replace(row.run, hold=None)
                self._rows[run_id] = row

    async def _keep_turn_alive(self, row: Row | None) -> None:
        if row is not None and row.run.thread_id is not None:
            await self._shared.revise(row.run.thread_id, SharedThread.keep_alive)

    async def _claim_key(self, run: StoredRun) -> None:
        record = run.record
        if (key := record.envelope.idempotency_key) is not None:
            task = record.task or ""
            owner = await self.port.claim_idempotency(record.tenant, task, key, record.run_id)
            if owner != record.run_id:
                await self._wait_until_stored(owner)
                raise DuplicateRun("This idempotency key belongs to another run.", run_id=owner)

    async def _wait_until_stored(self, run_id: str) -> None:
        """The winner of a key stores its run a moment after winning."""
        for _ in range(100):
            if await self.port.get_run(run_id) is not None:
                return
            await asyncio.sleep(0.05)

    async def _finish_parking(self, change: RunCommit) -> CommitAck:
        self._parked.discard((change.run_id, change.fence))
        await self.finish_notices(change.delivered)
        known = await self.port.events(change.run_id) if change.events else ()
        if known and known[-1].seq + 1 == change.events[0].seq and change.run_id not in self._rows:
            for event in change.events:
                await self.port.append_event(as_run_event(event))
        return CommitAck(woken=change.run_id in self._rows)

    async def _keep_what_outlives(self, row: Row, change: RunCommit) -> None:
        for call in as_recording(change.run_id, row.journal if change.recorded else ()):
            await self.port.append_recording(call)
        if change.sample is not None:
            await self.port.put_sample(self._samples.pop(change.run_id))
        await self.port.delete_checkpoint(change.run_id)
        record = row.run.record
        self._idempotency.pop(
            (record.tenant, record.task or "", record.envelope.idempotency_key or ""), None
        )

    async def _put_run(self, row: Row, status: RunStatus | None = None) -> None:
        engine = {name: getattr(row.run, name) for name in _ENGINE_FIELDS}
        changes = {"engine": engine, "status": status or row.status}
        await self.port.put_run(row.run.record.model_copy(update=changes))

    async def _read(self, run_id: str) -> Row | None:
        if run_id in self._rows:
            return self._rows[run_id]
        checkpoint = await self.port.get_checkpoint(run_id)
        record = await self.port.get_run(run_id)
        if record is None:
            return None
        run = replace(StoredRun(record, self._app, spec_digest=""), **record.engine)
        if checkpoint is None and record.status == RunStatus.PENDING and run.thread_id is not None:
            is_behind = run_id in (await self._shared.read(run.thread_id)).queue[1:]
            return Row(replace(run, hold=THREAD_HOLD if is_behind else None))
        if record.status.is_terminal:
            return Row(run)
        row = Row(run) if checkpoint is None else row_from(run, checkpoint)
        # The checkpoint decides: it is written after the record, and claimed before it.
        if checkpoint is not None and checkpoint.approval is not None:
            row.update_record(status=_WAITING)
        elif record.status == _WAITING:
            row.update_record(status=RunStatus.PENDING if checkpoint else RunStatus.RUNNING)
        return row

    async def _claim(self, row: Row, *, wakes: bool) -> bool:
        """Write a changed waiting run back. If that woke it, it is this process's to advance."""
        if row.status != _WAITING:
            return False
        token = claim_token(row)
        if wakes:
            row.wake()
        await self._keep_turn_alive(row)
        with self._transit(row.run.record.run_id):
            if not await self.port.claim_approval(next_checkpoint(row), token):
                return False
            if wakes:
                row.events = list(await self.port.events(row.run.record.run_id))
                # Apart from the fence of a holder here that is still telling channels.
                row.fence = next(self._fences)
                await self._put_run(row)
                self._rows[row.run.record.run_id] = row
                self._index_requests(row)
        return True

    async def _take(self, run_id: str) -> None:
        while run_id not in self._rows:
            row = await self._read(run_id)
            if row is None or row.status != _WAITING:
                return
            await self._claim(row, wakes=True)

    async def save_request(
        self, updated: StoredRequest, *, notices: Sequence[Notice] = (), acquire: bool = False
    ) -> SavedRequest:
        run_id, approval_id = updated.request.run_id, updated.request.approval_id
        await self._wait_for_arrival(run_id)
        if run_id in self._rows:
            return await super().save_request(updated, notices=notices, acquire=acquire)
        self._open_requests.pop(approval_id, None)
        row = await self._read(run_id)
        current = row.requests.get(approval_id) if row else None
        if not (row and current and current.is_open and current.revision == updated.revision - 1):
            return SavedRequest(saved=False)
        row.requests[approval_id] = updated
        if not await self._claim(row, wakes=not updated.is_open):
            return SavedRequest(saved=False)
        if updated.settled_shares and isinstance(self.port, SettlesShares):
            await self.port.settle_shares(updated.settled_shares)
        self._index_requests(row)
        self._post(notices, due_at=updated.request.requested_at)
        return SavedRequest(saved=True, claim=row.take_lease() if acquire else None)

    async def renew(self, fences: Mapping[str, int]) -> Mapping[str, Literal["lost", "cancel"]]:
        for run_id in fences:
            await self._keep_turn_alive(self._rows.get(run_id))
        return await super().renew({k: v for k, v in fences.items() if (k, v) not in self._parked})

    @property
    def keeps_totals(self) -> bool:
        return isinstance(self.port, KeepsTotals) and isinstance(self.port, SettlesShares)

    async def fingerprint_key(self) -> str:
        return await cast("KeepsTotals", self.port).fingerprint_key()

    async def use_of_totals(self, windows: Sequence[TotalWindow], key: str) -> Sequence[TotalUse]:
        return await cast("KeepsTotals", self.port).use_of_totals(windows, key)

    async def reserve_totals(self, reservation: TotalReservation) -> Sequence[TotalUse]:
        self._check_lease(reservation.run_id, reservation.fence)
        return await cast("KeepsTotals", self.port).reserve_totals(reservation)

    async def request_cancel(self, run_id: str) -> bool:
        await self._take_queued_turn(run_id, lambda thread: thread.withdraw(run_id))
        await self._take(run_id)
        while run_id in self._in_transit:
            await self._wait_for_arrival(run_id)
            await self._take(run_id)
        return await super().request_cancel(run_id)

    async def load_run(self, run_id: str) -> StoredRun | None:
        row = await self._read(run_id)
        return row.run if row else None

    async def requests(self, run_id: str) -> Sequence[StoredRequest]:
        row = await self._read(run_id)
        return tuple(row.requests.values()) if row else ()

    async def events_after(self, run_id: str, seq: int) -> Sequence[RunEvent]:
        if run_id in self._rows:
            return await super().events_after(run_id, seq)
        return [event for event in await self.port.events(run_id) if event.seq > seq]

    async def journal(self, run_id: str) -> Sequence[JournalEntry]:
        return as_journal(await self.port.recording(run_id))
