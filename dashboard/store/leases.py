"""Taking and keeping the right to write a run."""

from collections.abc import Mapping
from typing import Literal

from dashboard.store import payloads, reads
from dashboard.store.sql import Transaction
from harnessweaver.contract.durable import Claim

_FREE = "(lease_until IS NULL OR lease_until <= {now})"
_ACQUIRE = f"""
    UPDATE runs_run SET fence = fence + 1, lease_until = {{now}} + :lease
    WHERE run_id = :run_id AND queued_at IS NOT NULL AND {_FREE}
    RETURNING fence, wakeups, cancel_requested, {", ".join(payloads.RUN_COLUMNS)}
"""
_RENEW = """
    UPDATE runs_run SET lease_until = {now} + :lease
    WHERE run_id = :run_id AND fence = :fence AND lease_until IS NOT NULL
    RETURNING cancel_requested
"""
# A child takes no place of its own, or a parent that fills the last one would wait for ever.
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


def acquire(current: Transaction, run_id: str, lease: float) -> Claim | None:
    if (row := current.one(_ACQUIRE, run_id=run_id, lease=lease)) is None:
        return None
    fence, wakeups, cancel_requested, *columns = row
    return Claim(
        run=payloads.read_run(*columns),
        fence=fence,
        wakeups=wakeups,
        cancel_requested=bool(cancel_requested),
        journal=reads.journal(current, run_id),
        requests=reads.requests(current, run_id),
        events=reads.events_after(current, run_id, 0),
    )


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
    news: dict[str, Literal["lost", "cancel"]] = {}
    for run_id, fence in sorted(fences.items()):
        row = current.one(_RENEW, run_id=run_id, fence=fence, lease=lease)
        if row is None:
            news[run_id] = "lost"
        elif row[0]:
            news[run_id] = "cancel"
    return news
