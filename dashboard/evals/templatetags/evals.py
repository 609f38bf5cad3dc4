"""`{% load evals %}`: what other apps' pages show of replays and trials."""

from itertools import zip_longest
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.evals import wording
from dashboard.evals.recordings import may_read_recording
from dashboard.evals.summary import summarize
from dashboard.evals.trials import latest_trial
from dashboard.governance.models import Profile
from dashboard.runs.timeline.wording import control_title
from dashboard.tenancy.access import Actor
from harnessweaver.evals.reports import counted_grades
from harnessweaver.evals.whatif import Verdict

register = template.Library()
register.filter(counted_grades)

register.filter("control_title", control_title)
register.filter("in_plain_words", wording.in_plain_words)
register.filter("may_read_recording", may_read_recording)


@register.filter
def look(verdict: Verdict) -> wording.Look:
    return wording.LOOKS[verdict]


@register.inclusion_tag("evals/review.html", takes_context=True)
def trial_summary(context: template.Context, actor: Actor, profile: Profile) -> dict[str, Any]:
    trial = latest_trial(actor, profile.name)
    return {
        "profile": profile,
        "trial": trial and summarize(actor, trial),
        "has_changes": True,
        "problems": context.get("problems"),
    }


@register.filter
def with_code(message: str) -> SafeString:
    """One of our own messages, with what stands between backticks set as code."""
    parts = message.split("`")
    pairs = zip_longest(parts[::2], parts[1::2])
    return format_html_join(
        "",
        "{}{}",
        ((text, format_html("<code>{}</code>", code) if code else "") for text, code in pairs),
    )
