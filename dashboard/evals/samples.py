"""Online samples, counted by the database. Readers see the tasks that they may view."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Count, Min, Value
from pydantic import AwareDatetime, BaseModel, Field

from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles
from dashboard.overview.periods import Period
from dashboard.runs.listing import Moment
from dashboard.runs.models import Sample
from dashboard.store import payloads
from dashboard.tenancy.access import Action, Actor, visible
from harnessweaver.contract.base import Frozen
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.evals.reports import STOPPED, counted_grades, shadow_guards_of

PAGE_SIZE = 50


class Share(Frozen):
    count: int
    of: int

    @property
    def percent(self) -> str:
        """Only all is 100%, and only none is 0%."""
        if self.count in (0, self.of):
            return "100%" if self.count else "0%"
        return f"{min(max(round(100 * self.count / self.of, 1), 0.1), 99.9):g}%"


class Rate(Share):
    """How often a grader passed, or a shadow guard would have fired."""

    name: str
    buckets: list[Share]


class TaskSamples(Frozen):
    task: str
    samples: int
    stopped: int = Field(
        description="Blocked, escalated or cancelled. They count for no grader of the output."
    )
    graders: list[Rate]
    shadow_guards: list[Rate]


class SampleReport(Frozen):
    edges: list[AwareDatetime] = Field(description="Where each bucket begins, and the last ends.")
    tasks: list[TaskSamples]


class SampleFilter(BaseModel):
    since: Moment = Field(description="Graded at or after. UTC without an offset.")
    until: Moment | None = None
    task: str | None = None
    failed: str | None = Field(None, description="Only those that this grader failed.")
    guard: str | None = Field(None, description="Only those that this shadow guard would fire on.")
    stopped: bool = Field(False, description="Only those of runs that were stopped.")
    page: int = Field(1, ge=1, le=1_000_000, description=f"Each holds {PAGE_SIZE}.")

    def matches(self, sample: OnlineSample) -> bool:
        if self.stopped and sample.status not in STOPPED:
            return False
        failed = {name for name, grade in counted_grades(sample).items() if not grade.passed}
        return (not self.failed or self.failed in failed) and (
            not self.guard or self.guard in _would_fire(sample)
        )


class SampleList(Frozen):
    items: list[OnlineSample]
    total: int


class _Alike(NamedTuple):
    """Samples of one task and bucket that went the same way."""

    bucket: int
    number: int
    example: OnlineSample


def read_report(actor: Actor, period: Period) -> SampleReport:
    """Only one sample of each shape is read; the rest are counted on their index."""
    mine = visible(actor, Action.VIEW, Sample.objects.all())
    first, *rest = (
        mine.filter(at__gte=since, at__lt=until)
        .values_list("task", "shape")
        .annotate(bucket=Value(bucket), number=Count("*"), example=Min("id"))
        for bucket, (since, until) in enumerate(pairwise(period.edges))
    )
    rows = list(first.union(*rest, all=True))
    examples = _examples({shape: example for _, shape, _, _, example in rows}.values())
    by_task = defaultdict(list)
    for task, shape, bucket, number, _ in rows:
        # `prune` may have deleted the example in between.
        if shape in examples:
            by_task[task].append(_Alike(bucket, number, examples[shape]))
    watching = list(_watching(actor.tenant)) if by_task else []
    tasks = [
        _counted(task, groups, len(period.edges) - 1, [g for of, g in watching if of == task])
        for task, groups in sorted(by_task.items())
    ]
    return SampleReport(edges=list(period.edges), tasks=tasks)


def _counted(task: str, groups: list[_Alike], buckets: int, guards: list[str]) -> TaskSamples:
    sampled = Counter[int]()
    graded: defaultdict[str, Counter[int]] = defaultdict(Counter)
    passed: defaultdict[str, Counter[int]] = defaultdict(Counter)
    fired = defaultdict(Counter, {guard: Counter[int]() for guard in guards})
    for bucket, number, example in groups:
        sampled[bucket] += number
        for grader, grade in counted_grades(example).items():
            graded[grader][bucket] += number
            passed[grader][bucket] += number * grade.passed
        for guard in _would_fire(example):
            fired[guard][bucket] += number

    def rate(name: str, counts: Counter[int], of: Counter[int]) -> Rate:
        shares = [Share(count=counts[bucket], of=of[bucket]) for bucket in range(buckets)]
        return Rate(name=name, count=counts.total(), of=of.total(), buckets=shares)

    return TaskSamples(
        task=task,
        samples=sampled.total(),
        stopped=sum(number for _, number, example in groups if example.status in STOPPED),
        graders=[rate(name, passed[name], graded[name]) for name in sorted(graded)],
        shadow_guards=[rate(name, fired[name], sampled) for name in sorted(fired)],
    )


def list_samples(actor: Actor, wanted: SampleFilter) -> SampleList:
    """Newest first."""
    found = visible(actor, Action.VIEW, Sample.objects.filter(at__gte=wanted.since))
    if wanted.until:
        found = found.filter(at__lt=wanted.until)
    if wanted.task is not None:
        found = found.filter(task=wanted.task)
    kinds = list(found.values_list("shape").annotate(number=Count("*"), example=Min("id")))
    examples = _examples(example for *_, example in kinds)
    shapes = {shape for shape, example in examples.items() if wanted.matches(example)}
    newest = found.filter(shape__in=shapes).order_by("-at").values_list("payload", flat=True)
    start = (wanted.page - 1) * PAGE_SIZE
    return SampleList(
        items=[
            payloads.read_model(OnlineSample, each) for each in newest[start : start + PAGE_SIZE]
        ],
        total=sum(number for shape, number, _ in kinds if shape in shapes),
    )


def _examples(ids: Iterable[int]) -> dict[int, OnlineSample]:
    rows = Sample.objects.filter(pk__in=list(ids)).values_list("shape", "payload")
    return {shape: payloads.read_model(OnlineSample, payload) for shape, payload in rows}


def _would_fire(sample: OnlineSample) -> set[str]:
    return {firing.guard for firing in sample.guards if firing.shadow}


def _watching(tenant: str) -> Iterator[tuple[str, str]]:
    """The spec's shadow guards with their tasks, so that those that never fired are listed too."""
    stored = read_profiles(tenant)
    for runtime in runtimes().values():
        try:
            yield from shadow_guards_of(runtime.plans.spec(stored))
        except SpecError:
            continue
