"""The durable store protocol, kept in this process's memory.

No method awaits anything, so each is one atomic step of the event loop.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from harnessweaver.contract.durable import (
    FIRST_FENCE,
    MAX_NOTICE_ATTEMPTS,
    NOTICE_GRACE,
    Announcement,
    Claim,
    CommitAck,
    DuplicateRun,
    JournalEntry,
    LeaseLost,
    NewEvent,
    Notice,
    RateLimit,
    Revision,
    RunCommit,
    SavedRequest,
    StoredRun,
    as_run_event,
    may_go_on_later,
    notice_backoff,
)
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunEvent
from harnessweaver.contract.threads import THREAD_HOLD, Placeholder, StoredThread
from harnessweaver.contract.totals import TotalReservation, TotalUse, TotalWindow
from harnessweaver.stores.ratewindows import RateWindows
from harnessweaver.stores.threads import ThreadState
from harnessweaver.stores.totals import InMemoryTotals


@dataclass(slots=True)
class Row:
    run: StoredRun
    fence: int = 0
    # A holder in the same process can't die without the store, so leases never lapse.
    leased: bool = False
    wakeups: int = 0
    cancel_requested: bool = False
    can_reopen: bool = False
    journal: list[JournalEntry] = field(default_factory=list)
    requests: dict[str, StoredRequest] = field(default_factory=dict)
    events: list[RunEvent | NewEvent] = field(default_factory=list)
    # On a store that has only the port: the request that each of the run's checkpoints named, and
    # the news for which it last woke itself.
    checkpointed_on: list[str] = field(default_factory=list)
    heard: frozenset[str] = frozenset()

    @property
    def status(self) -> RunStatus:
        return self.run.record.status

    def update_record(self, **fields: Any) -> None:
        self.run = replace(self.run, record=self.run.record.model_copy(update=fields))

    def wake(self) -> None:
        self.wakeups += 1
        if self.status == RunStatus.AWAITING_APPROVAL:
            self.update_record(status=RunStatus.PENDING)

    def take_lease(self) -> Claim | None:
        waits = self.status == RunStatus.AWAITING_APPROVAL
        if self.leased or self.run.hold or waits or self.status.is_terminal:
            return None
        self.fence += 1
        self.leased = True
        return Claim(
            run=self.run,
            fence=self.fence,
            wakeups=self.wakeups,
            cancel_requested=self.cancel_requested,
            journal=tuple(self.journal),
            requests=tuple(self.requests.values()),
            trace=[event.trace for event in self.events if event.trace is not None],
            last_seq=max((event.seq for event in self.events), default=0),
        )

    def apply(self, change: RunCommit) -> CommitAck:
        if change.fence != self.fence or not self.leased:
            raise LeaseLost(f"Run {change.run_id} was taken over by another holder.")
        waits = change.status == RunStatus.AWAITING_APPROVAL
        woken = waits and change.seen_wakeups != self.wakeups
        fields: dict[str, Any] = {
            "status": RunStatus.PENDING if woken else change.status,
            "updated_at": change.at,
        }
        if change.input is not None:
            fields["input"] = change.input[0]
        if change.result is not None:
            fields["result"] = change.result
        run = self.run
        self.run = StoredRun(
            run.record.model_copy(update=fields),
            run.app,
            run.spec_digest,
            run.resumable,
            run.input_digest,
            change.progress,
            profiles=run.profiles if change.profiles is None else change.profiles,
            hold=None if self.cancel_requested else change.hold,
        )
        self.journal.extend(change.entries)
        self.events.extend(change.events)
        self.requests.update((new.request.approval_id, new) for new in change.requests)
        self.leased = not change.release
        if change.status.is_terminal:
            self._close(change)
        return CommitAck(cancel_requested=self.cancel_requested, woken=woken)

    def _close(self, change: RunCommit) -> None:
        for approval_id, request in self.requests.items():
            self.requests[approval_id] = request.closed(change.at, keep_content=change.keep_content)
        if not change.keep_journal:
            self.journal.clear()
        error = change.result and change.result.error
        may_go_on = may_go_on_later(change.status, error and error.details.get("source"))
        self.can_reopen = may_go_on and change.keep_journal and self.run.resumable


@dataclass(slots=True)
class _Undelivered:
    notice: Notice
    due_at: datetime
    attempts: int = 0


class InMemoryRuns:
    lease_time = timedelta(seconds=15)

    def __init__(self) -> None:
        self._rows: dict[str, Row] = {}
        self._open_requests: dict[str, StoredRequest] = {}
        self._idempotency: dict[tuple[str, str, str], str] = {}
        self._samples: dict[str, OnlineSample] = {}
        self._outbox: dict[str, _Undelivered] = {}
        self._rates = RateWindows()
        self.totals = InMemoryTotals()
        self._threads: dict[str, ThreadState] = {}

    async def commit(self, change: RunCommit) -> CommitAck:
        if change.create is not None:
            self._create(change.create)
        if (row := self._rows.get(change.run_id)) is None:
            raise LeaseLost(f"Run {change.run_id} is not in this store.")
        ack = row.apply(change)
        self.totals.settle(change.shares)
        if change.requests or change.status.is_terminal:
            self._index_requests(row)
        self._post(change.notices, change.at + NOTICE_GRACE)
        await self.finish_notices(change.delivered)
        if change.sample is not None:
            self._samples[change.run_id] = change.sample
        if change.wake in self._rows:
            self._rows[change.wake].wake()
        if (thread_id := row.run.thread_id) is not None:
            return replace(ack, next_run_id=await self._commit_to_thread(thread_id, change))
        return ack

    async def _commit_to_thread(self, thread_id: str, change: RunCommit) -> str | None:
        """Returns the turn that this lets start, if any."""
        thread = self._threads.setdefault(thread_id, ThreadState())
        thread.apply(change)
        current = self._rows.get(thread.current_run_id or "")
        if current is None or current.run.hold != THREAD_HOLD:
            return None
        current.run = replace(current.run, hold=None)
        return thread.current_run_id

    async def load_thread(
        self, thread_id: str, turns: int = 0, up_to: int | None = None
    ) -> StoredThread:
        return self._threads.get(thread_id, ThreadState()).stored(turns, up_to)

    async def add_placeholders(
        self, run: StoredRun, known: int, new: Sequence[Placeholder]
    ) -> Sequence[Placeholder]:
        assert run.thread_id is not None
        return self._threads.setdefault(run.thread_id, ThreadState()).add_placeholders(known, new)

    def _create(self, run: StoredRun) -> None:
        record = run.record
        if record.run_id in self._rows:
            raise DuplicateRun("This run exists already.", run_id=record.run_id)
        if (key := record.envelope.idempotency_key) is not None:
            scope = (record.tenant, record.task or "", key)
            if (owner := self._idempotency.setdefault(scope, record.run_id)) != record.run_id:
                raise DuplicateRun("This idempotency key belongs to another run.", run_id=owner)
        self._rows[record.run_id] = Row(run, fence=FIRST_FENCE, leased=True)

    def _index_requests(self, row: Row) -> None:
        for approval_id, request in row.requests.items():
            if request.is_open:
                self._open_requests[approval_id] = request
            else:
                self._open_requests.pop(approval_id, None)

    def _post(self, notices: Sequence[Notice], due_at: datetime) -> None:
        self._outbox.update((notice.notice_id, _Undelivered(notice, due_at)) for notice in notices)

    async def acquire(self, run_id: str) -> Claim | None:
        row = self._rows.get(run_id)
        return row.take_lease() if row else None

    async def renew(self, fences: Mapping[str, int]) -> Mapping[str, Literal["lost", "cancel"]]:
        news: dict[str, Literal["lost", "cancel"]] = {}
        for run_id, fence in fences.items():
            row = self._rows.get(run_id)
            if row is None or row.fence != fence or not row.leased:
                news[run_id] = "lost"
            elif row.cancel_requested:
                news[run_id] = "cancel"
        return news

    async def load_run(self, run_id: str) -> StoredRun | None:
        row = self._rows.get(run_id)
        return row.run if row else None

    async def events_after(self, run_id: str, seq: int) -> Sequence[RunEvent]:
        row = self._rows.get(run_id)
        return [as_run_event(event) for event in row.events[seq:]] if row else ()

    async def journal(self, run_id: str) -> Sequence[JournalEntry]:
        row = self._rows.get(run_id)
        return tuple(row.journal) if row else ()

    async def requests(self, run_id: str) -> Sequence[StoredRequest]:
        row = self._rows.get(run_id)
        return tuple(row.requests.values()) if row else ()

    async def save_request(
        self, updated: StoredRequest, *, notices: Sequence[Notice] = (), acquire: bool = False
    ) -> SavedRequest:
        approval_id = updated.request.approval_id
        current = self._open_requests.get(approval_id)
        if current is None or current.revision != updated.revision - 1:
            return SavedRequest(saved=False)
        row = self._rows[updated.request.run_id]
        row.requests[approval_id] = updated
        self.totals.settle(updated.settled_shares)
        self._index_requests(row)
        self._post(notices, due_at=updated.request.requested_at)
        if updated.is_open:
            return SavedRequest(saved=True)
        row.wake()
        return SavedRequest(saved=True, claim=row.take_lease() if acquire else None)

    async def revise_request(
        self,
        run_id: str,
        approval_id: str,
        revise: Revision,
        *,
        announce: Announcement | None = None,
        acquire_for: str | None = None,
    ) -> SavedRequest:
        requests = await self.requests(run_id)
        stored = next((each for each in requests if each.request.approval_id == approval_id), None)
        if stored is None or not stored.is_open or (updated := revise(stored)) is None:
            return SavedRequest(saved=False, request=stored)
        notices = announce(stored, updated) if announce else ()
        acquire = acquire_for == updated.app
        outcome = await self.save_request(updated, notices=notices, acquire=acquire)
        return replace(outcome, request=updated if outcome.saved else stored)

    async def due_requests(self, now: datetime, app: str | None = None) -> Sequence[StoredRequest]:
        due = [
            request
            for request in list(self._open_requests.values())
            if request.is_due(now) and app in (None, request.app)
        ]
        return sorted(due, key=lambda request: request.due_at or now)

    async def request_cancel(self, run_id: str) -> bool:
        row = self._rows.get(run_id)
        if row is None or row.status.is_terminal:
            return False
        row.cancel_requested = True
        row.run = replace(row.run, hold=None)
        row.wake()
        return True

    async def reopen(self, run_id: str) -> bool:
        row = self._rows.get(run_id)
        if row is None or not row.can_reopen:
            return False
        row.can_reopen = row.cancel_requested = False
        row.update_record(status=RunStatus.PENDING, result=None)
        return True

    async def reserve_rate(
        self, token: str, limits: Sequence[RateLimit], now: datetime
    ) -> RateLimit | None:
        return self._rates.reserve(token, limits, now)

    async def release_rate(self, token: str) -> None:
        self._rates.release(token)

    async def use_of_totals(self, windows: Sequence[TotalWindow], key: str) -> Sequence[TotalUse]:
        return self.totals.use(windows, key)

    async def reserve_totals(self, reservation: TotalReservation) -> Sequence[TotalUse]:
        self._check_lease(reservation.run_id, reservation.fence)
        return self.totals.reserve(reservation)

    def _check_lease(self, run_id: str, fence: int) -> None:
        row = self._rows.get(run_id)
        if row is None or row.fence != fence or not row.leased:
            raise LeaseLost(f"Run {run_id} was taken over by another holder.")

    async def claim_notices(self, app: str, now: datetime) -> Sequence[Notice]:
        due = [u for u in list(self._outbox.values()) if u.notice.app == app and u.due_at <= now]
        for undelivered in due:
            undelivered.attempts += 1
            undelivered.due_at = now + notice_backoff(undelivered.attempts)
            if undelivered.attempts >= MAX_NOTICE_ATTEMPTS:
                del self._outbox[undelivered.notice.notice_id]
        return [undelivered.notice for undelivered in due]

    async def finish_notices(self, notice_ids: Sequence[str]) -> None:
        for notice_id in notice_ids:
            self._outbox.pop(notice_id, None)
