"""A wait: the run stops until a person answers a request, or until a time has come.

Each kind of wait is a subclass, listed in `kinds.py`. An instance is one wait that is about to
begin. Class methods say what its answer means, since a later pass has only the stored request.
"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from harnessweaver.contract.approvals import Answer, ApprovalDecision, ApprovalRequest, RequestKind
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError, RunEscalated, ValidationFailed
from harnessweaver.contract.requests import RequestStatus, Requirement, StoredRequest, Vote, unmet
from harnessweaver.contract.tools import ToolCall
from harnessweaver.contract.totals import TotalReading
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.state.records import CallRecord

# Stored fields for a request that is not the approvers' business: no notice, and no escalation.
UNANNOUNCED: JsonObject = {"channels": (), "escalate_at": None, "escalate_to": None}


@dataclass(kw_only=True)
class Wait:
    kind: ClassVar[RequestKind]
    # The answers that it takes, each with the status in which it leaves the request.
    answers: ClassVar[Mapping[Answer, RequestStatus]]
    # The cause with which a run escalates if it can't wait.
    code: ClassVar[str]
    # The answers that count as votes, and must meet every requirement. Any other settles it alone.
    consents: ClassVar[tuple[Answer, ...]] = ()

    requirements: Sequence[Requirement]
    # Votes on an earlier request for the same call, which still count.
    votes: Sequence[Vote] = ()
    call: ToolCall | None = None
    tool: Tool | None = None
    earlier_calls: tuple[ToolCall, ...] = ()
    totals: tuple[TotalReading, ...] = ()
    # Which of the call's requests of this kind it is.
    round: int = 0

    def wakes_at(self, run: Run, now: datetime) -> datetime | None:
        """When the request expires and the run is woken, if nobody has answered by then."""
        timeout = run.plan.approvals.timeout
        return None if timeout is None else now + timeout

    def request_fields(self) -> JsonObject:
        """The fields of ApprovalRequest, which callers see, that only this kind has."""
        return {}

    def stored_fields(self, run: Run) -> JsonObject:
        """The fields of StoredRequest that only this kind has, or that it sets otherwise."""
        return {}

    @classmethod
    def content_error(
        cls, stored: StoredRequest, decision: ApprovalDecision
    ) -> ValidationFailed | None:
        """What is wrong with an answer's content. The request then stays open."""
        return None

    @classmethod
    def take_up(
        cls, run: Run, record: CallRecord, stored: StoredRequest, decision: ApprovalDecision
    ) -> None:
        """Act on an answer. It is called once, whether or not the code still reaches the call."""

    @classmethod
    def verdict(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        """How an answer ends the run, if it does. `decision` is None if the request expired."""
        if decision is not None:
            return None
        message = "Nobody answered the request before it expired."
        return RunEscalated(message, code="approval_timeout", **about_request(run, stored))

    async def begin(self, step: Step) -> HarnessError:
        """Returns what to raise: a suspension, or an escalation if the call can't wait."""
        if step.can_wait:
            return await self.open(step.run, step.record)
        reason, role, source = self._summary()
        return RunEscalated(reason, code=self.code, to=role, **step.run.plan.about(source))

    async def open(self, run: Run, record: CallRecord) -> HarnessError:
        """Open the request, and return the suspension to raise."""
        redact = run.controls.redacted
        redacted: JsonObject = {
            "redacted_args": await redact(self.call.arguments) if self.call else None,
            "redacted_earlier_args": [await redact(c.arguments) for c in self.earlier_calls],
        }
        if self.call:
            redacted["masked"] = await run.mask(self.call.arguments, redacted["redacted_args"])
        # A checkpoint of the StateStore port waits for one request, so the next has to wait.
        others = run.host.has_port_only_store and (
            run.requests.open() or list(run.requests.awaited.values())
        )
        if others:
            return run.requests.wait_for(others)
        stored = self._request(run, record, redacted)
        if "asked" not in record.parts:
            asked = [[each.role, each.quorum] for each in self.requirements]
            run.state.journal.add_part(record, "asked", "asked", asked)
        run.requests.add(stored)
        return run.requests.wait_for([stored.request])

    def _summary(self) -> tuple[str, str | None, str]:
        """Of the requirements that are still unmet: their reasons, first role and first source."""
        wanted = unmet(self.requirements, self.votes)
        reason = "; ".join(dict.fromkeys(each.reason for each in wanted))
        return reason, next((each.role for each in wanted if each.role), None), wanted[0].source

    def _request(self, run: Run, record: CallRecord, fields: JsonObject) -> StoredRequest:
        settings, now, tool = run.plan.approvals, run.host.clock.now(), self.tool
        reason, role, _ = self._summary()
        request = ApprovalRequest(
            approval_id=f"apr_{secrets.token_hex(12)}",
            run_id=run.id,
            reason=reason,
            approver_role=role,
            call=self.call,
            tool=tool.info_for_people if tool else None,
            requested_at=now,
            expires_at=self.wakes_at(run, now),
            kind=self.kind,
            earlier_calls=self.earlier_calls,
            totals=self.totals,
            **self.request_fields(),
        )
        fields["channels"] = run.host.outbox.approval_channels
        if settings.escalate_after is not None and settings.escalate_to is not None:
            fields["escalate_at"] = now + settings.escalate_after
            fields["escalate_to"] = settings.escalate_to
        if tool is not None:
            fields["description"], fields["summary"] = tool.offer.description, tool.rules.summary
            fields["input_schema"] = tool.offer.input_schema
        if any(each.stage for each in self.requirements):
            fields["timeout"] = request.expires_at and request.expires_at - now
        return StoredRequest(
            request=request,
            app=run.state.stored.app,
            tenant=run.env.tenant,
            task=run.env.task,
            requested_by=run.env.principal.id,
            place=record.place,
            round=self.round,
            requirements=tuple(self.requirements),
            votes=tuple(self.votes),
            labels=run.env.labels,
            allow_self=settings.allow_self,
            **(fields | self.stored_fields(run)),
        ).addressed()


def decision_on(run: Run, stored: StoredRequest) -> ApprovalDecision | None:
    """The answer to a request, or None if it expired. Raises the suspension while it is open."""
    if stored.is_open:
        raise run.requests.wait_for([stored.request])
    if stored.status == RequestStatus.EXPIRED:
        return None
    return stored.votes[-1].as_decision(stored.request.approval_id)


def about_request(run: Run, stored: StoredRequest) -> JsonObject:
    """For the details of the error with which a request ends its run."""
    source = stored.requirements[0].source
    return {**run.plan.about(source), "approval_id": stored.request.approval_id}
