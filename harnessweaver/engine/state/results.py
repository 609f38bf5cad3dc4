"""A run's result, as the store has it now."""

from harnessweaver.contract.durable import DurableStore, StoredRun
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


async def read_result(store: DurableStore, run_id: str, *, trace: bool = True) -> RunResult:
    stored = await require_run(store, run_id)
    status, result = stored.record.status, stored.record.result
    if result is None or not status.is_terminal:
        waits = result is not None and status == RunStatus.AWAITING_APPROVAL
        own = {r.request.approval_id: r.request for r in await store.requests(run_id) if r.is_open}
        # In the order in which the run listed them, with its children's, as they stand now.
        listed = [
            own.pop(request.approval_id, request)
            for request in (result.approvals if result and waits else ())
            if request.run_id != run_id or request.approval_id in own
        ]
        approvals = (*listed, *own.values())
        result = result_so_far(stored, Progress.load(stored.progress), status).model_copy(
            update={
                "approvals": approvals,
                "approval": next(iter(approvals), None),
                "behind_run_id": await run_ahead_of(store, stored),
            }
        )
    if not trace:
        return result
    events = await store.events_after(run_id, 0)
    return result.model_copy(update={"trace": tuple(e.trace for e in events if e.trace)})
