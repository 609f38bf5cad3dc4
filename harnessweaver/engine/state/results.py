"""A run's result, as the store has it now."""

from collections.abc import Iterable

from harnessweaver.contract.approvals import ApprovalRequest
from harnessweaver.contract.durable import DurableStore, StoredRun, may_go_on_later
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import NotFound
from harnessweaver.contract.models import Usage
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.threads import THREAD_HOLD
from harnessweaver.engine.state.meter import Use
from harnessweaver.engine.state.progress import Progress


async def require_run(store: DurableStore, run_id: str) -> StoredRun:
    stored = await store.load_run(run_id)
    if stored is None:
        raise NotFound(f"There is no run {run_id!r} in this store.", run_id=run_id)
    return stored


async def run_ahead_of(store: DurableStore, stored: StoredRun) -> str | None:
    """The id of the turn that holds this one back, if one does."""
    if stored.hold != THREAD_HOLD or stored.thread_id is None:
        return None
    current = (await store.load_thread(stored.thread_id)).current_run_id
    return None if current == stored.record.run_id else current


def cause_of(result: RunResult | None) -> str | None:
    return result.error.details.get("code") if result and result.error else None


def may_be_retried(result: RunResult) -> bool:
    return may_go_on_later(result.status, result.error and result.error.details.get("source"))


def result_so_far(stored: StoredRun, progress: Progress, status: RunStatus) -> RunResult:
    record, used = stored.record, Use.of(progress)
    return RunResult.model_validate(
        {
            "run_id": record.run_id,
            "task": record.task,
            "task_version": record.envelope.task_version,
            "status": status,
            "usage": Usage(input_tokens=used.input_tokens, output_tokens=used.output_tokens),
            # Unknown as soon as one call's cost is, rather than a sum that looks complete.
            "cost_usd": float(used.cost_usd) if progress.cost_known else None,
            "cost_known": progress.cost_known,
            "usage_estimated": progress.usage_estimated,
            "started_at": progress.started_at,
        }
    )


def unfinished_result(stored: StoredRun, still_open: Iterable[ApprovalRequest]) -> RunResult:
    """A result that says that the run waits always names a request."""
    record, own = stored.record, {request.approval_id: request for request in still_open}
    waits = record.status == RunStatus.AWAITING_APPROVAL
    waited_for = record.result.approvals if record.result and waits else ()
    # In the order in which the run listed them, with its children's, as they stand now.
    listed = [
        own.pop(request.approval_id, request)
        for request in waited_for
        if request.run_id != record.run_id or request.approval_id in own
    ]
    # All of them may have been answered since the run was read. The result is then as of that read.
    approvals = (*listed, *own.values()) or waited_for
    return result_so_far(stored, Progress.load(stored.progress), record.status).model_copy(
        update={"approvals": approvals, "approval": next(iter(approvals), None)}
    )


async def read_result(store: DurableStore, run_id: str, *, trace: bool = True) -> RunResult:
    return await result_as_read(store, await require_run(store, run_id), trace=trace)


async def result_as_read(
    store: DurableStore, stored: StoredRun, *, trace: bool = True
) -> RunResult:
    """With the status that the caller has seen, though the run may have moved on since."""
    run_id, result = stored.record.run_id, stored.record.result
    if result is None or not stored.record.status.is_terminal:
        still_open = [each.request for each in await store.requests(run_id) if each.is_open]
        result = unfinished_result(stored, still_open).model_copy(
            update={"behind_run_id": await run_ahead_of(store, stored)}
        )
    if not trace:
        return result
    events = await store.events_after(run_id, 0)
    return result.model_copy(update={"trace": tuple(e.trace for e in events if e.trace)})
