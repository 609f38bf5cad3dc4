"""How much governance a spec has, from L0 to L4, and how much its profiles require."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harnessweaver.contract.enums import GuardAction, Level
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import LevelTooLow
from harnessweaver.spec.layering.layers import Layer
from harnessweaver.spec.model.sections import GuardItem, Sections
from harnessweaver.support.problems import refusal


@dataclass(frozen=True)
class LevelReport:
    level: Level
    # What each higher level still needs.
    missing: Mapping[Level, tuple[str, ...]]
    # The highest level that a profile requires of this spec.
    required: Level = Level.L0

    def needs_for(self, level: Level) -> list[str]:
        return [need for each, needs in self.missing.items() if each <= level for need in needs]


def measure_level(spec: Sections, layers: Sequence[Layer]) -> LevelReport:
    missing: dict[Level, tuple[str, ...]] = {}
    for level, need in _unmet(spec):
        missing[level] = (*missing.get(level, ()), need)
    reached = [level for level in Level if not any(unmet <= level for unmet in missing)]
    required = max((level for level, _, _ in _requirements(layers)), default=Level.L0)
    return LevelReport(reached[-1], missing, required)


def check_level(report: LevelReport, layers: Sequence[Layer]) -> None:
    for level, layer, who in _requirements(layers):
        if report.level < level:
            message = (
                f"{who} requires {level}, and the spec is {report.level}. "
                f"It needs {'; '.join(report.needs_for(level))}"
            )
            raise refusal([layer.document.problem(("require_level",), message)], LevelTooLow)


def _requirements(layers: Sequence[Layer]) -> Iterator[tuple[Level, Layer, str]]:
    """The levels that the profiles require.

    The risk tier of every layer counts, so that an overlay can't lower the requirement by changing
    the tier.
    """
    tiers = {layer.header.metadata.risk_tier for layer in layers} - {None}
    for layer in layers:
        if (required := layer.header.require_level) is None:
            continue
        for tier in sorted(map(str, tiers)) or [""]:
            who = f"the risk tier {tier}" if tier in required.tiers else "this profile"
            yield required.tiers.get(tier, required.default), layer, who


def _unmet(spec: Sections) -> Iterator[tuple[Level, str]]:
    holders = [spec.guardrails, *(task.guardrails for task in spec.tasks.values())]
    if not any(_enforces(guard) for each in holders for _, guards in each for guard in guards):
        yield Level.L1, "an enforcing guard"
    for name, task in spec.tasks.items():
        if task.output is None:
            yield Level.L1, f"an output type on the task {name}"
    if not spec.tools.require_manifest:
        yield Level.L2, "tools.require_manifest: true"
    task_budgets = [_limits(task.budget) for task in spec.tasks.values()]
    if not (_limits(spec.budgets.per_run) or (task_budgets and all(task_budgets))):
        yield Level.L2, "a limit under budgets.per_run"
    if not spec.policy.rules:
        yield Level.L2, "a policy rule"
    if not spec.tasks:
        yield Level.L3, "a task"
    for name in spec.tasks:
        if not spec.evals.suites.get(name):
            yield Level.L4, f"an eval suite for the task {name}"


def _enforces(guard: GuardItem) -> bool:
    only_notes = guard.mode != "enforce" or guard.action in (
        GuardAction.ALLOW,
        GuardAction.LOG_ONLY,
    )
    return guard.enabled and not only_notes


def _limits(budget: Budget) -> bool:
    return any(getattr(budget, name) is not None for name in Budget.model_fields)
