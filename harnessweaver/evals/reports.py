"""What online samples add up to: pass rates over time, and what shadow guards would have done."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.evals import Grade, OnlineSample
from harnessweaver.contract.hooks import STAGE_HOOKS
from harnessweaver.spec import EffectiveSpec

# A Monday, so that periods of a week start on one.
_ORIGIN = datetime(1970, 1, 5, tzinfo=UTC)

# Such a run was stopped on purpose, so its lack of an output says nothing of the output's quality.
STOPPED = (RunStatus.BLOCKED, RunStatus.ESCALATED, RunStatus.CANCELLED)
# These grade how a run went, and need no output.
_CONDUCT_GRADERS = ("status", "guard_fired")


class Period(Frozen):
    start: datetime
    passed: int
    graded: int
    pass_rate: float


class Trend(Frozen):
    """One grader on one task. Periods are oldest first, and those without samples are left out."""

    task: str | None
    grader: str
    passed: int
    graded: int
    pass_rate: float
    periods: tuple[Period, ...]
    failed_run_ids: tuple[str, ...]


class ShadowGuard(Frozen):
    task: str | None
    guard: str
    actions: tuple[str, ...]
    fired: int
    sampled: int
    rate: float
    run_ids: tuple[str, ...]


class OnlineReport(Frozen):
    """Run ids are newest first."""

    samples: int
    # Blocked, escalated or cancelled. They count for no grader of the output.
    stopped: int = 0
    trends: tuple[Trend, ...]
    shadow_guards: tuple[ShadowGuard, ...]


def counted_grades(sample: OnlineSample) -> dict[str, Grade]:
    """The grades that count in a pass rate. Stopped runs are shown apart from it."""
    if sample.status not in STOPPED:
        return sample.grades
    return {
        name: grade
        for name, grade in sample.grades.items()
        if name.partition("#")[0] in _CONDUCT_GRADERS
    }


def shadow_guards_of(spec: EffectiveSpec) -> Iterator[tuple[str, str]]:
    """Each task with each guard that only watches it."""
    for name, task in spec.tasks.items():
        for stage in STAGE_HOOKS:
            for item in (*getattr(spec.guardrails, stage), *getattr(task.guardrails, stage)):
                if item.enabled and item.mode == "log_only":
                    yield name, f"guardrails.{stage}[{item.id}]"


def report_on(
    samples: Iterable[OnlineSample],
    *,
    period: timedelta = timedelta(days=1),
    watching: Iterable[tuple[str, str]] = (),
) -> OnlineReport:
    """`watching`, from `shadow_guards_of`, also lists the shadow guards that never fired."""
    newest_first = sorted(samples, key=lambda sample: sample.at, reverse=True)
    sampled = Counter(sample.task for sample in newest_first)
    graded: defaultdict[tuple[str | None, str], list[OnlineSample]] = defaultdict(list)
    fired: defaultdict[tuple[str | None, str], list[OnlineSample]] = defaultdict(list)
    fired.update({(task, guard): [] for task, guard in watching if sampled[task]})
    for sample in newest_first:
        for grader in counted_grades(sample):
            graded[sample.task, grader].append(sample)
        for guard in {firing.guard for firing in sample.guards if firing.shadow}:
            fired[sample.task, guard].append(sample)
    return OnlineReport(
        samples=len(newest_first),
        stopped=sum(sample.status in STOPPED for sample in newest_first),
        trends=tuple(_trend(*key, graded[key], period) for key in sorted(graded, key=_by_name)),
        shadow_guards=tuple(
            _shadow(*key, fired[key], sampled[key[0]]) for key in sorted(fired, key=_by_name)
        ),
    )


def _by_name(key: tuple[str | None, str]) -> tuple[str, str]:
    return key[0] or "", key[1]


def _trend(
    task: str | None, grader: str, samples: Sequence[OnlineSample], period: timedelta
) -> Trend:
    verdicts: defaultdict[datetime, list[bool]] = defaultdict(list)
    for sample in reversed(samples):
        start = _ORIGIN + (sample.at - _ORIGIN) // period * period
        verdicts[start].append(sample.grades[grader].passed)
    failed = tuple(sample.run_id for sample in samples if not sample.grades[grader].passed)
    passed = len(samples) - len(failed)
    return Trend(
        task=task,
        grader=grader,
        passed=passed,
        graded=len(samples),
        pass_rate=passed / len(samples),
        periods=tuple(
            Period(start=start, passed=sum(each), graded=len(each), pass_rate=sum(each) / len(each))
            for start, each in verdicts.items()
        ),
        failed_run_ids=failed,
    )


def _shadow(
    task: str | None, guard: str, samples: Sequence[OnlineSample], sampled: int
) -> ShadowGuard:
    firings = (firing for sample in samples for firing in sample.guards)
    return ShadowGuard(
        task=task,
        guard=guard,
        actions=tuple(sorted({f.action.value for f in firings if f.shadow and f.guard == guard})),
        fired=len(samples),
        sampled=sampled,
        rate=len(samples) / sampled,
        run_ids=tuple(sample.run_id for sample in samples),
    )
