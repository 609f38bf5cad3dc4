"""A run's result, its timeline, and what a StateStore keeps of it."""

from typing import Literal

from pydantic import AwareDatetime, Field

from harnessweaver.contract.approvals import ApprovalDecision, ApprovalRequest
from harnessweaver.contract.base import Duration, Frozen, Json, JsonObject
from harnessweaver.contract.enums import Band, HookPoint, RunStatus, TraceKind
from harnessweaver.contract.envelope import Envelope, Labels
from harnessweaver.contract.errors import ErrorInfo
from harnessweaver.contract.models import ModelResponse, StreamChunk, Usage
from harnessweaver.contract.tools import ToolResult


class TraceEvent(Frozen):
    seq: int
    at: AwareDatetime
    kind: TraceKind
    source: str
    hook: HookPoint | None = None
    band: Band | None = None
    outcome: str | None = None
    modified: bool = False
    reason: str | None = None
    code: str | None = None
    details: JsonObject = Field(default_factory=dict)


class RunEvent(Frozen):
    run_id: str
    seq: int
    at: AwareDatetime
    type: Literal["status", "trace", "chunk", "approval"]
    status: RunStatus | None = None
    trace: TraceEvent | None = None
    chunk: StreamChunk | None = None
    approval: ApprovalRequest | None = None


class RunResult(Frozen):
    run_id: str
    task: str | None = None
    task_version: str | None = None
    status: RunStatus
    output: Json = None
    error: ErrorInfo | None = None
    approval: ApprovalRequest | None = None
    approvals: tuple[ApprovalRequest, ...] = ()
    usage: Usage = Field(default_factory=Usage)
    cost_usd: float | None = None
    cost_known: bool = True
    # True if some call's tokens, and so its cost, were estimated rather than reported.
    usage_estimated: bool = Field(default=False, exclude_if=lambda estimated: not estimated)
    trace: tuple[TraceEvent, ...] = ()
    started_at: AwareDatetime | None = None
    ended_at: AwareDatetime | None = None
    # While it is pending behind an earlier turn of its thread: the run whose turn it is.
    behind_run_id: str | None = Field(default=None, exclude_if=lambda run_id: run_id is None)

    @property
    def ok(self) -> bool:
        return self.status == RunStatus.COMPLETED


class RunRecord(Frozen):
    run_id: str
    tenant: str
    task: str | None = None
    status: RunStatus
    envelope: Envelope
    input: Json = None
    result: RunResult | None = None
    created_at: AwareDatetime
    updated_at: AwareDatetime
    # What the engine keeps of a run in a store that has only the port's methods.
    engine: JsonObject = Field(default={}, exclude_if=lambda engine: not engine)


class Checkpoint(Frozen):
    run_id: str
    task: str | None = None
    input: Json = None
    resume: JsonObject = {}
    meter: JsonObject = {}
    labels: Labels = Field(default_factory=Labels)
    grants: tuple[Json, ...] = ()
    approval: ApprovalRequest | None = None
    approval_hook: HookPoint | None = None
    approval_digest: str | None = None
    approval_args: JsonObject | None = None
    time_left: Duration | None = None
    context_ids: tuple[str, ...] = ()


class RecordedCall(Frozen):
    """Kind `entry` carries, in `value`, journal entries that the other three kinds don't cover."""

    run_id: str
    seq: int
    kind: Literal["model", "tool", "approval", "entry"]
    digest: str
    response: ModelResponse | None = None
    result: ToolResult | None = None
    hook: HookPoint | None = None
    decision: ApprovalDecision | None = None
    value: Json = None
