"""Every kind of wait, and how a pass takes up the answers that came while its run waited."""

from harnessweaver.contract.approvals import Answer, ApprovalDecision, RequestKind
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.hooks import ApprovalResolvedEvent
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import in_hook
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.waits.approval import Approval
from harnessweaver.engine.waits.divergence import Divergence
from harnessweaver.engine.waits.question import Question
from harnessweaver.engine.waits.timer import Timer
from harnessweaver.engine.waits.unknown import UnknownOutcome
from harnessweaver.engine.waits.wait import Wait, decision_on

KINDS: dict[RequestKind, type[Wait]] = {
    wait.kind: wait for wait in (Approval, UnknownOutcome, Divergence, Question, Timer)
}


def answers_to(kind: RequestKind, *, run_has_ended: bool = False) -> tuple[Answer, ...]:
    """Once its run has ended, a request can be settled, but nothing can be run again."""
    left_out = "retry" if run_has_ended else "not_happened"
    return tuple(each for each in KINDS[kind].answers if each != left_out)


async def take_up_answers(run: Run) -> None:
    """Called before any of the task's code, so that no deploy can take a run around a refusal."""
    refusal = None
    for stored in run.requests:
        if stored.is_open or stored.status == RequestStatus.WITHDRAWN:
            continue
        record, decision = run.state.journal.records[stored.place], decision_on(run, stored)
        if f"answered{stored.request.approval_id}" not in record.parts:
            await _take_up(run, record, stored, decision)
        if not record.is_finished:
            refusal = refusal or KINDS[stored.request.kind].verdict(run, stored, decision)
    if refusal is not None:
        raise run.state.stop(refusal)


async def _take_up(
    run: Run, record: CallRecord, stored: StoredRequest, decision: ApprovalDecision | None
) -> None:
    request, journal = stored.request, run.state.journal
    part = f"answered{request.approval_id}"
    details: JsonObject = {"place": record.place, "approval_id": request.approval_id}
    if decision is None:
        journal.add_part(record, part, "expired")
        run.timeline.note("approval_expired", details)
        return
    if decision.decision == "answer":
        # Neither middleware nor the journal gets a value that the input guards have yet to see.
        decision = decision.model_copy(update={"result": None})
    waited = (stored.resolved_at or request.requested_at) - request.requested_at
    details |= {"decision": decision.decision, "approver": decision.approver.id}
    if before := [vote for vote in stored.votes[:-1] if vote.decision == decision.decision]:
        details["earlier_votes"] = [{"approver": vote.approver.id} for vote in before]
    run.timeline.hook(
        HookPoint.APPROVAL_RESOLVED,
        {**details, "waited_ms": round(waited.total_seconds() * 1000)},
        reason=decision.reason,
    )
    if run.plan.chains[HookPoint.APPROVAL_RESOLVED]:
        event = ApprovalResolvedEvent(request=request, decision=decision)
        with in_hook(run, request.approval_id):
            fired = await run.controls.fire(HookPoint.APPROVAL_RESOLVED, event)
        if (halt := run.controls.halt_for(fired)) is not None:
            raise run.state.stop(halt)
    journal.add_part(
        record, part, "approval", decision.model_dump(mode="json", exclude_defaults=True)
    )
    KINDS[request.kind].take_up(run, record, stored, decision)
