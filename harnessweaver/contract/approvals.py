"""A question for a person, and their answer."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime

from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.envelope import Principal
from harnessweaver.contract.tools import ToolCall, ToolInfo

RequestKind: TypeAlias = Literal["approval", "unknown_outcome"]
Answer: TypeAlias = Literal["approve", "reject", "edit", "happened", "retry", "stop"]

ANSWERS: dict[RequestKind, tuple[Answer, ...]] = {
    "approval": ("approve", "reject", "edit"),
    "unknown_outcome": ("happened", "retry", "stop"),
}


class ApprovalRequest(Frozen):
    approval_id: str
    run_id: str
    reason: str
    approver_role: str | None = None
    call: ToolCall | None = None
    tool: ToolInfo | None = None
    requested_at: AwareDatetime
    expires_at: AwareDatetime | None = None
    kind: RequestKind = "approval"


class ApprovalDecision(Frozen):
    """`result` is what the tool returned, given with `happened`."""

    approval_id: str
    decision: Answer
    approver: Principal
    edited_args: JsonObject | None = None
    reason: str | None = None
    result: Json = None
