"""A request as it is stored: whom it requires, the votes on it, and how it ended."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Literal, Self

from pydantic import AliasChoices, AwareDatetime, Field

from harnessweaver.contract.approvals import Answer, ApprovalDecision, ApprovalRequest
from harnessweaver.contract.base import Duration, Frozen, Json, JsonObject
from harnessweaver.contract.enums import Band, HookPoint
from harnessweaver.contract.envelope import Labels, Principal
from harnessweaver.contract.masks import Masked
from harnessweaver.contract.tally import Tally
from harnessweaver.contract.totals import ShareState

_SETTLING_ANSWERS: dict[str, Literal["done", "failed"]] = {
    "happened": "done",
    "not_happened": "failed",
}


def _stored_if_set(default: Any) -> Any:
    return Field(default=default, exclude_if=lambda value: value == default)


class RequestStatus(StrEnum):
    PENDING = auto()
    APPROVED = auto()
    EDITED = auto()
    REJECTED = auto()
    # A request that is not for approval was answered; the last vote says how.
    RESOLVED = auto()
    EXPIRED = auto()
    WITHDRAWN = auto()


class Vote(Frozen):
    """`counts_as` lists the roles that the vote satisfies, as they stood when it was cast."""

    approver: Principal
    decision: Answer
    at: AwareDatetime
    counts_as: tuple[str, ...] = ()
    reason: str | None = None
    edited_args: JsonObject | None = None
    redacted_args: JsonObject | None = None
    result: Json = None
    # For an edit: the new arguments as they stay on record, and which of them changed. An earlier
    # release kept neither.
    masked: Masked | None = _stored_if_set(None)
    changed: tuple[str, ...] | None = _stored_if_set(None)
    # With `happened`: what the person gave as the result, masked. Unlike `result`, it is kept.
    reference: str | None = _stored_if_set(None)
    # The keys of the requirements that had been passed on to this person's role.
    stands_in_for: tuple[str, ...] = _stored_if_set(())
    # Cast by whoever started the run, where duties are separated.
    is_requester: bool = _stored_if_set(False)

    def as_decision(self, approval_id: str) -> ApprovalDecision:
        return ApprovalDecision(
            approval_id=approval_id,
            decision=self.decision,
            approver=self.approver,
            edited_args=self.edited_args,
            reason=self.reason,
            result=self.result,
        )


class Requirement(Frozen):
    """Who must answer for one control. `source` names the control, as in `policy.rules[cap]`."""

    source: str
    reason: str
    role: str | None = None
    quorum: int = 1
    band: Band | None = None
    # Whoever counts for this role counts for no other.
    distinct: bool = _stored_if_set(False)
    # Its number among its control's stages, from 1. Only a stage has the fields below; the others
    # share those of the request.
    stage: int | None = _stored_if_set(None)
    timeout: Duration | None = _stored_if_set(None)
    on_timeout: Literal["escalate", "reject"] | None = _stored_if_set(None)
    escalate_after: Duration | None = _stored_if_set(None)
    escalate_to: str | None = _stored_if_set(None)
    escalated: bool = _stored_if_set(False)

    def __hash__(self) -> int:
        return hash((self.source, self.stage, self.role))

    @property
    def key(self) -> str:
        """What stays the same when the controls are asked again."""
        return f"{self.source}:{self.stage or ''}:{self.role or ''}"

    @property
    def bars_requester(self) -> bool:
        return bool(self.role or self.quorum > 1 or self.stage)

    def accepts(self, vote: Vote) -> bool:
        if vote.is_requester and self.bars_requester:
            return False
        return self.role is None or self.role in vote.counts_as or self.key in vote.stands_in_for


def unmet(requirements: Sequence[Requirement], votes: Sequence[Vote]) -> list[Requirement]:
    return Tally(requirements, votes).unmet if requirements else []


class StoredRequest(Frozen):
    """Holds all that answering needs, so a process without the app can take the answer."""

    request: ApprovalRequest
    app: str
    tenant: str
    task: str | None = None
    requested_by: str
    hook: HookPoint = HookPoint.TOOL_BEFORE
    # The call's place in the journal, and which of that place's requests this is.
    place: str
    round: int = 0
    requirements: tuple[Requirement, ...] = Field(
        # Format 1 stored them as `demands`.
        validation_alias=AliasChoices("requirements", "demands")
    )
    votes: tuple[Vote, ...] = ()
    status: RequestStatus = RequestStatus.PENDING
    # Goes up by one with every vote, escalation and resolution.
    revision: int = 0
    description: str = ""
    summary: str | None = None
    input_schema: JsonObject | None = None
    redacted_args: JsonObject | None = None
    masked: Masked | None = _stored_if_set(None)
    # The redacted arguments of each of the request's `earlier_calls`.
    redacted_earlier_args: tuple[JsonObject, ...] = ()
    # The answer that waits, when the hook is output.before.
    output: Json = None
    # For an unknown outcome: the key under which the tool was started.
    idempotency_key: str | None = None
    labels: Labels = Field(default_factory=Labels)
    allow_self: bool = False
    # The one principal who may answer, where the request is for them and not for a role.
    addressee: str | None = Field(default=None, exclude_if=lambda name: name is None)
    # The channels that are told of it, again when it is escalated.
    channels: tuple[str, ...] = ()
    # With stages, the request's expiry moves with each turn. This is the time that a requirement
    # has if it sets none of its own.
    timeout: Duration | None = _stored_if_set(None)
    # The escalation of the requirements that aren't stages.
    escalate_at: AwareDatetime | None = None
    escalate_to: str | None = None
    escalated: bool = False
    resolved_at: AwareDatetime | None = None
    # The request was still open when its run ended, and stays so until someone answers it.
    outlives_run: bool = False
    # And that run has kept its content, as one does that can be retried.
    run_keeps_content: bool = _stored_if_set(False)

    @property
    def is_open(self) -> bool:
        return self.status == RequestStatus.PENDING

    @property
    def settled_as(self) -> Literal["done", "failed"] | None:
        """What a person has said became of a call whose outcome was unknown.

        This is the one place that decides it, whether or not the run has ended. Running the call
        again, or stopping, says nothing of the attempt that is in doubt.
        """
        if self.request.kind != "unknown_outcome" or self.status != RequestStatus.RESOLVED:
            return None
        return _SETTLING_ANSWERS.get(self.votes[-1].decision)

    @property
    def settled_shares(self) -> dict[str, ShareState]:
        """What that answer does to the call's shares of running totals, by the call's key."""
        if self.settled_as is None or self.idempotency_key is None:
            return {}
        state = ShareState.MADE if self.settled_as == "done" else ShareState.GIVEN_BACK
        return {self.idempotency_key: state}

    @property
    def bars_requester(self) -> bool:
        """Whether, where duties are separated, whoever started the run can't answer."""
        return not self.allow_self and any(r.bars_requester for r in self.requirements)

    @property
    def was_escalated(self) -> bool:
        return self.escalated or any(each.escalated for each in self.requirements)

    def tally(self) -> Tally:
        return Tally(self.requirements, self.votes, distinct=self.was_escalated)

    def passed_to(self, requirement: Requirement) -> str | None:
        """The role that answers in the place of the requirement's own, after an escalation."""
        holder = self if requirement.stage is None else requirement
        return holder.escalate_to if holder.escalated else None

    def wanted_roles(self, of: Sequence[Requirement] | None = None) -> list[str | None]:
        """The roles that can meet requirements, by default those open now. None is anyone."""
        wanted = of or self.tally().open_to_votes
        return list(dict.fromkeys(self.passed_to(each) or each.role for each in wanted))

    def vote_by(self, person: Principal, decision: Answer, at: datetime) -> Vote:
        """With what it would count as now."""
        current = self.tally().current
        answerable = (r for r in self.requirements if r.stage is None or r in current)
        passed_on = (each for each in answerable if self.passed_to(each) in person.roles)
        return Vote(
            approver=person,
            decision=decision,
            at=at,
            counts_as=tuple(sorted(set(person.roles))),
            stands_in_for=tuple(each.key for each in passed_on),
        )

    def would_count(self, person: Principal) -> bool:
        """Whether this person's consent would bring the request nearer to its end."""
        vote = self.vote_by(person, "approve", self.request.requested_at)
        return self.tally().is_advanced_by(vote)

    def escalations(self) -> dict[Requirement, datetime]:
        """When each requirement that waits now is to be passed on."""
        tally, moments = self.tally(), {}
        for each in tally.current:
            if each.stage is None and self.escalate_at and not self.escalated:
                moments[each] = self.escalate_at
            elif each.escalate_after is not None and not each.escalated:
                began = tally.turn_came_at(each, self.request.requested_at)
                moments[each] = began + each.escalate_after
        return moments

    def deadlines(self) -> dict[Requirement, datetime]:
        """In a request with stages: when each requirement that waits now runs out of time."""
        tally = self.tally()
        return {
            each: tally.turn_came_at(each, self.request.requested_at) + timeout
            for each in tally.current
            if (timeout := each.timeout or self.timeout) is not None
        }

    def addressed(self) -> Self:
        """The request, saying whom it waits for now, and until when."""
        tally = self.tally()
        roles = tuple(filter(None, self.wanted_roles(tally.current)))
        changes: JsonObject = {
            "approver_role": roles[0] if roles else None,
            "approver_roles": roles if len(roles) > 1 else (),
            "stage": tally.stage_number,
        }
        if tally.stage_number and not self.outlives_run:
            changes["expires_at"] = min(self.deadlines().values(), default=None)
        return self.model_copy(update={"request": self.request.model_copy(update=changes)})

    @property
    def due_at(self) -> datetime | None:
        """When an open request next changes by itself."""
        if not self.is_open:
            return None
        moments = (self.request.expires_at, *self.escalations().values())
        return min((moment for moment in moments if moment), default=None)

    def is_due(self, now: datetime) -> bool:
        return self.due_at is not None and self.due_at <= now

    def closed(self, at: datetime, *, keep_content: bool) -> Self:
        """The request as it is kept once its run has ended: itself, if that changes nothing."""
        # The journal has a question's answer as the guards left it, so the raw one never stays.
        keep_content = keep_content and self.request.kind != "question"
        kept = self if keep_content or not self._holds_content() else self.redacted()
        if self.request.kind != "unknown_outcome":
            return kept.withdrawn(at) if self.is_open else kept
        is_up_to_date = self.outlives_run and self.run_keeps_content == keep_content
        if is_up_to_date or not (self.is_open or self.status == RequestStatus.EXPIRED):
            return kept
        # Money may have moved, and neither time nor the end of the run settles whether it did.
        changes: JsonObject = {
            "revision": self.revision + 1,
            "status": RequestStatus.PENDING,
            "resolved_at": None,
            "outlives_run": True,
            "run_keeps_content": keep_content,
            "request": kept.request.model_copy(update={"expires_at": None}),
        }
        return kept.model_copy(update=changes)

    def withdrawn(self, at: datetime) -> Self:
        changes = {"status": RequestStatus.WITHDRAWN, "resolved_at": at}
        return self.model_copy(update={"revision": self.revision + 1, **changes})

    def redacted(self) -> Self:
        """The request with nothing in it that the redacting guards would take out."""
        call = self.request.call
        earlier = zip(self.request.earlier_calls, self.redacted_earlier_args, strict=True)
        content = {
            "question": None,
            "call": call and call.model_copy(update={"arguments": self.redacted_args or {}}),
            "earlier_calls": tuple(c.model_copy(update={"arguments": args}) for c, args in earlier),
        }
        votes = tuple(
            vote.model_copy(update={"edited_args": vote.redacted_args, "result": None})
            for vote in self.votes
        )
        request = self.request.model_copy(update=content)
        return self.model_copy(update={"output": None, "votes": votes, "request": request})

    def with_masks(self) -> Self:
        """For people to read: where arguments have been redacted, their masked form."""
        request, call = self.request, self.request.call
        # Earlier calls have no masked form, and beside one the same value would seem to differ.
        is_compared = bool(request.earlier_calls)
        if call and self.masked and call.arguments == self.redacted_args and not is_compared:
            call = call.model_copy(update={"arguments": self.masked.arguments})
            request = request.model_copy(update={"call": call})
        votes = tuple(
            vote.model_copy(update={"edited_args": vote.masked.arguments})
            if vote.masked and vote.edited_args == vote.redacted_args
            else vote
            for vote in self.votes
        )
        return self.model_copy(update={"request": request, "votes": votes})

    def _holds_content(self) -> bool:
        call, earlier = self.request.call, self.request.earlier_calls
        return (
            self.output is not None
            or self.request.question is not None
            or (call is not None and call.arguments != (self.redacted_args or {}))
            or tuple(each.arguments for each in earlier) != self.redacted_earlier_args
            or any(v.edited_args != v.redacted_args or v.result is not None for v in self.votes)
        )
