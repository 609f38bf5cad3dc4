"""The store's methods. Each hands its work to the writing thread or to a reading one."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import ClassVar, Literal, Protocol

from django.conf import settings

from dashboard.audit import fingerprints
from dashboard.core.sql import Transaction, read
from dashboard.store import answers, creation, leases, outbox, queue, rates, reads, threads, totals
from dashboard.store.commits import Commit
from dashboard.store.contact import Contact
from dashboard.store.port import PortMethods
from dashboard.store.writer import write
from harnessweaver.contract.durable import (
    Announcement,
    Claim,
    CommitAck,
    JournalEntry,
    Notice,
    RateLimit,
    Revision,
    RunCommit,
    SavedRequest,
    StoredRun,
)
from harnessweaver.contract.governance import SpendHold, TenantControls
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunEvent
from harnessweaver.contract.threads import Placeholder, StoredThread
from harnessweaver.contract.totals import TotalReservation, TotalUse, TotalWindow
from harnessweaver.support.jsonsafe import clean_text


class ControlsSource(Protocol):
    """Where a store learns what administrators have set, and keeps account of spending."""

    async def get(self, tenant: str) -> TenantControls: ...

    def clear(self) -> None: ...

    async def reserve_spend(self, hold: SpendHold) -> None: ...

    async def settle_spend(self, hold: SpendHold, usd: Decimal | None, tokens: int) -> None: ...


class DjangoStore(PortMethods):
    """A StateStore, a DurableStore and a GovernedStore; their docstrings say what it promises.

    With `capped`, as in a server or a worker, `acquire` also refuses a run whose tenant has as
    many running as it may.
    """

    # The app `governance` sets this when Django starts.
    controls_source: ClassVar[Callable[[], ControlsSource]]

    def __init__(self, *, capped: bool = False) -> None:
        self.lease_time = timedelta(seconds=settings.HARNESSWEAVER_LEASE_SECONDS)
        self._capped = capped
        # It watches the calls that servers, workers and waiting scripts make over and over.
        self._contact = Contact(self._lease)
        self._controls = DjangoStore.controls_source()

    @property
    def _lease(self) -> float:
        return self.lease_time.total_seconds()

    async def commit(self, change: RunCommit) -> CommitAck:
        commit = Commit(change, self._lease)
        if change.create is not None:
            written = await creation.create(change.run_id, commit)
        else:
            written = await write(commit, change.run_id)
        return commit.acknowledge(written) or await write(commit.acknowledge_again, change.run_id)

    async def acquire(self, run_id: str) -> Claim | None:
        run_id = clean_text(run_id)

        def take(current: Transaction) -> Claim | None:
            if self._capped and not leases.tenant_has_room(current, run_id):
                return None
            is_steady = self._contact.is_steady
            return leases.acquire(current, run_id, self._lease, may_take_over=is_steady)

        return await self._contact.watch(write(take, run_id))

    async def renew(self, fences: Mapping[str, int]) -> Mapping[str, Literal["lost", "cancel"]]:
        renewal = partial(leases.renew, fences=dict(fences), lease=self._lease)
        return await self._contact.watch(write(renewal)) if fences else {}

    async def load_run(self, run_id: str) -> StoredRun | None:
        return await self._contact.watch(read(reads.run, run_id))

    async def events_after(self, run_id: str, seq: int) -> Sequence[RunEvent]:
        return await read(reads.events_after, run_id, seq)

    async def journal(self, run_id: str) -> Sequence[JournalEntry]:
        return await read(reads.journal, run_id)

    async def recorded_runs(
        self, app: str, *, limit: int, tenant: str | None = None, task: str | None = None
    ) -> Sequence[tuple[str, str]]:
        return await read(reads.recorded_runs, app, tenant, task, limit)

    async def requests(self, run_id: str) -> Sequence[StoredRequest]:
        return await read(reads.requests, run_id)

    async def save_request(
        self, updated: StoredRequest, *, notices: Sequence[Notice] = (), acquire: bool = False
    ) -> SavedRequest:
        request = updated.request
        save = partial(
            answers.revise_request,
            run_id=request.run_id,
            approval_id=request.approval_id,
            revise=lambda stored: updated if stored.revision == updated.revision - 1 else None,
            announce=lambda before, after: notices,
            acquire_for=updated.app if acquire else None,
            lease=self._lease,
        )
        return await write(save, request.run_id)

    async def revise_request(
        self,
        run_id: str,
        approval_id: str,
        revise: Revision,
        *,
        announce: Announcement | None = None,
        acquire_for: str | None = None,
    ) -> SavedRequest:
        save = partial(
            answers.revise_request,
            run_id=clean_text(run_id),
            approval_id=approval_id,
            revise=revise,
            announce=announce,
            acquire_for=acquire_for,
            lease=self._lease,
        )
        return await write(save, run_id)

    async def due_requests(self, now: datetime, app: str | None = None) -> Sequence[StoredRequest]:
        return await self._contact.watch(read(reads.due_requests, now, app))

    async def request_cancel(self, run_id: str) -> bool:
        return await write(
            lambda current: queue.request_cancel(current, clean_text(run_id)), run_id
        )

    async def reopen(self, run_id: str) -> bool:
        return await write(lambda current: queue.reopen(current, clean_text(run_id)), run_id)

    async def load_thread(
        self, thread_id: str, turns: int = 0, up_to: int | None = None
    ) -> StoredThread:
        return await read(threads.load, thread_id, turns, up_to)

    async def add_placeholders(
        self, run: StoredRun, known: int, new: Sequence[Placeholder]
    ) -> Sequence[Placeholder]:
        add = partial(threads.add_placeholders, run=run, known=known, new=new)
        # Sorted after the writes of runs, which is when those take their threads' locks.
        return await write(add, run.thread_id or "")

    async def reserve_rate(
        self, token: str, limits: Sequence[RateLimit], now: datetime
    ) -> RateLimit | None:
        return await write(lambda current: rates.reserve(current, token, limits, now))

    async def release_rate(self, token: str) -> None:
        await write(lambda current: rates.release(current, token))

    async def use_of_totals(self, windows: Sequence[TotalWindow], key: str) -> Sequence[TotalUse]:
        return await read(totals.use, windows, key)

    async def reserve_totals(self, reservation: TotalReservation) -> Sequence[TotalUse]:
        return await write(partial(totals.reserve, reservation=reservation), reservation.run_id)

    async def claim_notices(self, app: str, now: datetime) -> Sequence[Notice]:
        # Hosts ask every second, and mostly there is nothing worth the write lock.
        due = await read(outbox.due, app, now)
        return await write(lambda current: outbox.claim(current, due, now)) if due else []

    async def finish_notices(self, notice_ids: Sequence[str]) -> None:
        if notice_ids:
            await write(lambda current: outbox.finish(current, notice_ids))

    async def fingerprint_key(self) -> str:
        return await write(fingerprints.key_in)

    async def controls(self, tenant: str) -> TenantControls:
        return await self._controls.get(tenant)

    def forget_controls(self) -> None:
        """Make the next call read them afresh."""
        self._controls.clear()

    async def reserve_spend(self, hold: SpendHold) -> None:
        await self._controls.reserve_spend(hold)

    async def settle_spend(self, hold: SpendHold, *, usd: Decimal | None, tokens: int) -> None:
        await self._controls.settle_spend(hold, usd, tokens)
