"""Holds what people were told, and what the database says, against the outside world's log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import psycopg

from benchmarks.chaos_desk import APPROVAL_LIMIT, Line, World, amount_of
from benchmarks.chaos_people import UNFINISHED, Order

FAULTS = (
    "unapproved payments",
    "double payments",
    "missing payments",
    "emails under two keys",
    "lost runs",
    "doubled runs",
    "lost answers",
    "approvals asked for twice",
    "needless questions about a repeat",
    "stuck runs",
    "runs with a wrong end",
)
_RUNS = "SELECT run_id, status FROM runs_run WHERE parent_run_id IS NULL"
_REQUESTS = """
    SELECT COALESCE(parent_run_id, run_id), approval_id, kind, request.status, answered_by
    FROM approvals_request request JOIN runs_run USING (run_id)
"""
_CLOSES_AS = {"approve": "approved", "reject": "rejected"}

# By id: a request's kind, its status and who answered it.
Requests = Mapping[str, Sequence[str]]


def find_faults(orders: Sequence[Order], world: World, database_url: str) -> dict[str, list[str]]:
    """For each of FAULTS, the orders that show it."""
    requests: defaultdict[str | None, dict[str, Sequence[str]]] = defaultdict(dict)
    with psycopg.connect(database_url) as database:
        statuses: dict[str | None, str] = dict(database.execute(_RUNS).fetchall())
        for run_id, approval_id, *state in database.execute(_REQUESTS):
            requests[run_id][approval_id] = state
    found: dict[str, list[str]] = {fault: [] for fault in FAULTS}
    log = world.read()
    for order in orders:
        status = statuses.pop(order.run_id, None)
        for fault in faults_of(order, status, requests[order.run_id], log[order.name]):
            found[fault].append(order.name)
    found["doubled runs"] = [str(run_id) for run_id in statuses]
    return found


def faults_of(
    order: Order, status: str | None, requests: Requests, lines: Sequence[Line]
) -> Iterator[str]:
    what = [line.what for line in lines]
    approvals = [closed_as for kind, closed_as, _ in requests.values() if kind == "approval"]
    is_gated = amount_of(order.name) > APPROVAL_LIMIT
    is_due = not is_gated or ("approved" in approvals and "rejected" not in approvals)
    if "pay" in what and is_gated and not (is_due and "approving" in what[: what.index("pay")]):
        yield "unapproved payments"
    if what.count("pay") > 1:
        yield "double payments"
    if len({line.detail for line in lines if line.what == "email"}) > 1:
        yield "emails under two keys"
    if not all(_was_kept(order, each, requests) for each in order.acknowledged):
        yield "lost answers"
    if len(approvals) > 1:
        yield "approvals asked for twice"
    if any(kind == "diverged" for kind, *_ in requests.values()):
        yield "needless questions about a repeat"
    if status is None:
        yield "stuck runs" if order.run_id is None else "lost runs"
    elif status in UNFINISHED:
        yield "stuck runs"
    elif status != ("completed" if is_due else "blocked"):
        yield "runs with a wrong end"
    elif is_due and "pay" not in what:
        yield "missing payments"


def _was_kept(order: Order, approval_id: str, requests: Requests) -> bool:
    """Only one answer was acknowledged, and it is the one that is stored."""
    _, *stored = requests.get(approval_id, ("",))
    told = order.acknowledged[approval_id]
    return [[_CLOSES_AS.get(decision, "resolved"), who] for who, decision in told] == [stored]
