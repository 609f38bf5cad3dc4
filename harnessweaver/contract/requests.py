"""An approval request as it is stored: what it demands, the votes on it, and how it ended."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum, auto
from typing import Self

from pydantic import AwareDatetime, Field

from harnessweaver.contract.approvals import Answer, ApprovalDecision, ApprovalRequest
from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.enums import Band, HookPoint
from harnessweaver.contract.envelope import Labels, Principal


class RequestStatus(StrEnum):
    PENDING = auto()
    APPROVED = auto()
    EDITED = auto()
    REJECTED = auto()
    # An unknown outcome was answered; the last vote says how.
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

    def as_decision(self, approval_id: str) -> ApprovalDecision:
        return ApprovalDecision(
            approval_id=approval_id,
            decision=self.decision,
            approver=self.approver,
            edited_args=self.edited_args,
            reason=self.reason,
            result=self.result,
        )


class Demand(Frozen):
    """One control's wish for a person. `source` names it, as in `policy.rules[cap]`."""

    source: str
    reason: str
    role: str | None = None
    quorum: int = 1
    band: Band | None = None

    def missing_votes(self, votes: Iterable[Vote]) -> int:
        voters = {
            vote.approver.id for vote in votes if self.role is None or self.role in vote.counts_as
        }
        return max(self.quorum - len(voters), 0)


def unmet(demands: Iterable[Demand], votes: Sequence[Vote]) -> list[Demand]:
    return [demand for demand in demands if demand.missing_votes(votes)]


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
    demands: tuple[Demand, ...]
    votes: tuple[Vote, ...] = ()
    status: RequestStatus = RequestStatus.PENDING
    # Goes up by one with every vote, escalation and resolution.
    revision: int = 0
    description: str = ""
    summary: str | None = None
    input_schema: JsonObject | None = None
    redacted_args: JsonObject | None = None
    # The answer that waits, when the hook is output.before.
    output: Json = None
    # For an unknown outcome: the key under which the tool was started.
    idempotency_key: str | None = None
    labels: Labels = Field(default_factory=Labels)
    allow_self: bool = False
    # The channels that are told of it, again when it is escalated.
    channels: tuple[str, ...] = ()
    escalate_at: AwareDatetime | None = None
    escalate_to: str | None = None
    escalated: bool = False
    resolved_at: AwareDatetime | None = None

    @property
    def is_open(self) -> bool:
        return self.status == RequestStatus.PENDING

    @property
    def bars_requester(self) -> bool:
        """Whether, where duties are separated, whoever started the run can't answer."""
        return not self.allow_self and any(d.role or d.quorum > 1 for d in self.demands)

    def wanted_roles(self, demands: Sequence[Demand] | None = None) -> list[str | None]:
        """The roles that can settle these demands, by default the unmet ones. None is anyone."""
        if self.escalated:
            return [self.escalate_to]
        return list(dict.fromkeys(d.role for d in demands or unmet(self.demands, self.votes)))

    @property
    def due_at(self) -> datetime | None:
        """When an open request next changes by itself."""
        if not self.is_open:
            return None
        moments = (self.request.expires_at, None if self.escalated else self.escalate_at)
        return min((moment for moment in moments if moment), default=None)

    def closed(self, at: datetime, *, keep_content: bool) -> Self:
        """The request as it is kept once its run has ended: itself, if that changes nothing."""
        changes: JsonObject = {}
        if self.is_open:
            changes.update(
                status=RequestStatus.WITHDRAWN, resolved_at=at, revision=self.revision + 1
            )
        if not keep_content and self._holds_content():
            changes["output"] = None
            changes["votes"] = tuple(
                vote.model_copy(update={"edited_args": vote.redacted_args, "result": None})
                for vote in self.votes
            )
            if self.request.call is not None:
                call = self.request.call.model_copy(update={"arguments": self.redacted_args or {}})
                changes["request"] = self.request.model_copy(update={"call": call})
        return self.model_copy(update=changes) if changes else self

    def _holds_content(self) -> bool:
        call = self.request.call
        return (
            self.output is not None
            or (call is not None and call.arguments != (self.redacted_args or {}))
            or any(v.edited_args != v.redacted_args or v.result is not None for v in self.votes)
        )
