"""A person's answer to a request, and what happens to a request that nobody answers."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TypeAlias

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import Claim, DurableStore, Notice
from harnessweaver.contract.envelope import Principal
from harnessweaver.contract.errors import (
    AlreadyAnswered,
    HarnessError,
    NotFound,
    PolicyDenied,
    ValidationFailed,
)
from harnessweaver.contract.requests import RequestStatus, StoredRequest, Vote
from harnessweaver.engine.run import outbox
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.waits.kinds import KINDS, answers_to
from harnessweaver.stores.port import PortStore
from harnessweaver.support.jsonsafe import clean_text, to_json

# Checks an answer's edited arguments or result, and gives the fields of its vote that hold them.
ContentCheck: TypeAlias = Callable[[StoredRequest, ApprovalDecision], Awaitable[JsonObject]]


async def save_answer(
    store: DurableStore,
    run_id: str,
    decision: ApprovalDecision,
    *,
    now: datetime,
    check_content: ContentCheck,
    separate_duties: bool = False,
    acquire_for: str | None = None,
) -> tuple[StoredRequest, Claim | None]:
    """If the answer settles the request, the run is queued, or claimed if it is of that app."""
    gives_reference = decision.decision == "happened" and decision.result is not None
    content: JsonObject | None = None if gives_reference or decision.edited_args is not None else {}

    def answered(stored: StoredRequest) -> StoredRequest | None:
        if content is None or stored.is_due(now) or _refusal(stored, decision, separate_duties):
            return None
        vote = _vote(stored, decision, now, content, separate_duties=separate_duties)
        return _with_vote(stored, vote, one_vote_closes=isinstance(store, PortStore))

    approval_id = decision.approval_id
    fault_point("answer.before")
    # Whoever loses a race reads the request again, and learns what the winner did.
    while True:
        outcome = await store.revise_request(
            run_id, approval_id, answered, announce=_next_turn, acquire_for=acquire_for
        )
        if (stored := outcome.request) is None:
            message = f"Run {run_id!r} has no open request {approval_id!r}."
            raise NotFound(message, approval_id=approval_id)
        if outcome.saved:
            fault_point("answer.after")
            return stored, outcome.claim
        if stored.is_due(now):
            await pass_time(store, stored, now)
        elif refusal := _refusal(stored, decision, separate_duties):
            raise refusal
        elif content is None:
            content = await check_content(stored, decision)


def why_not(
    stored: StoredRequest,
    principal: Principal,
    *,
    separate_duties: bool,
    decision: Answer = "approve",
) -> str | None:
    """Why this principal can't give this answer, or None if they can."""
    if not stored.is_open:
        return "This request is no longer open."
    if not KINDS[stored.request.kind].answers:
        return "The run is waiting for a time, and not for an answer. It can be cancelled."
    if stored.addressee is not None:
        is_theirs = principal.id == stored.addressee
        return None if is_theirs else "Only whoever started the run can answer this question."
    if separate_duties and stored.bars_requester and principal.id == stored.requested_by:
        return "You started this run, so someone else must answer its request."
    tally, consents = stored.tally(), KINDS[stored.request.kind].consents
    # "approve" also stands for any consent, where a caller asks whether it is someone's turn.
    is_vote = decision == "approve" or decision in consents
    if is_vote:
        roles = stored.wanted_roles()
    else:
        # Anyone whose consent is wanted may still object, also after giving it.
        roles = stored.wanted_roles(tally.reached if decision == "reject" else stored.requirements)
    has_role = None in roles or any(role in roles for role in principal.roles)
    if has_role and (not is_vote or stored.would_count(principal)):
        return None
    has_counted = any(
        vote.approver.id == principal.id for r in stored.requirements for vote in tally.votes_for(r)
    )
    if is_vote and (has_role or has_counted):
        return "You have already approved this request. It needs someone else as well."
    wanted = " or ".join(map(str, roles))
    if any(each.role in principal.roles for each in tally.unmet if each not in tally.current):
        return f"It is not your turn yet. This request first needs the role {wanted}."
    return f"Answering this request needs the role {wanted}."


async def sweep_requests(store: DurableStore, now: datetime, app: str | None = None) -> list[str]:
    """Escalate and expire what is due. Returns the runs that were woken."""
    woken = []
    while due := await store.due_requests(now, app):
        changed = [await pass_time(store, stored, now) for stored in due]
        woken += [each.request.run_id for each in changed if each and not each.is_open]
        if not any(changed):
            break
    return woken


async def pass_time(
    store: DurableStore, stored: StoredRequest, now: datetime
) -> StoredRequest | None:
    """Expire or escalate a request that is due. None if someone else changed it first."""
    changes: JsonObject = {"revision": stored.revision + 1}
    if stored.request.expires_at is not None and stored.request.expires_at <= now:
        changes |= {"status": RequestStatus.EXPIRED, "resolved_at": now}
        updated = stored.model_copy(update=changes)
    else:
        due = [each for each, at in stored.escalations().items() if at <= now]
        changes["escalated"] = stored.escalated or any(each.stage is None for each in due)
        changes["requirements"] = tuple(
            each.model_copy(update={"escalated": True}) if each.stage and each in due else each
            for each in stored.requirements
        )
        updated = stored.model_copy(update=changes).addressed()
    notices = outbox.notices_of([updated] if updated.is_open else [])
    return updated if (await store.save_request(updated, notices=notices)).saved else None


def _next_turn(before: StoredRequest, after: StoredRequest) -> list[Notice]:
    """A stage's people are told when the stage before it is complete."""
    has_moved_on = after.is_open and after.request.stage != before.request.stage
    is_new = set(after.tally().current) - set(before.tally().current) if has_moved_on else ()
    return outbox.notices_of([after] if is_new else [])


def _refusal(
    stored: StoredRequest, decision: ApprovalDecision, separate_duties: bool
) -> HarnessError | None:
    if not stored.is_open:
        unanswered = stored.status in (RequestStatus.EXPIRED, RequestStatus.WITHDRAWN)
        by = None if unanswered else stored.votes[-1].approver.id
        message = f"This request is already {stored.status}{f', by {by}' if by else ''}."
        return AlreadyAnswered(message, status=stored.status.value, answered_by=by)
    answer = decision.decision
    reason = why_not(stored, decision.approver, separate_duties=separate_duties, decision=answer)
    if reason is not None:
        return PolicyDenied(reason, approver_role=stored.request.approver_role)
    suitable = answers_to(stored.request.kind, run_has_ended=stored.outlives_run)
    if answer not in suitable:
        message = f"This request can't be answered with {answer}. Use {', '.join(suitable)}."
        return ValidationFailed(message, errors=[{"path": ["decision"], "message": message}])
    if (answer == "edit") != (decision.edited_args is not None):
        message = "The decision edit needs edited_args, and no other decision takes them."
        return ValidationFailed(message, errors=[{"path": ["edited_args"], "message": message}])
    return KINDS[stored.request.kind].content_error(stored, decision)


def _vote(
    stored: StoredRequest,
    decision: ApprovalDecision,
    now: datetime,
    content: JsonObject,
    *,
    separate_duties: bool,
) -> Vote:
    approver = decision.approver
    fields: JsonObject = {}
    if separate_duties and not stored.allow_self and approver.id == stored.requested_by:
        # Their edit may carry over to a request for a role, where it must not count.
        fields = {"counts_as": (), "stands_in_for": (), "is_requester": True}
    # A run that has ended for good can't use a result, and its content is no longer kept.
    is_wanted = stored.run_keeps_content or not stored.outlives_run
    gives_result = decision.decision in ("happened", "answer") and is_wanted
    fields |= {
        "reason": clean_text(decision.reason) if decision.reason else None,
        **content,
        "result": to_json(decision.result) if gives_result else None,
    }
    return stored.vote_by(approver, decision.decision, now).model_copy(update=fields)


def _with_vote(stored: StoredRequest, vote: Vote, *, one_vote_closes: bool) -> StoredRequest:
    """`one_vote_closes`: the store can only replace a request, so the run carries votes over."""
    votes = (vote,) if vote.decision == "edit" else (*stored.votes, vote)
    voted = stored.model_copy(update={"votes": votes, "revision": stored.revision + 1})
    kind = KINDS[stored.request.kind]
    may_stay_open = vote.decision in kind.consents and vote.decision != "edit"
    if may_stay_open and voted.tally().unmet and not one_vote_closes:
        return voted.addressed()
    return voted.model_copy(update={"status": kind.answers[vote.decision], "resolved_at": vote.at})
