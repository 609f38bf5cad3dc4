"""The run list's filters: from the address, and back into its form."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import pydantic
from django.http import HttpRequest

from dashboard.core.pages.text import label
from dashboard.core.pages.zones import readers_zone
from dashboard.runs.listing import RunFilter, any_held, causes_seen
from dashboard.runs.tasks import served_tasks
from dashboard.tenancy.access import Action, allows, allows_any
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.models import Principal
from harnessweaver import RunStatus
from harnessweaver.errors import ValidationFailed

_PERIODS = {"1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}
# The runtime's own. The menu adds whatever else has stopped a run, such as a middleware's code.
_KNOWN_CAUSES = (
    "answer_required",
    "approval_mismatch",
    "approval_rejected",
    "approval_timeout",
    "blocked",
    "budget_exceeded",
    "cancelled",
    "cannot_sleep",
    "child_missing",
    "crash_loop",
    "deadline_exceeded",
    "digest_mismatch",
    "diverged",
    "escalated",
    "expression_error",
    "guard_blocked",
    "internal",
    "judge_blocked",
    "loop_blocked",
    "manifest_required",
    "max_depth",
    "max_steps",
    "middleware_error",
    "middleware_timeout",
    "model_not_allowed",
    "model_refusal",
    "output_truncated",
    "model_unpriced",
    "not_found",
    "outcome_unknown",
    "parent_failed",
    "placeholder_not_restored",
    "policy_denied",
    "principal_disabled",
    "provider_error",
    "rate_limited",
    "retry_not_supported",
    "schema_invalid",
    "spec_invalid",
    "tool_disabled",
    "tool_error",
    "tool_not_enabled",
    "tool_not_offered",
    "tool_unknown",
    "total_exceeded",
    "trifecta",
    "validation_failed",
    "workflow_rejected",
)
_IN_THE_FORM = {"q", "status", "task", "cause", "within", "principal"}
_SUGGESTED_PRINCIPALS = 200


class Menu(NamedTuple):
    name: str
    label: str
    options: dict[str, str]
    chosen: str | None


class Chip(NamedTuple):
    """A filter that came with a link and has no field."""

    name: str
    text: str
    moment: datetime | None
    without: str


def filter_in(request: HttpRequest) -> RunFilter:
    given = {name: text for name, text in request.GET.items() if text}
    if "within" in given:
        given.setdefault("zone", str(readers_zone(request)))
    try:
        return RunFilter.model_validate(given | _span(request))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise ValidationFailed(
            f"The filter “{first['loc'][0]}” is wrong. {first['msg']}."
        ) from None


def _span(request: HttpRequest) -> dict[str, datetime]:
    """`from` and `to` are days in the reader's zone, and both are included."""
    span = {}
    for name, bound, days_later in (("from", "since", 0), ("to", "until", 1)):
        if text := request.GET.get(name):
            try:
                day = date.fromisoformat(text) + timedelta(days_later)
            except (ValueError, OverflowError):
                raise ValidationFailed(
                    f"The filter “{name}” takes a date like 2030-01-31."
                ) from None
            span[bound] = datetime.combine(day, time(), readers_zone(request))
    return span


def filter_form(request: ActorRequest, wanted: RunFilter) -> dict[str, object]:
    actor = request.actor
    tasks = [
        task.name
        for task in served_tasks()
        if allows(actor, Action.VIEW, task.name) or allows(actor, Action.RUN, task.name)
    ]
    colleagues = Principal.objects.filter(tenant__slug=actor.tenant).order_by("name")
    if not allows_any(actor, Action.VIEW):
        colleagues = colleagues.filter(name=actor.id)
    causes = sorted({*_KNOWN_CAUSES, *causes_seen(actor.tenant)})
    statuses = {status.value: label(status) for status in RunStatus}
    statuses |= {"pending": "Queued or held", "awaiting_approval": "Waiting or sleeping"}
    return {
        "menus": [
            Menu("status", "Status", statuses, wanted.status),
            Menu("task", "Task", _options(tasks, wanted.task), wanted.task),
            Menu("cause", "Cause", _options(causes, wanted.cause), wanted.cause),
            Menu("within", "Started", _PERIODS, wanted.within),
        ],
        "principals": dict(colleagues.values_list("name", "display_name")[:_SUGGESTED_PRINCIPALS]),
        "has_held": any_held(actor),
        "chips": [
            _chip(request, name, value)
            for name, value in wanted.model_dump(exclude=_IN_THE_FORM, exclude_none=True).items()
            if request.GET.get(name)
        ],
    }


def _options(usual: list[str], chosen: str | None) -> dict[str, str]:
    return {name: label(name) for name in [*usual, chosen] if name}


def _chip(request: HttpRequest, name: str, value: object) -> Chip:
    others = request.GET.copy()
    for dropped in (name, "cursor"):
        others.pop(dropped, None)
    moment = value if isinstance(value, datetime) else None
    return Chip(name, str(request.GET[name]), moment, f"{request.path}?{others.urlencode()}")
