"""How many calls a thread has, and how they stand."""

from collections import Counter
from dataclasses import dataclass

from dashboard.core.sql import Sql
from dashboard.runs.models import Thread
from harnessweaver import RunStatus

# A busy principal's shared thread never ends, so only this many of the latest calls are counted.
MOST_COUNTED = 1_000
# And this many for each thread of a list.
MOST_COUNTED_IN_LIST = 200

_STOPPED = (RunStatus.BLOCKED, RunStatus.ESCALATED, RunStatus.FAILED, RunStatus.CANCELLED)
_BY_STATUS = """
    SELECT status, cost_known, count(*), sum(cost_usd) FROM (
        SELECT status, cost_known, cost_usd FROM runs_run WHERE thread_id = :thread_id
        ORDER BY created_at DESC LIMIT :most
    ) latest GROUP BY status, cost_known
"""
_ONE_MORE = "SELECT 1 FROM runs_run WHERE thread_id = :thread_id LIMIT 1 OFFSET :most"


@dataclass(frozen=True, slots=True)
class Tally:
    calls: int
    waiting: int
    stopped: int
    # None if a call's cost isn't known.
    cost_usd: float | None
    is_partial: bool


def tally_of(thread: Thread, most: int = MOST_COUNTED) -> Tally:
    sql, values = Sql(), {"thread_id": thread.pk, "most": most}
    counts, cost_usd, is_priced = Counter[str](), 0.0, True
    for status, is_known, count, cost in sql.all(_BY_STATUS, **values):
        counts[status] += count
        cost_usd += cost or 0
        is_priced = is_priced and is_known
    return Tally(
        calls=counts.total(),
        waiting=counts[RunStatus.AWAITING_APPROVAL],
        stopped=sum(counts[status] for status in _STOPPED),
        cost_usd=cost_usd if is_priced else None,
        is_partial=counts.total() == most and sql.one(_ONE_MORE, **values) is not None,
    )
