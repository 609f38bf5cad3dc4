"""Writes one RunCommit. The usual one is a fenced UPDATE and a row each of events and entries."""

import hashlib
from typing import Any, NamedTuple

from dashboard.store import outbox, payloads, queue, reads, rows, samples
from dashboard.store.hints import Change
from dashboard.store.sql import Transaction, assignments, insertion
from dashboard.store.steps import Step
from harnessweaver.contract.durable import (
    FIRST_FENCE,
    NOTICE_GRACE,
    CommitAck,
    DuplicateRun,
    LeaseLost,
    RunCommit,
    StoredRun,
)
from harnessweaver.contract.enums import RunStatus

# Long enough for a reader of the stream to finish.
CHUNK_SECONDS = 60

_STATE = "tenant, app, status, hold, resumable, commits, wakeups, cancel_requested"
_FENCED = f"""
    UPDATE runs_run SET
        commits = commits + 1, last_commit = :mark, progress = :progress, updated_at = :at,
        lease_until = {{now}} + :lease
    WHERE run_id = :run_id AND fence = :fence AND lease_until IS NOT NULL AND last_commit <> :mark
    RETURNING {_STATE}
"""
# A holder that goes on must still hold the lease, or it would start a tool beside its successor.
_REPEATED = """
    UPDATE runs_run SET lease_until = CASE
        WHEN :released OR lease_until IS NULL THEN lease_until ELSE {now} + :lease END
    WHERE run_id = :run_id AND last_commit = :mark
        AND (:released OR (fence = :fence AND lease_until IS NOT NULL))
    RETURNING status, cancel_requested
"""
_CLAIM_KEY = """
    INSERT INTO runs_idempotencykey (digest, run_id) VALUES (:digest, :run_id)
    ON CONFLICT (digest) DO UPDATE SET run_id = runs_idempotencykey.run_id RETURNING run_id
"""
_EXPIRE_CHUNKS = f"""
    chunks_until = CASE WHEN EXISTS (
        SELECT 1 FROM runs_eventbatch WHERE run_id = :run_id AND chunks
    ) THEN {{now}} + {CHUNK_SECONDS} END
"""
_NEXT_POSITION = "SELECT count(*) FROM approvals_request WHERE run_id = :run_id"


class _State(NamedTuple):
    """The run's row as the commit found it."""

    tenant: str
    app: str
    status: str
    hold: str | None
    resumable: bool
    commits: int
    wakeups: int
    cancel_requested: bool


class Commit:
    """Encodes on the caller's thread, so that the engine may go on changing what it passed."""

    def __init__(self, change: RunCommit, lease: float) -> None:
        self._change = change
        self._lease = lease
        self._progress = payloads.dump(change.progress)
        kept = change.keep_journal or not change.status.is_terminal
        self._entries = payloads.write_entries(change.entries) if change.entries and kept else ""
        self._batches = [
            (events[-1].seq, chunks, payloads.write_events(events))
            for chunks in (False, True)
            if (events := [event for event in change.events if (event.type == "chunk") == chunks])
        ]
        self._mark = self._fingerprint()

    def _fingerprint(self) -> str:
        """Tells a commit that is sent again, its answer having been lost, from the next one."""
        change = self._change
        parts = (
            (change.fence, change.at, change.status, change.release, change.hold, change.wake),
            (self._progress, self._entries, self._batches, change.input, change.profiles),
            (change.requests, change.notices, change.delivered, change.result, change.sample),
            change.create is None,
        )
        return hashlib.blake2b(payloads.dump(parts).encode(), digest_size=8).hexdigest()

    def as_step(self) -> Step | None:
        """None unless it only adds to a run that goes on running."""
        change = self._change
        extras = (
            (change.create, change.input, change.result, change.sample, change.wake, change.hold),
            (change.requests, change.notices, change.delivered, change.release),
        )
        goes_on = change.status == RunStatus.RUNNING and change.profiles is None
        if not goes_on or any(map(any, extras)) or len(self._batches) > 1:
            return None
        head = (change.run_id, change.fence, self._lease, self._mark, change.at)
        return Step(*head, self._progress, self._entries, *next(iter(self._batches), ()))

    def __call__(self, current: Transaction) -> CommitAck:
        change = self._change
        row = self._create(current, change.create) if change.create else self._fence(current)
        if row is None:
            return self._acknowledge_again(current)
        state = _State(*row)
        woken = (
            change.status == RunStatus.AWAITING_APPROVAL and change.seen_wakeups != state.wakeups
        )
        status = RunStatus.PENDING if woken else change.status
        hold = None if state.cancel_requested else change.hold
        self._append(current, state)
        moved = self._update_run(current, state, status, hold)
        requests_changed = self._write_requests(current)
        outbox.post(current, change.notices, change.at + NOTICE_GRACE)
        outbox.finish(current, change.delivered)
        if change.sample is not None:
            samples.put(current, change.sample)
        if change.wake is not None:
            queue.wake(current, change.wake)
        queued = bool(change.release and state.resumable and _is_ready(status, hold))
        if queued:
            queue.defer(current, state.app, change.run_id)
        moved = moved or change.create is not None
        current.announce(Change(state.tenant, change.run_id, requests_changed, moved, queued))
        return CommitAck(cancel_requested=bool(state.cancel_requested), woken=woken)

    def _fence(self, current: Transaction) -> Any:
        change = self._change
        return current.one(
            _FENCED,
            run_id=change.run_id,
            fence=change.fence,
            mark=self._mark,
            progress=self._progress,
            at=current.moment(change.at),
            lease=self._lease,
        )

    def _create(self, current: Transaction, run: StoredRun) -> Any:
        """None if the run exists."""
        change, record = self._change, run.record
        if change.fence != FIRST_FENCE:
            raise LeaseLost(f"Run {change.run_id} can only be created with the first fence.")
        row = rows.run_row(current, run) | {
            "status": change.status.value if _is_ready(change.status, None) else "pending",
            "updated_at": current.moment(change.at),
            "fence": FIRST_FENCE,
            "last_commit": self._mark,
            "progress": self._progress,
        }
        statement = insertion(
            "runs_run", tuple(row), queued_at="{now}", lease_until="{now} + :lease"
        )
        created = current.one(
            f"{statement} ON CONFLICT (run_id) DO NOTHING RETURNING {_STATE}",
            **row,
            lease=self._lease,
        )
        if created and (key := record.envelope.idempotency_key) is not None:
            owner = claim_key(current, record.tenant, record.task, key, change.run_id)
            if owner != change.run_id:
                current.run("DELETE FROM runs_run WHERE run_id = :run_id", run_id=change.run_id)
                raise DuplicateRun("This idempotency key belongs to another run.", run_id=owner)
        return created

    def _acknowledge_again(self, current: Transaction) -> CommitAck:
        change = self._change
        row = current.one(
            _REPEATED,
            run_id=change.run_id,
            fence=change.fence,
            mark=self._mark,
            released=change.release,
            lease=self._lease,
        )
        if row is None and change.create is not None:
            raise DuplicateRun("This run exists already.", run_id=change.run_id)
        if row is None:
            raise LeaseLost(f"Run {change.run_id} was taken over by another holder.")
        status, cancel_requested = row
        woken = change.status == RunStatus.AWAITING_APPROVAL and status != change.status
        return CommitAck(cancel_requested=bool(cancel_requested), woken=woken)

    def _append(self, current: Transaction, state: _State) -> None:
        run_id = self._change.run_id
        for last_seq, chunks, payload in self._batches:
            batch = {"run_id": run_id, "last_seq": last_seq, "chunks": chunks, "payload": payload}
            current.insert("runs_eventbatch", batch)
        if self._entries:
            entries = {"run_id": run_id, "number": state.commits, "payload": self._entries}
            current.insert("runs_journalbatch", entries)
        if self._change.status.is_terminal and not self._change.keep_journal:
            current.run("DELETE FROM runs_journalbatch WHERE run_id = :run_id", run_id=run_id)

    def _update_run(
        self, current: Transaction, state: _State, status: RunStatus, hold: str | None
    ) -> bool:
        """Write the columns that change only now and then. True if the status or hold did."""
        change = self._change
        columns: dict[str, Any] = {}
        computed = []
        if moved := (status, hold) != (state.status, state.hold):
            columns |= {"status": status.value, "hold": hold}
            since = "COALESCE(queued_at, {now})" if _is_ready(status, hold) else "NULL"
            computed.append(f"queued_at = {since}")
        if change.release:
            columns["lease_until"] = None
        if change.input is not None:
            columns["input"] = payloads.dump(change.input[0])
        if change.profiles is not None:
            columns["profiles"] = payloads.dump(change.profiles)
        if change.result is not None:
            columns |= rows.result_columns(change.result)
        if status.is_terminal:
            columns["ended_at"] = current.moment(change.at)
            columns["journal_kept"] = change.keep_journal
            columns["recorded"] = change.recorded
            if not change.keep_content:
                computed.append(_EXPIRE_CHUNKS)
        if columns:
            changes = ", ".join([assignments(tuple(columns)), *computed])
            statement = f"UPDATE runs_run SET {changes} WHERE run_id = :run_id"
            current.run(statement, run_id=change.run_id, **columns)
        return moved

    def _write_requests(self, current: Transaction) -> bool:
        change = self._change
        if change.requests:
            (known,) = current.one(_NEXT_POSITION, run_id=change.run_id)
            for position, request in enumerate(change.requests, known):
                row = rows.request_row(current, request)
                statement = insertion("approvals_request", tuple(row), "approval_id", position=":n")
                current.run(statement, **row, n=position)
        changed = bool(change.requests)
        if change.status.is_terminal:
            for request in reads.requests(current, change.run_id):
                closed = request.closed(change.at, keep_content=change.keep_content)
                if closed != request:
                    row = rows.request_row(current, closed)
                    current.insert("approvals_request", row, replace_on="approval_id")
                    changed = changed or request.is_open
        return changed


def claim_key(current: Transaction, tenant: str, task: str | None, key: str, run_id: str) -> str:
    """The run that owns an idempotency key: this one, unless another came first."""
    digest = rows.key_digest(tenant, task, key)
    return str(current.one(_CLAIM_KEY, digest=digest, run_id=run_id)[0])


def _is_ready(status: RunStatus, hold: str | None) -> bool:
    return hold is None and status in (RunStatus.PENDING, RunStatus.RUNNING)
