"""The commits of runs that simply go on, which is most commits.

On PostgreSQL any number of them are one statement, since a round trip costs more than the writes
in it. A step that can't be written is left to an ordinary commit, which finds out why.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict

from dashboard.core import hints
from dashboard.core.sql import Sql, Transaction
from dashboard.store import payloads
from harnessweaver.contract.durable import CommitAck

_WRITE = """
    WITH fenced AS (
        UPDATE runs_run run SET
            commits = commits + 1, last_commit = step.mark, progress = step.progress,
            status = 'running', updated_at = step.at, lease_until = {now} + step.lease
        FROM json_to_recordset(CAST(:steps AS json)) AS step(
            run_id text, fence int, lease float, mark text, at timestamptz, progress text,
            entries text, resumes bool, last_seq int, chunks bool, events text
        )
        WHERE run.run_id = step.run_id AND run.fence = step.fence AND lease_until IS NOT NULL
            AND last_commit <> step.mark AND hold IS NULL
            AND (status || '' = 'running' OR step.resumes AND status || '' = 'pending')
        RETURNING step.*, commits, cancel_requested,
            CAST(json_build_array(json_build_array(tenant, run.run_id, 0, resumes)) AS text)
                AS hint
    ), new_events AS (
        INSERT INTO runs_eventbatch (run_id, last_seq, chunks, payload)
        SELECT run_id, last_seq, chunks, events FROM fenced WHERE events <> ''
    ), new_entries AS (
        INSERT INTO runs_journalbatch (run_id, number, payload)
        SELECT run_id, commits, entries FROM fenced WHERE entries <> ''
    )
    SELECT run_id, cancel_requested,
        pg_notify(:channel, CASE WHEN octet_length(hint) <= :longest THEN hint ELSE :resync END)
    FROM fenced
"""
_FENCE = """
    UPDATE runs_run SET
        commits = commits + 1, last_commit = :mark, progress = :progress, updated_at = :at,
        lease_until = {now} + :lease
    WHERE run_id = :run_id AND fence = :fence AND lease_until IS NOT NULL
        AND last_commit <> :mark AND hold IS NULL
        AND (status = 'running' OR :resumes AND status = 'pending')
    RETURNING tenant, status, commits, cancel_requested
"""
# Apart from the rest, because naming a column rewrites its indexes.
_RESUME = "UPDATE runs_run SET status = 'running' WHERE run_id = :run_id"
_ACKS = {flag: CommitAck(cancel_requested=flag) for flag in (False, True)}
_HINTS = {
    "channel": hints.CHANNEL,
    "longest": hints.LONGEST,
    "resync": next(hints.write_hints([hints.RESYNC])),
}


class Step(TypedDict):
    run_id: str
    fence: int
    lease: float
    mark: str
    at: datetime
    progress: str
    entries: str
    # It says that the run's status has changed, so the run may have been pending until now.
    resumes: bool
    last_seq: int
    chunks: bool
    events: str


def write_steps(sql: Sql, steps: Sequence[Step]) -> dict[str, CommitAck]:
    """On PostgreSQL, outside a transaction. One that is left out wasn't written."""
    written = sql.all(_WRITE, steps=payloads.dump(steps), **_HINTS)
    return {run_id: _ACKS[cancel] for run_id, cancel, _ in written}


def write_step(current: Transaction, step: Step) -> CommitAck | None:
    """On SQLite. None if it wasn't written."""
    if (row := current.one(_FENCE, **{**step, "at": current.moment(step["at"])})) is None:
        return None
    tenant, status, commits, cancel_requested = row
    run_id = step["run_id"]
    if resumed := status != "running":
        current.send(_RESUME, run_id=run_id)
    if step["events"]:
        batch = {"run_id": run_id, "last_seq": step["last_seq"], "chunks": step["chunks"]}
        current.insert("runs_eventbatch", {**batch, "payload": step["events"]})
    if step["entries"]:
        entries = {"run_id": run_id, "number": commits, "payload": step["entries"]}
        current.insert("runs_journalbatch", entries)
    current.announce(hints.Change(tenant, run_id, status_changed=resumed))
    return _ACKS[cancel_requested]
