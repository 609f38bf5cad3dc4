"""A tool call or an answer that a person must approve."""

from dataclasses import dataclass
from typing import ClassVar

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import HarnessError, RunBlocked
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.waits.wait import Wait, about_request

# Marks the record of a call that a client of the gateway will run itself.
FOR_CLIENT = "for_client"


@dataclass(kw_only=True)
class Approval(Wait):
    kind = "approval"
    answers: ClassVar[dict[Answer, RequestStatus]] = {
        "approve": RequestStatus.APPROVED,
        "reject": RequestStatus.REJECTED,
        "edit": RequestStatus.EDITED,
    }
    code = "approval_required"
    consents = ("approve", "edit")

    # The run's answer, if that is what waits and not a call.
    output: Json = None

    def stored_fields(self, run: Run) -> JsonObject:
        return {} if self.call else {"hook": HookPoint.OUTPUT_BEFORE, "output": self.output}

    @classmethod
    def verdict(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        refusal = cls.refusal(run, stored, decision)
        # A client's turn is its run's last, and the calls beside this one may have been approved.
        is_a_clients = FOR_CLIENT in run.state.journal.records[stored.place].parts
        goes_on = is_a_clients or run.plan.approvals.on_reject != "block"
        tells_model = stored.request.call and goes_on
        return None if tells_model and isinstance(refusal, RunBlocked) else refusal

    @classmethod
    def refusal(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        """Why the call may not be made, if the request was rejected or has expired."""
        if decision is None:
            expiry = super().verdict(run, stored, None)
            late = (r for r, at in stored.deadlines().items() if at == stored.request.expires_at)
            own = next((each.on_timeout for each in late), None)
            if expiry is not None and (own or run.plan.approvals.on_timeout) == "reject":
                return RunBlocked(expiry.message, **expiry.details)
            return expiry
        if decision.decision != "reject":
            return None
        who, why = decision.approver.id, f": {decision.reason}" if decision.reason else "."
        about = about_request(run, stored)
        message = f"{who} rejected the request{why}"
        return RunBlocked(message, code="approval_rejected", approver=who, **about)
