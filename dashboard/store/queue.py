"""How a run becomes ready for a worker, and which is next."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dashboard.core.hints import Change
from dashboard.core.sql import Sql, Transaction, transaction
from dashboard.jobs.procrastinate_internals import defer_job
from harnessweaver.contract.durable import MOST_CRASHES
from harnessweaver.contract.governance import SPEND_LIMITS

# The hold on unfinished runs that came from a backup.
RESTORED = "restored"

UNFINISHED = "status IN ('pending', 'running', 'awaiting_approval')"
# With the crash that a lapsed lease tells of, which is stored when the run is next claimed.
CRASHES = "crashes + CASE WHEN lease_until <= {now} THEN 1 ELSE 0 END"
# One crash is most likely the machine's or an operator's doing. At the most, a run is only failed.
_IS_SUSPECT = f"{CRASHES} BETWEEN 2 AND {MOST_CRASHES - 1}"
# Plain columns only: SQLite 3.40 gets `IS NULL` wrong in a RETURNING clause.
_READY = "tenant, app, resumable, queued_at, lease_until"
WAKING = """
    wakeups = wakeups + 1,
    status = CASE status WHEN 'awaiting_approval' THEN 'pending' ELSE status END,
    queued_at = CASE WHEN hold IS NULL THEN COALESCE(queued_at, {now}) END
"""
_WAKE = f"UPDATE runs_run SET {WAKING} WHERE run_id = :run_id AND {UNFINISHED} RETURNING {_READY}"
_FLAG_CANCEL = f"""
    UPDATE runs_run SET cancel_requested = TRUE, hold = NULL
    WHERE run_id = :run_id AND {UNFINISHED}
"""
_REOPEN = f"""
    UPDATE runs_run SET
        status = 'pending', queued_at = {{now}}, result = '', cause = NULL, cause_source = '',
        ended_at = NULL, chunks_until = NULL, journal_kept = FALSE, recorded = FALSE,
        cancel_requested = FALSE
    WHERE run_id = :run_id AND resumable AND journal_kept
        AND (status = 'failed' OR (status = 'blocked' AND cause_source = '{SPEND_LIMITS}'))
    RETURNING {_READY}
"""
_RELEASE = f"""
    UPDATE runs_run SET
        hold = NULL, queued_at = CASE WHEN status IN ('pending', 'running') THEN {{now}} END
    WHERE run_id = :run_id AND hold = :hold
    RETURNING {_READY}
"""
# Ranks each tenant's runs with those in flight first, so the tenant with the fewest goes next.
_NEXT = f"""
    WITH active AS (
        SELECT run_id, tenant, app, door, resumable, queued_at,
            COALESCE(lease_until > {{now}}, FALSE) AS leased, {_IS_SUSPECT} AS suspect,
            parent_run_id IS NOT NULL OR cancel_requested AS uncapped
        FROM runs_run WHERE queued_at IS NOT NULL
    ), placed AS (
        SELECT *, row_number() OVER (
            PARTITION BY tenant, uncapped ORDER BY leased DESC, queued_at
        ) AS place
        FROM active
        WHERE leased OR (resumable AND app IN (APPS) AND NOT suspect AND (:any OR door <> ''))
    )
    SELECT app, run_id, uncapped OR place <= COALESCE(max_running_runs, place) AS allowed,
        count(*) OVER ()
    FROM placed LEFT JOIN tenancy_tenant ON slug = tenant
    WHERE NOT leased ORDER BY allowed DESC, place, queued_at LIMIT :limit
"""
_SURVIVORS = f"""
    SELECT app, run_id, parent_run_id, {CRASHES}, {_IS_SUSPECT},
        COALESCE(lease_until > {{now}}, FALSE)
    FROM runs_run WHERE queued_at IS NOT NULL AND crashes > 0 AND resumable AND app IN (APPS)
    ORDER BY 4, queued_at
"""


class Survivor(NamedTuple):
    """A queued run that has been taken over after a crash. Those with the fewest come first."""

    app: str
    run_id: str
    parent_run_id: str | None
    crashes: int
    # `next_runs` leaves the suspects out.
    is_suspect: bool
    is_leased: bool


def next_runs(
    sql: Sql, apps: Sequence[str], limit: int, only_gateway: bool = False
) -> tuple[list[tuple[str, str]], int]:
    """The app and id of the runs that may start, in turn; and how many are queued in all."""
    found = _of_apps(sql, _NEXT, apps, limit=limit, any=not only_gateway)
    due = [(app, run_id) for app, run_id, allowed, _ in found if allowed]
    return due, found[0][-1] if found else 0


def survivors(sql: Sql, apps: Sequence[str]) -> list[Survivor]:
    return [Survivor(*row) for row in _of_apps(sql, _SURVIVORS, apps)]


def _of_apps(sql: Sql, statement: str, apps: Sequence[str], **values: int) -> list[Any]:
    names = {f"app{number}": app for number, app in enumerate(apps)}
    listed = ", ".join(f":{name}" for name in names) or "NULL"
    return sql.all(statement.replace("APPS", listed), **names, **values)


def send_to_back(current: Transaction, run_id: str) -> None:
    statement = "UPDATE runs_run SET queued_at = {now} WHERE run_id = :id AND queued_at IS NOT NULL"
    current.run(statement, id=run_id)


def wake(current: Transaction, run_id: str, *, queue: bool = True) -> bool:
    return _make_ready(current, _WAKE, run_id, queue=queue)


def request_cancel(current: Transaction, run_id: str, *, queue: bool = True) -> bool:
    return bool(current.run(_FLAG_CANCEL, run_id=run_id)) and wake(current, run_id, queue=queue)


def reopen(current: Transaction, run_id: str) -> bool:
    return _make_ready(current, _REOPEN, run_id)


def release_hold(run_id: str, hold: str = RESTORED) -> bool:
    """Let a run go on. False if that isn't what holds it."""
    with transaction() as current:
        return lift_hold(current, run_id, hold)


def lift_hold(current: Transaction, run_id: str, hold: str) -> bool:
    return _make_ready(current, _RELEASE, run_id, hold=hold)


def _make_ready(
    current: Transaction, statement: str, run_id: str, *, queue: bool = True, **values: str
) -> bool:
    if (row := current.one(statement, run_id=run_id, **values)) is None:
        return False
    tenant, app, resumable, queued_at, lease_until = row
    queued = bool(queue and resumable and queued_at is not None and lease_until is None)
    if queued:
        defer_job(current, app, run_id)
    current.announce(Change(tenant, run_id, status_changed=True, queued=queued))
    return True
