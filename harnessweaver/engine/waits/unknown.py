"""A write that was started, and of which nobody knows whether it went through."""

from dataclasses import dataclass
from typing import ClassVar, Self

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError, RunBlocked
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.masks import for_the_timeline
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.records import CallRecord, Outcome
from harnessweaver.engine.state.writes import CUT_SHORT, idempotency_key, note_write
from harnessweaver.engine.waits.requirements import require_judge_of, required_to_repeat
from harnessweaver.engine.waits.wait import Wait


@dataclass(kw_only=True)
class UnknownOutcome(Wait):
    """Its `round` is the number of the attempt that it is about."""

    kind = "unknown_outcome"
    answers: ClassVar[dict[Answer, RequestStatus]] = {
        "happened": RequestStatus.RESOLVED,
        "not_happened": RequestStatus.RESOLVED,
        "retry": RequestStatus.RESOLVED,
        "stop": RequestStatus.RESOLVED,
    }
    code = "outcome_unknown"
    consents = ("retry",)

    idempotency_key: str

    @classmethod
    def about(cls, run: Run, record: CallRecord, call: ToolCall, tool: Tool | None) -> Self:
        """The question about a write's latest attempt."""
        reason = reason_to_ask(call.name, record)
        judge = require_judge_of(run, [(record.place, tool)], reason)
        return cls(
            requirements=required_to_repeat(run, record.place, reason) or [judge],
            call=call,
            tool=tool,
            round=record.open_attempts[-1].number,
            idempotency_key=idempotency_key(run.id, record),
        )

    def stored_fields(self, run: Run) -> JsonObject:
        return {"idempotency_key": self.idempotency_key}

    @classmethod
    def take_up(
        cls, run: Run, record: CallRecord, stored: StoredRequest, decision: ApprovalDecision
    ) -> None:
        if stored.settled_as == "done":
            details = for_the_timeline(stored.redacted_args, stored.masked, stored.input_schema)
            if reference := stored.votes[-1].reference:
                details["reference"] = reference
            details["outcome"] = Outcome.DONE.value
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


def reason_to_ask(tool: str, record: CallRecord) -> str:
    return (
        f"{tool} {record.open_attempts[-1].reason or CUT_SHORT}, so it is not known whether it "
        "went through. The first attempt may still be alive: check before running it again"
    )
