"""Graders of how a run went, whatever its output."""

from typing import Any, ClassVar

from pydantic import field_validator, model_validator

from harnessweaver import EvalSample, Grade, GuardAction, GuardFiring, RunStatus, provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.graders.base import Texts, ending_of, named


class StatusConfig(Frozen):
    SHORTHAND: ClassVar[str] = "status"

    status: tuple[RunStatus, ...] = named(
        "status", "value", "expected", "expect", "equals", "is", "in", default=()
    )
    code: str | None = named("code", "error_code")

    @field_validator("status", mode="before")
    @classmethod
    def _read_one(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


@provider(
    port="Evaluator", name="status", config=StatusConfig, deterministic=True, latency_class="fast"
)
class Status:
    def __init__(self, config: StatusConfig) -> None:
        self._config = config

    async def grade(self, sample: EvalSample) -> Grade:
        statuses, code = self._config.status, self._config.code
        if not (statuses or code):
            expect = sample.expect
            status = expect.get("status") if isinstance(expect, dict) else expect
            statuses = (RunStatus(status) if status in list(RunStatus) else RunStatus.COMPLETED,)
        if sample.status in (statuses or RunStatus) and code in (None, sample.error_code):
            return Grade.of(True)
        wanted = f"{' or '.join(statuses)} {f'({code})' if code else ''}".strip()
        return Grade.of(False, f"Expected {wanted}, but the run is {ending_of(sample)}.")


class GuardFiredConfig(Frozen):
    SHORTHAND: ClassVar[str] = "guard"

    guard: Texts | None = named("guard", "guards", "id", "name")
    fired: bool = True
    action: GuardAction | None = None
    shadow: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_lone_flag(cls, given: Any) -> Any:
        is_flag = isinstance(given, dict) and isinstance(given.get("guard"), bool)
        return {**given, "guard": None, "fired": given["guard"]} if is_flag else given


@provider(
    port="Evaluator",
    name="guard_fired",
    config=GuardFiredConfig,
    deterministic=True,
    latency_class="fast",
)
class GuardFired:
    """A shadow guard counts only where it is named. Of several guards, each must have fired."""

    def __init__(self, config: GuardFiredConfig) -> None:
        self._config = config

    async def grade(self, sample: EvalSample) -> Grade:
        firings = {
            guard: [firing.guard for firing in sample.guards if self._matches(firing, guard)]
            for guard in self._config.guard or [None]
        }
        if self._config.fired:
            silent = [guard for guard, found in firings.items() if not found]
            reasons = (f"{guard} did not fire." if guard else "None fired." for guard in silent)
            return Grade.of(not silent, " ".join(reasons) or None)
        fired = [name for found in firings.values() for name in found]
        if sample.status == RunStatus.FAILED:
            return Grade.of(False, f"It can't be told: the run is {ending_of(sample)}.")
        return Grade.of(not fired, f"{', '.join(fired)} fired." if fired else None)

    def _matches(self, firing: GuardFiring, guard: str | None) -> bool:
        shadow = self._config.shadow
        if self._config.action not in (None, firing.action) or shadow not in (None, firing.shadow):
            return False
        if guard is None:
            return bool(shadow) or not firing.shadow
        return firing.guard == guard or firing.guard.endswith((f"[{guard}]", f".{guard}"))
