"""The second store protocol: journals, leases, votes and the outbox.

A run has one writer at a time, the holder of its lease. Everyone else only *wakes* it: that adds
one to its wake-up count and, if it is `awaiting_approval`, makes it `pending` and queues it.
Leases run on the store's own time; every other time comes from the run's clock.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

from harnessweaver.contract.approvals import ApprovalRequest
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import InternalError
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.contract.governance import SPEND_LIMITS
from harnessweaver.contract.models import StreamChunk
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunEvent, RunRecord, RunResult, TraceEvent
from harnessweaver.contract.threads import Placeholder, Seen, StoredThread, thread_id
from harnessweaver.contract.totals import ShareState

# Stored with every payload, so that a later release knows how to read it.
FORMAT_VERSION = 2
# The fence of the lease that a creating commit takes.
FIRST_FENCE = 1
# How long a notice belongs to whoever wrote or claimed it, before someone else delivers it.
NOTICE_GRACE = timedelta(seconds=20)
MAX_NOTICE_ATTEMPTS = 12
# A run that was at work in this many crashes, without waiting or ending in between, is failed.
MOST_CRASHES = 4


class LeaseLost(InternalError):
    """Another process took the run over. Nothing of the commit was written."""


class DuplicateRun(InternalError):
    """The run's id or idempotency key is taken; `details["run_id"]` is the owner."""


@dataclass(frozen=True, slots=True)
class JournalEntry:
    """One row of a run's journal. A store keeps every field as it is given."""

    place: str
    kind: str
    digest: str
    value: Json = None
    # Where in the run's code the call was made. Only a call's first row has it, from format 2 on.
    origin: str = ""


class NewEvent(NamedTuple):
    """A RunEvent on its way to a store. Most are never read, so no model is built until one is."""

    run_id: str
    seq: int
    at: datetime
    type: Literal["status", "trace", "chunk", "approval"]
    status: RunStatus | None = None
    trace: TraceEvent | None = None
    chunk: StreamChunk | None = None
    approval: ApprovalRequest | None = None


def as_run_event(event: RunEvent | NewEvent) -> RunEvent:
    return event if isinstance(event, RunEvent) else RunEvent(**event._asdict())


@dataclass(frozen=True, slots=True)
class Notice:
    """A row of the outbox. `channel` is the channel's path in the spec."""

    notice_id: str
    run_id: str
    app: str
    channel: str
    # None for the notice that a run has ended.
    approval_id: str | None = None


def may_go_on_later(status: str, source: object) -> bool:
    """Whether a run that ended so can be retried. `source` is the control that stopped it.

    What a control has refused stays refused, unless it was a spend limit, which can be raised.
    """
    return status == RunStatus.FAILED or (status == RunStatus.BLOCKED and source == SPEND_LIMITS)


def notice_backoff(attempts: int) -> timedelta:
    """How long after its latest attempt an undelivered notice is due again."""
    return min(NOTICE_GRACE * (1 << attempts), timedelta(hours=1))


@dataclass(frozen=True, slots=True)
class StoredRun:
    """`record.result` holds no trace: that is in the events."""

    record: RunRecord
    app: str
    spec_digest: str
    # False for inline sessions and instrumented clients, which only their own process can finish.
    resumable: bool = True
    input_digest: str = ""
    # The engine's own state: meter, labels, time left. Opaque to the store.
    progress: JsonObject = field(default_factory=dict)
    # The stored profiles that governed it, each as `name@version`.
    profiles: tuple[str, ...] = ()
    # Why a pending run is not queued: a pause switch's key, or a reason of the store's own.
    hold: str | None = None

    @property
    def thread_id(self) -> str | None:
        env = self.record.envelope
        if env.thread is None:
            return None
        return thread_id(self.app, env.tenant, env.principal.id, env.end_user, env.task, env.thread)


@dataclass(frozen=True, slots=True)
class Claim:
    """A lease on a run, with everything needed to go on with it. That leaves out its result."""

    run: StoredRun
    fence: int
    wakeups: int = 0
    cancel_requested: bool = False
    journal: Sequence[JournalEntry] = ()
    requests: Sequence[StoredRequest] = ()
    trace: Sequence[TraceEvent] = ()
    # The number of the run's latest event.
    last_seq: int = 0
    # How many of its holders have let their lease lapse since the run last waited or ended.
    crashes: int = 0


@dataclass(slots=True)
class RunCommit:
    """One transaction's worth of a run's writes. All of it is stored, or none."""

    run_id: str
    fence: int
    at: datetime
    status: RunStatus
    progress: JsonObject
    # Inserts the run, with the fence FIRST_FENCE, and claims its envelope's idempotency key.
    create: StoredRun | None = None
    # A 1-tuple replaces the stored input with what the guards left of it.
    input: tuple[Json] | None = None
    profiles: tuple[str, ...] | None = None
    entries: Sequence[JournalEntry] = ()
    events: Sequence[RunEvent | NewEvent] = ()
    requests: Sequence[StoredRequest] = ()
    notices: Sequence[Notice] = ()
    delivered: Sequence[str] = ()
    # The new states of calls' shares of running totals, by their keys.
    shares: Mapping[str, ShareState] = field(default_factory=dict)
    result: RunResult | None = None
    sample: OnlineSample | None = None
    # If the status is awaiting_approval but the run was woken since, it is stored as pending.
    seen_wakeups: int = 0
    # Gives the lease up. A run that is left pending is queued, unless `hold` is set.
    release: bool = False
    # THREAD_HOLD also puts the run at the end of its thread's turns, unless it is among them. The
    # store lifts that hold from the first turn that hasn't ended, in this commit or a later one.
    hold: str | None = None
    # For the run's thread: what the run has read, and with a terminal status its messages.
    seen: Seen | None = None
    said: Sequence[JsonObject] = ()
    # With a terminal status every request becomes `closed(at, keep_content=keep_content)`, and
    # the journal, this commit's entries included, is deleted unless `keep_journal`.
    keep_journal: bool = False
    keep_content: bool = False
    # Closing would change none of the run's requests, so the store needn't read them.
    requests_are_closed: bool = False
    # Whether the kept journal is a recording that can be replayed.
    recorded: bool = False
    # A parent run to wake in the same transaction.
    wake: str | None = None
    # The run as its holder claimed or created it, so that a store needn't read it before writing.
    # A commit that has this must have a status event if it changes the status.
    held: StoredRun | None = None
    # Tells a commit that is sent again, its answer having been lost, from the next one.
    mark: str = field(default_factory=lambda: os.urandom(8).hex(), init=False, compare=False)
    # A store sets this once it has begun to write the commit.
    was_sent: bool = field(default=False, init=False, compare=False)


@dataclass(frozen=True, slots=True)
class CommitAck:
    cancel_requested: bool = False
    # The run meant to wait, but was woken meanwhile and is pending.
    woken: bool = False
    # The next turn of the run's thread, which may start now and which no dispatcher will start.
    next_run_id: str | None = None


@dataclass(frozen=True, slots=True)
class SavedRequest:
    saved: bool
    claim: Claim | None = None
    # From `revise_request`: the request as it was saved or else as it was found, if it exists.
    request: StoredRequest | None = None


# Gives an open request's next revision, or None to leave it. It may be called on any thread.
Revision: TypeAlias = Callable[[StoredRequest], StoredRequest | None]
Announcement: TypeAlias = Callable[[StoredRequest, StoredRequest], Sequence["Notice"]]


@dataclass(frozen=True, slots=True)
class RateLimit:
    """At most `count` reservations under `key` in any period of `window`."""

    key: str
    count: int
    window: timedelta


@runtime_checkable
class DurableStore(Protocol):
    """Any method may raise StoreUnavailable. Returning means that the write is durable."""

    # The engine renews its leases eight times within this span.
    lease_time: timedelta

    async def commit(self, change: RunCommit) -> CommitAck:
        """Write if `change.fence` is the run's fence and its lease was not released.

        Extends the lease. Raises LeaseLost or DuplicateRun.
        """

    async def acquire(self, run_id: str) -> Claim | None:
        """Lease a pending or running run that has no hold and no live lease, with a new fence."""

    async def renew(self, fences: Mapping[str, int]) -> Mapping[str, Literal["lost", "cancel"]]:
        """Extend these runs' leases, and name the ones that were lost or asked to cancel."""

    async def load_run(self, run_id: str) -> StoredRun | None: ...

    async def events_after(self, run_id: str, seq: int) -> Sequence[RunEvent]:
        """Events are numbered from 1, so a `seq` of 0 gives them all."""

    async def journal(self, run_id: str) -> Sequence[JournalEntry]: ...

    async def requests(self, run_id: str) -> Sequence[StoredRequest]:
        """Open and closed, oldest first."""

    async def save_request(
        self, updated: StoredRequest, *, notices: Sequence[Notice] = (), acquire: bool = False
    ) -> SavedRequest:
        """Replace an open request whose revision is one less; of any racers one is saved.

        In the same transaction: the audit row, the notices (due at once) and, if the request
        is no longer open, the run's wake-up. With `acquire`, the caller then gets the run's
        lease where it is free, instead of the run being queued.
        """

    async def revise_request(
        self,
        run_id: str,
        approval_id: str,
        revise: Revision,
        *,
        announce: Announcement | None = None,
        acquire_for: str | None = None,
    ) -> SavedRequest:
        """Read a request and `save_request` its revision, acquiring a run of that app.

        `announce` gives the notices, from the request before and after.
        """

    async def due_requests(self, now: datetime, app: str | None = None) -> Sequence[StoredRequest]:
        """Some of the requests whose `due_at` is at or before `now`, earliest first."""

    async def request_cancel(self, run_id: str) -> bool:
        """Flag an unfinished run, lift its hold and wake it. False if it has ended."""

    async def reopen(self, run_id: str) -> bool:
        """Queue a resumable run again, if it `may_go_on_later` and has kept its journal."""

    async def load_thread(
        self, thread_id: str, turns: int = 0, up_to: int | None = None
    ) -> StoredThread:
        """With its latest `turns` that left messages, of those at positions `up_to` at most."""

    async def add_placeholders(
        self, run: StoredRun, known: int, new: Sequence[Placeholder]
    ) -> Sequence[Placeholder]:
        """Append to those of the run's thread if it has just `known`. Returns all that it has."""

    async def reserve_rate(
        self, token: str, limits: Sequence[RateLimit], now: datetime
    ) -> RateLimit | None:
        """Reserve under every limit, or return one that is full. A token counts only once."""

    async def release_rate(self, token: str) -> None: ...

    async def claim_notices(self, app: str, now: datetime) -> Sequence[Notice]:
        """Take due notices, count an attempt on each, and put it off by `notice_backoff`.

        A notice written by `commit` is first due NOTICE_GRACE after the commit's `at`. One that
        has had MAX_NOTICE_ATTEMPTS is never due again.
        """

    async def finish_notices(self, notice_ids: Sequence[str]) -> None: ...


@runtime_checkable
class ListsRecordings(Protocol):
    async def recorded_runs(
        self, app: str, *, limit: int, tenant: str | None = None, task: str | None = None
    ) -> Sequence[tuple[str, str]]:
        """The id and tenant of ended runs that can be replayed, newest first."""


@runtime_checkable
class KeepsFingerprintKey(Protocol):
    async def fingerprint_key(self) -> str:
        """A random secret, made on first use, and from then on the same in every process."""


@runtime_checkable
class KeepsThreads(Protocol):
    """What a store with only the port's methods needs besides, for runs to name a thread."""

    async def get_thread(self, thread_id: str) -> tuple[int, JsonObject] | None:
        """Its revision and its value."""

    async def put_thread(self, thread_id: str, revision: int, value: JsonObject) -> bool:
        """Store it only if the stored revision is one less, or if this is the first."""
