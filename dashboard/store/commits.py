"""Writes one RunCommit: the fenced UPDATE of the run's row, then whatever the commit adds.

Every commit takes this path, on both databases. The UPDATE matches only while the writer holds the
run's lease under the current fencing token, so a worker that was taken over writes nothing.

Waiting for the UPDATE's answer costs a round trip, which all the commits in a transaction would
make one after another. So the statements that most commits need check for themselves that the
UPDATE matched, and a commit that has no others is sent whole.
"""

from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from dashboard.core.drivers import Reply
from dashboard.core.hints import Change
from dashboard.core.sql import Transaction, assignments, insertion
from dashboard.jobs.procrastinate_internals import defer_job
from dashboard.store import outbox, payloads, queue, reads, rows, samples, threads, totals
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
from harnessweaver.contract.runs import RunRecord

# How long an ended run's stream chunks are kept, so that a reader can finish the stream.
CHUNK_SECONDS = 60

_STATE = "tenant, app, status, hold, resumable, wakeups, cancel_requested, thread_id"
_FENCED = f"""
    UPDATE runs_run SET commits = commits + 1, CHANGES
    WHERE run_id = :run_id AND fence = :fence AND lease_until IS NOT NULL
        AND last_commit <> :last_commit
    RETURNING {_STATE}
"""
_IF_WRITTEN = "WHERE run_id = :run_id AND last_commit = :mark"
_ADD_EVENTS = f"""
    INSERT INTO runs_eventbatch (run_id, last_seq, chunks, payload)
    SELECT run_id, :last_seq, :chunks, :payload FROM runs_run {_IF_WRITTEN}
"""
_ADD_ENTRIES = f"""
    INSERT INTO runs_journalbatch (run_id, number, payload)
    SELECT run_id, commits, :payload FROM runs_run {_IF_WRITTEN}
"""
_DROP_JOURNAL = f"""
    DELETE FROM runs_journalbatch WHERE run_id = (SELECT run_id FROM runs_run {_IF_WRITTEN})
"""
_MOVE = f"""
    UPDATE runs_run SET
        status = :status, hold = :hold,
        queued_at = CASE WHEN :ready THEN COALESCE(queued_at, {{now}}) END
    {_IF_WRITTEN}
"""
# Recognises a commit that is sent again because its acknowledgement was lost. Unless that commit
# released the lease, the writer must still hold it, or it could start a tool beside its successor.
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
# `:id` repeats the run's id, because PostgreSQL gives each parameter one type, and `:run_id` is
# inferred to have another in an INSERT.
_CHUNKS_UNTIL = f"""
    CASE WHEN :streams OR EXISTS (
        SELECT 1 FROM runs_eventbatch WHERE run_id = :id AND chunks
    ) THEN {{now}} + {CHUNK_SECONDS} END
"""
_POSITION = "(SELECT count(*) FROM approvals_request WHERE run_id = :id)"
# The parts of a commit that are written only once its fence is known to hold. A new part belongs
# here, unless its statements have `_IF_WRITTEN`.
_OTHER_WRITES = attrgetter("hold", "requests", "notices", "delivered", "shares", "sample", "wake")


class _State(NamedTuple):
    """The run's row after the statement that checks the fence."""

    tenant: str
    app: str
    status: str | None
    # The rest make no difference to what a commit that is sent whole writes.
    hold: str | None = None
    resumable: bool = False
    wakeups: int = 0
    cancel_requested: bool = False
    thread_id: str | None = None


class Commit:
    """Encodes on the caller's thread, so that the engine may go on changing what it passed."""

    def __init__(self, change: RunCommit, lease: float) -> None:
        self._change = change
        self._lease = lease
        # In this order, since only a commit that is sent for the first time may be sent whole.
        self._expected = _expected_state(change)
        change.was_sent = True
        self._progress = payloads.dump(change.progress)
        self._children = rows.children_columns(change.progress)
        kept = change.keep_journal or not change.status.is_terminal
        self._entries = payloads.write_entries(change.entries) if change.entries and kept else ""
        self._batches = [
            (batch[-1].seq, are_chunks, payloads.write_events(batch))
            for are_chunks in (False, True)
            if (batch := [each for each in change.events if (each.type == "chunk") == are_chunks])
        ]

    def __call__(self, current: Transaction) -> Reply:
        """The reply is for `acknowledge`. If it has no row, nothing was written."""
        change = self._change
        ends = change.status.is_terminal
        written = self._create(current, change.create) if change.create else self._fence(current)
        closes = ends and not change.requests_are_closed
        known = reads.ask_requests(current, change.run_id) if closes else None
        if (row := self._expected or written.first()) is None:
            return written
        if change.create is not None:
            self._claim_key(current, change.create.record)
        state = _State(*row)
        status = RunStatus.PENDING if self._was_woken(state) else change.status
        hold = None if state.cancel_requested else change.hold
        self._append(current)
        if moved := not ends and (status, hold) != (state.status, state.hold):
            move = {"status": status.value, "hold": hold, "ready": _is_ready(status, hold)}
            current.send(_MOVE, run_id=change.run_id, mark=change.mark, **move)
        requests_changed = self._write_requests(current, known)
        outbox.post(current, change.notices, change.at + NOTICE_GRACE)
        outbox.finish(current, change.delivered)
        totals.settle(current, change.shares)
        if change.sample is not None:
            samples.put(current, change.sample)
        if change.wake is not None:
            queue.wake(current, change.wake)
        if state.thread_id is not None:
            threads.follow_commit(current, state.thread_id, change)
        queued = bool(change.release and state.resumable and _is_ready(status, hold))
        if queued:
            defer_job(current, state.app, change.run_id)
        moved = moved or ends or change.create is not None
        current.announce(Change(state.tenant, change.run_id, requests_changed, moved, queued))
        return written

    def acknowledge(self, written: Reply) -> CommitAck | None:
        """Once the transaction is durable. None if the commit was refused, or is a repeat."""
        if (row := written.first()) is None:
            return None
        state = _State(*row)
        return CommitAck(bool(state.cancel_requested), self._was_woken(state))

    def _was_woken(self, state: _State) -> bool:
        change = self._change
        return change.status == RunStatus.AWAITING_APPROVAL and change.seen_wakeups != state.wakeups

    def _fence(self, current: Transaction) -> Reply:
        values, computed = self._columns(current)
        statement = _fenced_update(tuple(values), **computed)
        return self._send(current, statement, {**values, "fence": self._change.fence})

    def _create(self, current: Transaction, run: StoredRun) -> Reply:
        """Insert the run. The reply has no row if a run with this id exists already."""
        change = self._change
        if change.fence != FIRST_FENCE:
            raise LeaseLost(f"Run {change.run_id} can only be created with the first fence.")
        values, computed = self._columns(current)
        status = change.status.value if _is_ready(change.status, None) else "pending"
        row = {**rows.run_row(current, run), "status": status, "fence": FIRST_FENCE, **values}
        if not change.status.is_terminal:
            computed["queued_at"] = "{now}"
        statement = insertion("runs_run", tuple(row), **computed)
        return self._send(
            current, f"{statement} ON CONFLICT (run_id) DO NOTHING RETURNING {_STATE}", row
        )

    def _send(self, current: Transaction, statement: str, values: dict[str, Any]) -> Reply:
        streams = any(chunks for _, chunks, _ in self._batches)
        run_id = self._change.run_id
        given = {"run_id": run_id, "id": run_id, "lease": self._lease, "streams": streams}
        return current.send(statement, **given | values)

    def _columns(self, current: Transaction) -> tuple[dict[str, Any], dict[str, str]]:
        """The columns that don't depend on the row's old state: as values, and as SQL."""
        change, at = self._change, current.moment(self._change.at)
        values: dict[str, Any] = {"last_commit": change.mark, "progress": self._progress}
        values["updated_at"] = at
        computed = {"lease_until": "NULL" if change.release else "{now} + :lease"}
        # A run that is only set aside keeps its count, or it could crash for ever between passes.
        if change.release and change.status != RunStatus.PENDING:
            values["crashes"] = 0
        if change.input is not None:
            values["input"] = payloads.dump(change.input[0])
        if change.profiles is not None:
            values["profiles"] = payloads.dump(change.profiles)
        if change.result is not None:
            values |= rows.result_columns(change.result) | self._children
        if change.status.is_terminal:
            values |= {"status": change.status.value, "ended_at": at, "recorded": change.recorded}
            values |= {"journal_kept": change.keep_journal, "hold": None, "queued_at": None}
            if not change.keep_content:
                computed["chunks_until"] = _CHUNKS_UNTIL
        return values, computed

    def _claim_key(self, current: Transaction, record: RunRecord) -> None:
        if (key := record.envelope.idempotency_key) is None:
            return
        owner = claim_key(current, record.tenant, record.task, key, record.run_id)
        if owner != record.run_id:
            current.send("DELETE FROM runs_run WHERE run_id = :run_id", run_id=record.run_id)
            raise DuplicateRun("This idempotency key belongs to another run.", run_id=owner)

    def acknowledge_again(self, current: Transaction) -> CommitAck:
        """For a commit that wrote nothing. Raises unless it had been written before."""
        change = self._change
        row = current.one(
            _REPEATED,
            run_id=change.run_id,
            fence=change.fence,
            mark=change.mark,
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

    def _append(self, current: Transaction) -> None:
        change = self._change
        own = {"run_id": change.run_id, "mark": change.mark}
        for last_seq, chunks, payload in self._batches:
            current.send(_ADD_EVENTS, last_seq=last_seq, chunks=chunks, payload=payload, **own)
        if self._entries:
            current.send(_ADD_ENTRIES, payload=self._entries, **own)
        if change.status.is_terminal and not change.keep_journal:
            current.send(_DROP_JOURNAL, **own)

    def _write_requests(self, current: Transaction, to_close: Reply | None) -> bool:
        change = self._change
        written = {request.request.approval_id: request for request in change.requests}
        changed = bool(written)
        if to_close is not None:
            earlier = {each.request.approval_id: each for each in reads.as_requests(to_close)}
            for approval_id, request in (earlier | written).items():
                closed = request.closed(change.at, keep_content=change.keep_content)
                if closed is not request:
                    written[approval_id] = closed
                    changed = changed or request.is_open or closed.is_open
        for request in written.values():
            row = rows.request_row(current, request)
            statement = insertion(
                "approvals_request", tuple(row), "approval_id", position=_POSITION
            )
            current.send(statement, **row, id=change.run_id)
        return changed


def _expected_state(change: RunCommit) -> _State | None:
    """What stands in for the run's row, if all that the commit writes is safe to send unasked."""
    # A commit that is sent again would find its own mark on the row, and write all of it twice.
    if (run := change.held) is None or change.was_sent:
        return None
    envelope, ends = run.record.envelope, change.status.is_terminal
    is_plain = change.requests_are_closed if ends else change.status == RunStatus.RUNNING
    writes_elsewhere = (
        any(_OTHER_WRITES(change))
        or (change.release and not ends)
        or (change.create is not None and envelope.idempotency_key is not None)
        or (envelope.thread is not None and threads.is_news(change))
    )
    if writes_elsewhere or not is_plain:
        return None
    moves = change.create is None and any(event.type == "status" for event in change.events)
    # The run may be stored as pending. With its status unknown, the new one is written.
    status = None if moves else change.status
    return _State(tenant=rows.text(run.record.tenant), app=run.app, status=status)


@cache
def _fenced_update(columns: tuple[str, ...], **computed: str) -> str:
    changes = [assignments(columns), *(f"{name} = {sql}" for name, sql in computed.items())]
    return _FENCED.replace("CHANGES", ", ".join(changes))


def claim_key(current: Transaction, tenant: str, task: str | None, key: str, run_id: str) -> str:
    """The run that owns an idempotency key: this one, unless another came first."""
    digest = rows.key_digest(tenant, task, key)
    return str(current.one(_CLAIM_KEY, digest=digest, run_id=run_id)[0])


def _is_ready(status: RunStatus, hold: str | None) -> bool:
    return hold is None and status in (RunStatus.PENDING, RunStatus.RUNNING)
