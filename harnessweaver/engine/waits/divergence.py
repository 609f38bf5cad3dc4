"""A write that may be an earlier write in a new form."""

from dataclasses import dataclass
from typing import ClassVar

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.errors import HarnessError, RunBlocked
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.state.writes import call_of, in_common, note_write
from harnessweaver.engine.waits.wait import Wait


@dataclass(kw_only=True)
class Divergence(Wait):
    """The id of each of its `earlier_calls` is that call's place."""

    kind = "diverged"
    answers: ClassVar[dict[Answer, RequestStatus]] = {
        "retry": RequestStatus.RESOLVED,
        "continue": RequestStatus.RESOLVED,
        "stop": RequestStatus.RESOLVED,
    }
    code = "diverged"

    @classmethod
    def take_up(
        cls, run: Run, record: CallRecord, stored: StoredRequest, decision: ApprovalDecision
    ) -> None:
        journal = run.state.journal
        earlier = [journal.records[call.id] for call in stored.request.earlier_calls]
        if decision.decision == "continue":
            journal.add_numbered_part(record, "separate", [each.place for each in earlier])
            # One new write stands in for one old one. Were the others retired too, their own new
            # forms would pass unseen.
            if not (record.digest == earlier[0].digest or "retired" in earlier[0].parts):
                assert stored.request.call is not None
                judged = in_common(stored.request.call, call_of(earlier[0], run.timeline))
                journal.add_part(earlier[0], "retired", "retired", sorted(judged))
        elif decision.decision == "stop":
            for each in earlier:
                note_write(run.timeline, "write_untaken", each, "It stands, though the run stopped")

    @classmethod
    def verdict(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        if decision is None or decision.decision != "stop":
            return super().verdict(run, stored, decision)
        earlier = stored.request.earlier_calls[0].name
        message = (
            f"{decision.approver.id} stopped the run before a call that might have repeated an "
            f"earlier call of {earlier}. Stopping doesn't undo that earlier call."
        )
        return RunBlocked(message, code=cls.code, approver=decision.approver.id)
