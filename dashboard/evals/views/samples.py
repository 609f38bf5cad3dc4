"""The Evals page, and the samples behind each of its figures."""

from dataclasses import dataclass
from datetime import datetime

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe
from pydantic import ValidationError

from dashboard.evals.samples import PAGE_SIZE, Rate, SampleFilter, Share, list_samples, read_report
from dashboard.overview.charts import Chart, Column, Part, bucket_names, stacked
from dashboard.overview.periods import TITLES, Period
from dashboard.overview.views import period_asked
from dashboard.tenancy.access import Action, allows_any
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.errors import ValidationFailed


@dataclass(frozen=True, slots=True)
class Panel:
    rate: Rate
    chart: Chart
    # The samples that failed, or that the guard would have fired on.
    url: str

    @property
    def failed(self) -> int:
        return self.rate.of - self.rate.count


@require_safe
@signed_in
def evals(request: ActorRequest) -> HttpResponse:
    period = period_asked(request, timezone.now())
    tasks = [
        {
            "of": each,
            "url": _samples_url(period.edges[0], None, task=each.task),
            "stopped_url": _samples_url(period.edges[0], None, task=each.task, stopped="true"),
            "graders": [_panel(period, each.task, rate) for rate in each.graders],
            "guards": [
                _panel(period, each.task, rate, is_guard=True) for rate in each.shadow_guards
            ],
        }
        for each in read_report(request.actor, period).tasks
    ]
    context = {
        "tasks": tasks,
        "periods": TITLES,
        "within": period.within,
        "span": TITLES[period.within],
        "may_view": allows_any(request.actor, Action.VIEW),
    }
    return render(request, "evals/evals.html", context)


def _panel(period: Period, task: str, rate: Rate, *, is_guard: bool = False) -> Panel:
    narrow, edges = {"guard" if is_guard else "failed": rate.name}, period.edges
    # A guard that fires on a few runs in a hundred would be flat against a scale of all.
    highest = max(100 * share.count / share.of for share in rate.buckets if share.of)
    top = next(each for each in (2, 10, 20, 50, 100) if each >= highest) if is_guard else 100
    columns = []
    for index, share in enumerate(rate.buckets):
        parts = _parts(share, is_guard=is_guard) if share.of else []
        shows_all = share.count == (0 if is_guard else share.of)
        url = _samples_url(
            edges[index], edges[index + 1], task=task, **({} if shows_all else narrow)
        )
        columns.append(Column(*bucket_names(period, index), url, parts, stacked(parts, top)))
    chart = Chart([f"{top}%", f"{top // 2}%", "0"], columns)
    return Panel(rate, chart, _samples_url(edges[0], None, task=task, **narrow))


def _parts(share: Share, *, is_guard: bool) -> list[Part]:
    amount, said = 100 * share.count / share.of, f"{share.count:,} ({share.percent})"
    if is_guard:
        return [
            Part("escalated", "Would fire", amount, said),
            Part("", "Samples", 0, f"{share.of:,}"),
        ]
    failed = Part("blocked", "Failed", 100 - amount, f"{share.of - share.count:,}")
    return [Part("completed", "Passed", amount, said), failed]


def _samples_url(since: datetime, until: datetime | None, /, **filters: str) -> str:
    moments = {"since": since, "until": until}
    query = {name: f"{at:%Y-%m-%dT%H:%MZ}" for name, at in moments.items() if at}
    return reverse("eval-samples", query=query | filters)


@require_safe
@signed_in
def samples(request: ActorRequest) -> HttpResponse:
    usual = {"since": period_asked(request, timezone.now()).edges[0]}
    try:
        wanted = SampleFilter.model_validate(usual | request.GET.dict())
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValidationFailed(
            f"The filter “{problem['loc'][0]}” is wrong. {problem['msg']}."
        ) from None
    found = list_samples(request.actor, wanted)
    context = {"wanted": wanted, "found": found, "has_more": found.total > wanted.page * PAGE_SIZE}
    return render(request, "evals/samples.html", context)
