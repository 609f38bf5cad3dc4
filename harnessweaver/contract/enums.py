"""The contract's closed sets of words."""

from enum import StrEnum, auto


class Role(StrEnum):
    SYSTEM = auto()
    USER = auto()
    ASSISTANT = auto()
    TOOL = auto()


class SideEffect(StrEnum):
    NONE = auto()
    READ = auto()
    WRITE_INTERNAL = auto()
    WRITE_EXTERNAL = auto()
    DESTRUCTIVE = auto()

    @property
    def writes(self) -> bool:
        """Whether running the tool a second time could do harm."""
        return self not in ("none", "read")


class Risk(StrEnum):
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()
    CRITICAL = auto()


class GuardAction(StrEnum):
    ALLOW = auto()
    REDACT = auto()
    REPAIR = auto()
    ESCALATE = auto()
    REQUIRE_APPROVAL = auto()
    BLOCK = auto()
    LOG_ONLY = auto()


class DecisionKind(StrEnum):
    EXACT = auto()
    PROBABILISTIC = auto()
    ABSTAIN = auto()
    DEFAULT = auto()


class PolicyEffect(StrEnum):
    ALLOW = auto()
    REQUIRE_APPROVAL = auto()
    DENY = auto()


class RunStatus(StrEnum):
    PENDING = auto()
    RUNNING = auto()
    AWAITING_APPROVAL = auto()
    COMPLETED = auto()
    BLOCKED = auto()
    ESCALATED = auto()
    FAILED = auto()
    CANCELLED = auto()

    @property
    def is_terminal(self) -> bool:
        return self not in ("pending", "running", "awaiting_approval")


class TraceKind(StrEnum):
    HOOK = auto()
    OUTCOME = auto()
    FAILURE = auto()
    NOTE = auto()


class Band(StrEnum):
    """Where a control sits, outermost first."""

    BASELINE = auto()
    PLATFORM = auto()
    APP = auto()
    TASK = auto()


class Level(StrEnum):
    L0 = "L0"
    L1 = "L1"
    L2 = "L2"
    L3 = "L3"
    L4 = "L4"


class HookPoint(StrEnum):
    RUN_START = "run.start"
    INPUT_BEFORE = "input.before"
    ROUTE_DECIDE = "route.decide"
    CONTEXT_AFTER = "context.after"
    MODEL_BEFORE = "model.before"
    MODEL_AFTER = "model.after"
    STREAM_CHUNK = "stream.chunk"
    TOOL_BEFORE = "tool.before"
    TOOL_AFTER = "tool.after"
    OUTPUT_BEFORE = "output.before"
    APPROVAL_RESOLVED = "approval.resolved"
    RUN_ERROR = "run.error"
    RUN_END = "run.end"
