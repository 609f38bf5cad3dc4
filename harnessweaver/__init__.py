"""Run AI agents behind guards, policy, budgets and durable approvals."""

from importlib import import_module
from typing import TYPE_CHECKING

from harnessweaver import errors, ports
from harnessweaver.contract.approvals import ApprovalDecision, ApprovalRequest
from harnessweaver.contract.base import API_VERSION, CONTRACT_VERSION, DEFAULT_CONTRACT, Duration
from harnessweaver.contract.clock import Clock, FakeClock, SystemClock
from harnessweaver.contract.context import Acl, ContextItem
from harnessweaver.contract.enums import (
    Band,
    DecisionKind,
    GuardAction,
    HookPoint,
    Level,
    PolicyEffect,
    Risk,
    Role,
    RunStatus,
    SideEffect,
    TraceKind,
)
from harnessweaver.contract.envelope import Budget, Envelope, Labels, Principal
from harnessweaver.contract.errors import ErrorInfo
from harnessweaver.contract.evals import (
    CaseResult,
    EvalSample,
    Grade,
    GuardFiring,
    OnlineSample,
    ReplayReport,
    SuiteResult,
)
from harnessweaver.contract.guards import Finding, GuardResult
from harnessweaver.contract.hooks import (
    ApprovalResolvedEvent,
    Block,
    ContextEvent,
    Continue,
    Escalate,
    HookEvent,
    InputEvent,
    ModelRequestEvent,
    ModelResponseEvent,
    Outcome,
    OutputEvent,
    Retry,
    RouteEvent,
    RunEndEvent,
    RunErrorEvent,
    RunStartEvent,
    StreamChunkEvent,
    Suspend,
    ToolCallEvent,
    ToolResultEvent,
)
from harnessweaver.contract.models import Message, ModelRequest, ModelResponse, StreamChunk, Usage
from harnessweaver.contract.policy import (
    PolicyConfig,
    PolicyDecision,
    PolicyRequest,
    PolicyRule,
    decide_by_rules,
)
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.contract.running import AdapterBinding, AdapterSample, HookResult, RunContext
from harnessweaver.contract.runs import (
    Checkpoint,
    RecordedCall,
    RunEvent,
    RunRecord,
    RunResult,
    TraceEvent,
)
from harnessweaver.contract.stages import ApprovalStage
from harnessweaver.contract.threads import ThreadMode
from harnessweaver.contract.tools import (
    SandboxLimits,
    SandboxResult,
    ToolCall,
    ToolInfo,
    ToolResult,
    ToolSpec,
    ToolVerdict,
)
from harnessweaver.plugins.decorators import (
    MiddlewareDef,
    adapter,
    decider,
    middleware,
    provider,
    runner,
)
from harnessweaver.plugins.names import RESERVED_NAMESPACES
from harnessweaver.plugins.plugin import Contribution, Plugin

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.session import Session
    from harnessweaver.harness import Harness, load
    from harnessweaver.spec import EffectiveSpec, HarnessSpec, load_spec

# Loaded on first use, so that importing a plugin costs only the contract.
_LAZY = {
    "Harness": "harnessweaver.harness",
    "load": "harnessweaver.harness",
    "Session": "harnessweaver.engine.lifecycle.session",
    "EffectiveSpec": "harnessweaver.spec",
    "HarnessSpec": "harnessweaver.spec",
    "load_spec": "harnessweaver.spec",
}

__all__ = [
    "API_VERSION",
    "CONTRACT_VERSION",
    "DEFAULT_CONTRACT",
    "RESERVED_NAMESPACES",
    "Acl",
    "AdapterBinding",
    "AdapterSample",
    "ApprovalDecision",
    "ApprovalRequest",
    "ApprovalResolvedEvent",
    "ApprovalStage",
    "Band",
    "Block",
    "Budget",
    "CaseResult",
    "Checkpoint",
    "Clock",
    "ContextEvent",
    "ContextItem",
    "Continue",
    "Contribution",
    "Decision",
    "DecisionKind",
    "DecisionRequest",
    "Duration",
    "EffectiveSpec",
    "Envelope",
    "ErrorInfo",
    "Escalate",
    "EvalSample",
    "FakeClock",
    "Finding",
    "Grade",
    "GuardAction",
    "GuardFiring",
    "GuardResult",
    "Harness",
    "HarnessSpec",
    "HookEvent",
    "HookPoint",
    "HookResult",
    "InputEvent",
    "Labels",
    "Level",
    "Message",
    "MiddlewareDef",
    "ModelRequest",
    "ModelRequestEvent",
    "ModelResponse",
    "ModelResponseEvent",
    "OnlineSample",
    "Outcome",
    "OutputEvent",
    "Plugin",
    "PolicyConfig",
    "PolicyDecision",
    "PolicyEffect",
    "PolicyRequest",
    "PolicyRule",
    "Principal",
    "RecordedCall",
    "ReplayReport",
    "Retry",
    "Risk",
    "Role",
    "RouteEvent",
    "RunContext",
    "RunEndEvent",
    "RunErrorEvent",
    "RunEvent",
    "RunRecord",
    "RunResult",
    "RunStartEvent",
    "RunStatus",
    "SandboxLimits",
    "SandboxResult",
    "Session",
    "SideEffect",
    "StreamChunk",
    "StreamChunkEvent",
    "SuiteResult",
    "Suspend",
    "SystemClock",
    "ThreadMode",
    "ToolCall",
    "ToolCallEvent",
    "ToolInfo",
    "ToolResult",
    "ToolResultEvent",
    "ToolSpec",
    "ToolVerdict",
    "TraceEvent",
    "TraceKind",
    "Usage",
    "adapter",
    "decide_by_rules",
    "decider",
    "errors",
    "load",
    "load_spec",
    "middleware",
    "ports",
    "provider",
    "runner",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'harnessweaver' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)
