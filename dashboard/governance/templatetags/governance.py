from dataclasses import replace
from pathlib import PurePath
from typing import Any

from django import template
from django.utils import timezone

from dashboard.governance.pauses import pause_banner, paused_keys
from dashboard.governance.refusals import with_refusals
from dashboard.governance.usage import Usage, dollars, read_usage
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import display_name

register = template.Library()
register.filter(dollars)

_MOST_WARNINGS = 3


@register.inclusion_tag("governance/warnings.html", takes_context=True)
def control_warnings(context: template.Context) -> dict[str, Any]:
    """Pauses, and limits that refuse calls or are nearly used up. Only administrators see all."""
    actor = getattr(context.get("request"), "actor", None)
    if actor is None:
        return {}
    now = timezone.now()
    usages = read_usage(actor.tenant, now, principal=None if actor.is_admin else actor.id)
    near = [usage for usage in with_refusals(usages, now) if usage.is_near or usage.is_refusing]
    return {
        "actor": actor,
        "near": near[:_MOST_WARNINGS],
        "paused": pause_banner(paused_keys(actor.tenant), is_admin=actor.is_admin),
    }


@register.filter
def limit_title(usage: Usage, actor: Actor) -> str:
    """As `Usage.title`, with a person's name in place of their id."""
    return replace(
        usage, principal=usage.principal and display_name(actor.tenant, usage.principal)
    ).title


@register.filter
def place(origin: object) -> str:
    """`file:line` without the server's folders."""
    return PurePath(str(origin)).name
