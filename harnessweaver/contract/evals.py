"""What graders see and say, and the reports of evals and replays."""

from typing import Literal, Self, TypeAlias

from pydantic import AwareDatetime

from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.enums import GuardAction, RunStatus
from harnessweaver.contract.errors import ErrorInfo
from harnessweaver.contract.runs import RunResult


class GuardFiring(Frozen):
    guard: str
    action: GuardAction
    shadow: bool = False


class EvalSample(Frozen):
    case: str | None = None
    task: str | None = None
    input: Json = None
    expect: Json = None
    output: Json = None
    status: RunStatus = RunStatus.COMPLETED
    error_code: str | None = None
    guards: tuple[GuardFiring, ...] = ()
    output_schema: JsonObject | None = None


class Grade(Frozen):
    passed: bool
    score: float
    reason: str | None = None

    @classmethod
    def of(cls, passed: bool, reason: str | None = None) -> Self:
        return cls(passed=passed, score=float(passed), reason=reason)


class OnlineSample(Frozen):
    run_id: str
    task: str | None = None
    tenant: str
    at: AwareDatetime
    status: RunStatus
    grades: dict[str, Grade] = {}
    guards: tuple[GuardFiring, ...] = ()


class CaseResult(Frozen):
    id: str
    passed: bool
    grades: dict[str, Grade] = {}
    status: RunStatus | None = None
    output: Json = None
    error: ErrorInfo | None = None
    # The tools that a placeholder answered.
    placeholders: tuple[str, ...] = ()
    seconds: float = 0


class SuiteResult(Frozen):
    passed: bool
    pass_rate: float
    cases: tuple[CaseResult, ...] = ()
    suite: str | None = None
    task: str | None = None
    threshold: float = 1.0
    # The ids of the cases that passed in the baseline, and fail now.
    regressions: tuple[str, ...] = ()


# `unknown` means that the recording can't tell; the report's `gaps` say why.
ReplayVerdict: TypeAlias = Literal[
    "same", "blocked", "needs_approval", "needs_no_approval", "changed", "unknown"
]


class ComparedStep(Frozen):
    original: str | None = None
    replayed: str | None = None
    differs: bool = False


class ReplayReport(Frozen):
    run_id: str
    task: str | None = None
    original: RunResult
    replayed: RunResult
    same_status: bool
    same_output: bool
    changes: tuple[str, ...] = ()
    model_answers: int = 0
    model_answers_used: int = 0
    changed_requests: int = 0
    missing_tool_results: int = 0
    gaps: tuple[str, ...] = ()
    steps: tuple[ComparedStep, ...] = ()
    verdict: ReplayVerdict = "same"

    @property
    def differs(self) -> bool:
        return not (self.same_status and self.same_output) or bool(self.changes)
