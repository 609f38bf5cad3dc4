"""A write that was started, and of which nobody knows whether it went through."""

from dataclasses import dataclass
from typing import ClassVar

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError, RunBlocked
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.records import CallRecord, Outcome
from harnessweaver.engine.state.writes import note_write
from harnessweaver.engine.waits.wait import Wait


@dataclass(kw_only=True)
class UnknownOutcome(Wait):
    """Its `round` is the number of the attempt that it is about."""

    kind = "unknown_outcome"
    answers: ClassVar[dict[Answer, RequestStatus]] = {
        "happened": RequestStatus.RESOLVED,
        "retry": RequestStatus.RESOLVED,
        "stop": RequestStatus.RESOLVED,
    }
    code = "outcome_unknown"
    consents = ("retry",)

    idempotency_key: str

    def stored_fields(self, run: Run) -> JsonObject:
        return {"idempotency_key": self.idempotency_key}

    @classmethod
    def take_up(
        cls, run: Run, record: CallRecord, stored: StoredRequest, decision: ApprovalDecision
    ) -> None:
        if stored.settled_as == "done":
            details = {"arguments": stored.redacted_args, "outcome": Outcome.DONE.value}
            note_write(run.timeline, "side_effect", record, None, confirmed=True, **details)

    @classmethod
    def verdict(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        if decision is None or decision.decision != "stop" or stored.request.call is None:
            return super().verdict(run, stored, decision)
        message = (
            f"{decision.approver.id} stopped the run, because it is not known whether "
            f"{stored.request.call.name} went through."
        )
        return RunBlocked(message, code=cls.code, approver=decision.approver.id)
