"""Taking and keeping the right to write a run."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from dashboard.core.drivers import Reply
from dashboard.core.sql import Sql, Transaction
from dashboard.store import payloads, queue, reads
from harnessweaver.contract.durable import Claim
from harnessweaver.contract.requests import StoredRequest

# Nobody could renew a lease while the database was away, so its holder gets one lease time after
# the return. A process that was there knows of the outage, and any other sees the server's start.
# A lease that ends at 0 was ended on purpose: its holder is known to be gone.
_FREE = """(
    lease_until IS NULL OR lease_until = 0
    OR (:may_take_over AND lease_until <= {now} AND {up_since} + :lease <= {now})
)"""
_TAKE = "fence = fence + 1, lease_until = {now} + :lease"
_CLAIMED = "fence, wakeups, cancel_requested, crashes, " + ", ".join(
    "''" if column == "result" else column for column in payloads.RUN_COLUMNS
)
_ACQUIRE = f"""
    UPDATE runs_run SET {_TAKE}, crashes = {queue.CRASHES}
    WHERE run_id = :run_id AND queued_at IS NOT NULL AND {_FREE} RETURNING {_CLAIMED}
"""
_WAKE_AND_ACQUIRE = f"""
    UPDATE runs_run SET {queue.WAKING}, {_TAKE}
    WHERE run_id = :run_id AND {queue.UNFINISHED} AND hold IS NULL AND lease_until IS NULL
    RETURNING {_CLAIMED}
"""
_RENEW = """
    UPDATE runs_run SET lease_until = {now} + :lease
    WHERE run_id = :run_id AND fence = :fence AND lease_until IS NOT NULL
    RETURNING cancel_requested
"""
# Child runs don't count against the cap, or a parent that reached it would wait for ever.
_CAP = """
    SELECT tenant, max_running_runs FROM runs_run JOIN tenancy_tenant ON slug = tenant
    WHERE run_id = :run_id AND max_running_runs IS NOT NULL
        AND parent_run_id IS NULL AND NOT cancel_requested
"""
# The `|| ''` keeps the planner on the index of queued runs, which stays small.
_RUNNING = """
    SELECT count(*) FROM runs_run
    WHERE queued_at IS NOT NULL AND lease_until > {now}
        AND tenant || '' = :tenant AND parent_run_id IS NULL
"""


def acquire(
    current: Transaction, run_id: str, lease: float, *, may_take_over: bool
) -> Claim | None:
    row = current.one(_ACQUIRE, run_id=run_id, lease=lease, may_take_over=may_take_over)
    if row is None:
        return None
    journal, events = reads.ask_journal(current, run_id), reads.ask_events(current, run_id, 0)
    return _claim(row, journal, events, reads.requests(current, run_id))


def wake_and_acquire(
    current: Transaction, run_id: str, lease: float, requests: Sequence[StoredRequest]
) -> Claim | None:
    """None, with nothing changed, if the run is held or has a holder."""
    taken = current.send(_WAKE_AND_ACQUIRE, run_id=run_id, lease=lease)
    journal, events = reads.ask_journal(current, run_id), reads.ask_events(current, run_id, 0)
    return None if (row := taken.first()) is None else _claim(row, journal, events, requests)


def _claim(row: Any, journal: Reply, events: Reply, requests: Sequence[StoredRequest]) -> Claim:
    fence, wakeups, cancel_requested, crashes, *columns = row
    trace, last_seq = payloads.read_trace(events.column())
    return Claim(
        run=payloads.read_run(*columns),
        fence=fence,
        wakeups=wakeups,
        cancel_requested=bool(cancel_requested),
        journal=payloads.read_entries(journal.column()),
        requests=requests,
        trace=trace,
        last_seq=last_seq,
        crashes=crashes,
    )


def tenant_has_cap(sql: Sql, tenant: str) -> bool:
    statement = "SELECT 1 FROM tenancy_tenant WHERE slug = :tenant AND max_running_runs IS NOT NULL"
    return sql.one(statement, tenant=tenant) is not None


def tenant_has_room(current: Transaction, run_id: str) -> bool:
    """Under the tenant's cap on running runs. The answer holds until the transaction ends."""
    if (row := current.one(_CAP, run_id=run_id)) is None:
        return True
    tenant, cap = row
    current.lock("running runs")
    return bool(current.one(_RUNNING, tenant=tenant)[0] < cap)


def renew(
    current: Transaction, fences: Mapping[str, int], lease: float
) -> dict[str, Literal["lost", "cancel"]]:
    problems: dict[str, Literal["lost", "cancel"]] = {}
    replies = {
        run_id: current.send(_RENEW, run_id=run_id, fence=fence, lease=lease)
        for run_id, fence in sorted(fences.items())
    }
    for run_id, reply in replies.items():
        if (row := reply.first()) is None:
            problems[run_id] = "lost"
        elif row[0]:
            problems[run_id] = "cancel"
    return problems
