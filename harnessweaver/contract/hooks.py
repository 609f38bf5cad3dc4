"""The event of each hook point, and what middleware may answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pydantic import Field

from harnessweaver.contract.approvals import ApprovalDecision, ApprovalRequest
from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.enums import HookPoint, RunStatus
from harnessweaver.contract.errors import ErrorInfo
from harnessweaver.contract.models import ModelRequest, ModelResponse, StreamChunk, Usage
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.stages import ApprovalStage
from harnessweaver.contract.tools import ToolCall, ToolInfo, ToolResult


class HookEvent(Frozen):
    """The base of the thirteen events."""


class RunStartEvent(HookEvent):
    task: str | None = None
    input: Json = None


class InputEvent(HookEvent):
    input: Json = None


class RouteEvent(HookEvent):
    request: DecisionRequest
    decision: Decision | None = None


class ContextEvent(HookEvent):
    source: str
    query: str | None = None
    items: tuple[ContextItem, ...] = ()


class ModelRequestEvent(HookEvent):
    request: ModelRequest


class ModelResponseEvent(HookEvent):
    request: ModelRequest
    response: ModelResponse


class StreamChunkEvent(HookEvent):
    request: ModelRequest
    chunk: StreamChunk
    text_so_far: str = ""


class ToolCallEvent(HookEvent):
    call: ToolCall
    tool: ToolInfo
    approval: ApprovalDecision | None = None


class ToolResultEvent(HookEvent):
    call: ToolCall
    tool: ToolInfo
    result: ToolResult


class OutputEvent(HookEvent):
    output: Json = None
    attempt: int = 0
    schema_name: str | None = None
    approval: ApprovalDecision | None = None


class ApprovalResolvedEvent(HookEvent):
    request: ApprovalRequest
    decision: ApprovalDecision


class RunErrorEvent(HookEvent):
    error: ErrorInfo
    step: str | None = None


class RunEndEvent(HookEvent):
    status: RunStatus
    output: Json = None
    error: ErrorInfo | None = None
    usage: Usage = Field(default_factory=Usage)
    cost_usd: float | None = None


EVENT_TYPES: dict[HookPoint, type[HookEvent]] = {
    HookPoint.RUN_START: RunStartEvent,
    HookPoint.INPUT_BEFORE: InputEvent,
    HookPoint.ROUTE_DECIDE: RouteEvent,
    HookPoint.CONTEXT_AFTER: ContextEvent,
    HookPoint.MODEL_BEFORE: ModelRequestEvent,
    HookPoint.MODEL_AFTER: ModelResponseEvent,
    HookPoint.STREAM_CHUNK: StreamChunkEvent,
    HookPoint.TOOL_BEFORE: ToolCallEvent,
    HookPoint.TOOL_AFTER: ToolResultEvent,
    HookPoint.OUTPUT_BEFORE: OutputEvent,
    HookPoint.APPROVAL_RESOLVED: ApprovalResolvedEvent,
    HookPoint.RUN_ERROR: RunErrorEvent,
    HookPoint.RUN_END: RunEndEvent,
}

# The hook on which each stage's guards run.
STAGE_HOOKS: dict[str, HookPoint] = {
    "input": HookPoint.INPUT_BEFORE,
    "context": HookPoint.CONTEXT_AFTER,
    "tool_result": HookPoint.TOOL_AFTER,
    "output": HookPoint.OUTPUT_BEFORE,
    "stream": HookPoint.STREAM_CHUNK,
}


@dataclass(frozen=True, slots=True)
class Continue:
    modified: HookEvent | None = None


@dataclass(frozen=True, slots=True)
class Retry:
    reason: str


@dataclass(frozen=True, slots=True)
class Escalate:
    reason: str
    to: str | None = None


@dataclass(frozen=True, slots=True)
class Suspend:
    """Each of `stages` is an ApprovalStage, or a mapping of its keys."""

    reason: str
    approver_role: str | None = None
    stages: Sequence[ApprovalStage | JsonObject] = ()

    def __post_init__(self) -> None:
        if self.stages and self.approver_role is not None:
            raise ValueError("With stages, approver_role belongs in a stage. Move it into one.")
        object.__setattr__(self, "stages", tuple(map(ApprovalStage.model_validate, self.stages)))


@dataclass(frozen=True, slots=True)
class Block:
    reason: str
    code: str = "blocked"


Outcome: TypeAlias = Continue | Retry | Escalate | Suspend | Block
