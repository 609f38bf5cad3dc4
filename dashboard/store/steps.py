"""On PostgreSQL, the commits of runs that simply go on are written together in one statement.

Most commits are such steps, and a round trip costs more than the writes in it.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dashboard.store import hints, payloads
from dashboard.store.sql import Sql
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
_HINTS = {
    "channel": hints.CHANNEL,
    "longest": hints.LONGEST,
    "resync": next(hints.write_hints([hints.RESYNC])),
}


class Step(NamedTuple):
    run_id: str
    fence: int
    lease: float
    mark: str
    at: datetime
    progress: str
    entries: str
    # It says that the run's status has changed, so the run may have been pending until now.
    resumes: bool
    last_seq: int = 0
    chunks: bool = False
    events: str = ""


def write_steps(sql: Sql, steps: Sequence[Step]) -> dict[str, CommitAck]:
    """By run. One that is left out wasn't written, and an ordinary commit will find out why."""
    written = sql.all(_WRITE, steps=payloads.dump([step._asdict() for step in steps]), **_HINTS)
    return {run_id: CommitAck(cancel_requested=cancel) for run_id, cancel, _ in written}
