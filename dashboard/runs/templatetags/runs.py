"""`{% load runs %}`: what the list and a run's own page both say of it."""

from django import template
from django.utils.safestring import SafeString

from dashboard.core.pages.figures import usd
from dashboard.core.pages.templatetags.pages import badge
from dashboard.runs.models import Run
from dashboard.runs.reading import requests_of_children
from dashboard.runs.timeline.effect_words import words_of
from harnessweaver import RunResult, RunStatus

register = template.Library()
register.filter("effect_words", words_of)


@register.filter
def run_status(run: Run) -> SafeString:
    if run.hold:
        return badge("paused", "Held")
    if run.status == RunStatus.AWAITING_APPROVAL:
        kinds = {request.kind for request in run.requests.all() if not request.resolved_at}
        kinds |= {request.kind for request in requests_of_children(run)}
        if kinds == {"timer"}:
            return badge("sleeping")
        if kinds - {"timer"} == {"question"}:
            return badge("waiting", "Awaiting an answer")
    return badge(run.status, "Queued" if run.status == RunStatus.PENDING else "")


@register.filter
def run_cost(run: Run | RunResult) -> str:
    return usd(run.cost_usd) if run.cost_known else "Unknown"
