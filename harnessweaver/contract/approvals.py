"""A request that a run waits on, and a person's answer to it."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime, Field

from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.envelope import Principal
from harnessweaver.contract.tools import ToolCall, ToolInfo
from harnessweaver.contract.totals import TotalReading

RequestKind: TypeAlias = Literal["approval", "unknown_outcome", "diverged", "question", "timer"]
Answer: TypeAlias = Literal[
    "approve", "reject", "edit", "happened", "not_happened", "retry", "continue", "stop", "answer"
]


class ApprovalRequest(Frozen):
    """For the kind `diverged`, `earlier_calls` are the writes that `call` may repeat.

    The most similar one comes first. A child run is shown as a call of its task, with its `input`.

    The kind `question` has the `question` and the `answer_schema`; its `reason` is the question
    redacted. The kind `timer` takes no answer: its run wakes at `expires_at`.
    """

    approval_id: str
    run_id: str
    reason: str
    approver_role: str | None = None
    call: ToolCall | None = None
    tool: ToolInfo | None = None
    requested_at: AwareDatetime
    expires_at: AwareDatetime | None = None
    kind: RequestKind = "approval"
    earlier_calls: tuple[ToolCall, ...] = Field(default=(), exclude_if=lambda calls: not calls)
    # Where the call would leave each of its running totals, as they stood when it was asked for.
    totals: tuple[TotalReading, ...] = Field(default=(), exclude_if=lambda totals: not totals)
    question: str | None = Field(default=None, exclude_if=lambda text: text is None)
    answer_schema: JsonObject | None = Field(default=None, exclude_if=lambda schema: schema is None)
    # Every role that is waited for now, if there are several. `approver_role` is the first.
    approver_roles: tuple[str, ...] = Field(default=(), exclude_if=lambda roles: not roles)
    # Which stage's turn it is, from 1, if there are stages.
    stage: int | None = Field(default=None, exclude_if=lambda stage: stage is None)


class ApprovalDecision(Frozen):
    """`result` is what the tool returned, with `happened`, or the value, with `answer`."""

    approval_id: str
    decision: Answer
    approver: Principal
    edited_args: JsonObject | None = None
    reason: str | None = None
    result: Json = None
