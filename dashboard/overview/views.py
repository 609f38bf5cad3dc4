from datetime import datetime

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.approvals.models import Request
from dashboard.approvals.services import list_requests
from dashboard.approvals.shown import show
from dashboard.approvals.staffing import understaffed
from dashboard.core.database import uses_postgres
from dashboard.core.pages.text import label
from dashboard.core.pages.zones import readers_zone
from dashboard.core.served import runtimes
from dashboard.overview.activity import Block
from dashboard.overview.catalogue import read_catalogue
from dashboard.overview.charts import Charts, Key, outcome_parts
from dashboard.overview.links import RunLinks
from dashboard.overview.periods import TITLES, Period, period_up_to
from dashboard.overview.services import Overview, read_overview
from dashboard.runs.listing import RunFilter, list_runs
from dashboard.runs.tasks import startable_tasks
from dashboard.runs.timeline.wording import control_title
from dashboard.tenancy.access import Action, allows, allows_any
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver import RunStatus
from harnessweaver.contract.requests import RequestStatus
from harnessweaver.errors import NotFound, ValidationFailed

_REQUESTS_SHOWN = 4


def period_asked(request: ActorRequest, now: datetime) -> Period:
    within = request.GET.get("within") or "7d"
    if within not in TITLES:
        raise ValidationFailed(f"The filter “within” is wrong. Use {', '.join(TITLES)}.")
    return period_up_to(now, within, readers_zone(request))


@require_safe
@signed_in
def home(request: ActorRequest) -> HttpResponse:
    actor, now = request.actor, timezone.now()
    period = period_asked(request, now)
    overview = read_overview(actor, period, now)
    waiting = list_requests(actor, mine=True, limit=_REQUESTS_SHOWN)
    context = {
        "overview": overview,
        "periods": TITLES,
        "within": period.within,
        "span": TITLES[period.within],
        "waiting": show(actor, waiting.items),
        "understaffed": understaffed(actor),
        "more_wait": waiting.next is not None,
        "is_new": not overview.total.runs and not list_runs(actor, RunFilter(), limit=1).runs,
        "any_served": bool(runtimes()),
        "worker_command": "worker" if uses_postgres() else "serve",
        "may_start": bool(startable_tasks(actor)),
        "may_connect": any(task.is_gateway for task in startable_tasks(actor)),
        "is_approver": allows_any(actor, Action.APPROVE),
        "sees_all": allows(actor, Action.VIEW, None),
        **_drawn(overview, period, actor.tenant),
    }
    return render(request, "overview/home.html", context)


@require_safe
@signed_in
def catalogue(request: ActorRequest) -> HttpResponse:
    apps, wanted = read_catalogue(request.actor), request.GET.get("app")
    app = next((each for each in apps if not wanted or each.name == wanted), None)
    if wanted and app is None:
        raise NotFound("No app of that name is served with a task that you have a grant on.")
    context = {"apps": apps, "app": app, "any_served": bool(runtimes())}
    return render(request, "overview/catalogue.html", context)


def _drawn(overview: Overview, period: Period, tenant: str) -> dict[str, object]:
    links, total = RunLinks(), overview.total
    charts = Charts(period, overview.buckets, links)
    ended = sum(runs for status, runs in total.by_status.items() if status.is_terminal)
    completed = total.by_status.get(RunStatus.COMPLETED, 0)
    others = Request.objects.filter(
        tenant=tenant, status=RequestStatus.PENDING, kind__in=("question", "timer")
    )
    only_approvals = RunStatus.AWAITING_APPROVAL not in total.by_status or not others.exists()
    return {
        "outcomes": charts.outcomes(only_approvals=only_approvals),
        "spend": charts.spend(),
        "waits": charts.waits(),
        "legend": [
            Key(part, links.to(total.since, status=part.series))
            for part in outcome_parts(total, only_approvals=only_approvals)
        ],
        "ended": ended,
        "completed": completed,
        # Rounded down, so that 100% means all.
        "completed_percent": 100 * completed // ended if ended else None,
        "blocked": total.by_status.get(RunStatus.BLOCKED, 0),
        "urls": {
            "all": links.to(total.since),
            "completed": links.to(total.since, status=RunStatus.COMPLETED),
            "blocked": links.to(total.since, status=RunStatus.BLOCKED),
            "answered": links.to(total.since, answered="true"),
        },
        "blocks": [
            (
                block,
                _title(block),
                links.to(total.since, status="blocked", cause=block.cause, source=block.source),
            )
            for block in overview.blocks
        ],
        "limits": [
            (limit, links.to(limit.since, principal=limit.principal)) for limit in overview.limits
        ],
    }


def _title(block: Block) -> str:
    return control_title(block.source) if block.source else label(block.cause or "blocked")
