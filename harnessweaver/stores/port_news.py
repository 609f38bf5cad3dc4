"""What would have woken a run, had it not been at work in another process at that moment."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from harnessweaver.contract.enums import RunStatus
from harnessweaver.stores.memory import Row

_Read: TypeAlias = Callable[[str], Awaitable[Row | None]]


async def missed_news(row: Row, read: _Read) -> frozenset[str]:
    """The ids of children that have ended, and of requests that it lists wrongly or not at all."""
    listed, ended = _listed(row), set()
    of_children: set[str] = set()
    for child_id in row.run.progress.get("waiting_children", ()):
        if (child := await read(child_id)) is not None:
            of_children |= _listed(child)
            if child.status.is_terminal:
                ended.add(child_id)
    # A barred run waits for the requests of the run above it that has diverged.
    of_others = listed - of_children - {key for key, each in row.requests.items() if each.is_open}
    if of_others and (not row.run.record.envelope.parent_run_id or await _is_barred(row, read)):
        of_others = set()
    return frozenset(ended | (of_children - listed) | of_others)


async def _is_barred(row: Row, read: _Read) -> bool:
    parent_id = row.run.record.envelope.parent_run_id
    if parent_id is None or (parent := await read(parent_id)) is None:
        return False
    barred = parent.run.progress.get("barred_children", ())
    return row.run.record.run_id in barred or await _is_barred(parent, read)


def _listed(row: Row) -> set[str]:
    """The ids of the requests that a run waits for, its children's included."""
    result = row.run.record.result if row.status == RunStatus.AWAITING_APPROVAL else None
    return {request.approval_id for request in result.approvals} if result else set()
