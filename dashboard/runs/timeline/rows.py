"""The waterfall's rows as HTML. A template takes most of a second over a few thousand of them."""

from collections.abc import Iterable

from django.utils.safestring import SafeString

from dashboard.core.pages.figures import duration, usd
from dashboard.core.pages.icons import icon
from dashboard.core.pages.text import inert
from dashboard.runs.timeline.steps import Step


def as_rows(steps: Iterable[Step]) -> SafeString:
    return SafeString("".join(map(_row, steps)))


def _row(step: Step) -> str:
    """Only the title and the summary are text from outside."""
    state = "" if step.ended_at else " is-open"
    took, tokens, usage = step.duration, step.tokens, ""
    if tokens is not None:
        about = "~" if step.details.get("estimated") else ""
        cost = "Unknown" if step.cost_usd is None else inert(about + usd(step.cost_usd))
        usage = (
            f'<span class="number step-tokens">{about}{tokens:,}</span> '
            f'<span class="number step-cost">{cost}</span>'
        )
    return (
        f'<li class="step kind-{step.kind} tone-{step.colour}{state}" id="step-{step.first}" '
        f'data-last="{step.last}" data-span="{step.span}"><details><summary>'
        f'<span class="step-name"><span class="emblem">{icon(step.icon)}</span>'
        f'<span class="truncate"><b>{inert(step.title)}</b> '
        f'<span class="muted">{inert(step.summary)}</span></span></span> '
        '<span class="track"><span class="bar"></span></span>'
        f'<span class="number step-time">{"" if took is None else duration(took)}</span> {usage}'
        '</summary><div class="step-body"></div></details></li>'
    )
