"""The run's side of an approval: opening a request, and taking up its answer."""

import secrets
from collections.abc import Sequence
from typing import Any

from harnessweaver.contract.approvals import ApprovalDecision, ApprovalRequest, RequestKind
from harnessweaver.contract.enums import Band, HookPoint
from harnessweaver.contract.errors import HarnessError, RunBlocked, RunEscalated, RunSuspended
from harnessweaver.contract.hooks import ApprovalResolvedEvent
from harnessweaver.contract.requests import Demand, RequestStatus, StoredRequest, Vote, unmet
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.controls.bus import Fired, halt_for
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.support.jsonsafe import clean_text


def demand(
    run: Run,
    source: str,
    reason: str,
    role: str | None = None,
    quorum: int | None = None,
    band: Band | None = None,
) -> Demand:
    """The role and quorum come from the step that asked, else the task, else the spec."""
    settings = run.plan.approvals
    quorum = quorum or settings.quorum
    if run.plan.in_baseline("approvals.quorum"):
        quorum = max(quorum, run.plan.spec.approvals.quorum)
    return Demand(
        source=source,
        reason=clean_text(str(reason)),
        role=role or settings.approver_role,
        quorum=quorum,
        band=band or run.plan.about(source).get("band"),
    )


def demands_of(run: Run, fired: Fired) -> list[Demand]:
    return [
        demand(run, link.source, suspend.reason, suspend.approver_role, band=link.band)
        for link, suspend in fired.suspensions
    ]


def requests_at(slot: Slot, kind: RequestKind = "approval") -> list[StoredRequest]:
    """This place's requests, oldest first. One withdrawn when the run failed is asked anew."""
    if not slot.run.requests or slot.part("asked") is None:
        return []
    return [
        stored
        for stored in slot.run.requests.values()
        if stored.place == slot.place
        and stored.request.kind == kind
        and stored.status != RequestStatus.WITHDRAWN
    ]


def wait_for(run: Run, requests: Sequence[ApprovalRequest]) -> RunSuspended:
    run.awaited.update((request.approval_id, request) for request in requests)
    first = requests[0]
    return RunSuspended(first.reason, code="approval_required", approval_id=first.approval_id)


async def ask(
    slot: Slot,
    demands: Sequence[Demand],
    *,
    votes: Sequence[Vote] = (),
    call: ToolCall | None = None,
    tool: Tool | None = None,
    kind: RequestKind = "approval",
    **fields: Any,
) -> HarnessError:
    """Open a request, and return what to raise: a suspension, or an escalation if it can't wait."""
    run, settings = slot.run, slot.run.plan.approvals
    wanted = unmet(demands, votes)
    reason = "; ".join(dict.fromkeys(each.reason for each in wanted))
    role = next((each.role for each in wanted if each.role), None)
    if not slot.can_wait:
        code = "approval_required" if kind == "approval" else "outcome_unknown"
        return RunEscalated(reason, code=code, to=role, **run.plan.about(wanted[0].source))
    if run.runtime.has_port_only_store and run.awaited:
        return wait_for(run, list(run.awaited.values()))
    now = run.runtime.clock.now()
    request = ApprovalRequest(
        approval_id=f"apr_{secrets.token_hex(12)}",
        run_id=run.id,
        reason=reason,
        approver_role=role,
        call=call,
        tool=tool.info if tool else None,
        requested_at=now,
        expires_at=None if settings.timeout is None else now + settings.timeout,
        kind=kind,
    )
    if settings.escalate_after is not None and settings.escalate_to is not None:
        fields |= {
            "escalate_at": now + settings.escalate_after,
            "escalate_to": settings.escalate_to,
        }
    if tool is not None:
        fields |= {"description": tool.offer.description, "input_schema": tool.offer.input_schema}
        fields["summary"] = tool.rules.summary
    stored = StoredRequest(
        request=request,
        app=run.stored.app,
        tenant=run.env.tenant,
        task=run.env.task,
        requested_by=run.env.principal.id,
        place=slot.place,
        demands=tuple(demands),
        votes=tuple(votes),
        redacted_args=await run.redacted(call.arguments) if call else None,
        labels=run.env.labels,
        allow_self=settings.allow_self,
        channels=run.runtime.outbox.approval_channels,
        **fields,
    )
    if slot.part("asked") is None:
        slot.record_part("asked", "asked", [[each.role, each.quorum] for each in demands])
    run.new_requests.append(stored)
    return wait_for(run, [request])


async def take_answer(slot: Slot, stored: StoredRequest) -> ApprovalDecision | None:
    """The decision on a request, or None if it expired. Raises while it is still open."""
    run, request = slot.run, stored.request
    if stored.is_open:
        raise wait_for(run, [request])
    part = f"answered{request.approval_id}"
    is_news = slot.part(part) is None
    details = {"place": slot.place, "approval_id": request.approval_id}
    if stored.status == RequestStatus.EXPIRED:
        if is_news:
            slot.record_part(part, "expired")
            run.timeline.note("approval_expired", details)
        return None
    decision = stored.votes[-1].as_decision(request.approval_id)
    if is_news:
        waited = (stored.resolved_at or request.requested_at) - request.requested_at
        details |= {"decision": decision.decision, "approver": decision.approver.id}
        run.timeline.hook(
            HookPoint.APPROVAL_RESOLVED,
            {**details, "waited_ms": round(waited.total_seconds() * 1000)},
            reason=decision.reason,
        )
        if run.plan.chains[HookPoint.APPROVAL_RESOLVED]:
            event = ApprovalResolvedEvent(request=request, decision=decision)
            fired = await run.fire(HookPoint.APPROVAL_RESOLVED, event)
            if (halt := halt_for(run, fired)) is not None:
                raise run.stop(halt)
        slot.record_part(part, "approval", decision.model_dump(mode="json", exclude_defaults=True))
    return decision


def refusal(run: Run, stored: StoredRequest, decision: ApprovalDecision | None) -> HarnessError:
    """How a rejected or expired request ends its run."""
    about = {**run.plan.about(stored.demands[0].source), "approval_id": stored.request.approval_id}
    if decision is not None:
        why = f": {decision.reason}" if decision.reason else "."
        message = f"{decision.approver.id} rejected the request{why}"
        return RunBlocked(message, code="approval_rejected", approver=decision.approver.id, **about)
    rejects = run.plan.approvals.on_timeout == "reject" and stored.request.kind == "approval"
    halt = RunBlocked if rejects else RunEscalated
    return halt("Nobody answered the request before it expired.", code="approval_timeout", **about)
