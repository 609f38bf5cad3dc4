from pathlib import PurePath
from typing import Any

from django import template
from django.utils import timezone

from dashboard.governance.usage import dollars, read_usage
from dashboard.tenancy.models import Pause

register = template.Library()
register.filter(dollars)

_MOST_WARNINGS = 3


@register.inclusion_tag("governance/warnings.html", takes_context=True)
def control_warnings(context: template.Context) -> dict[str, Any]:
    """Pauses, and limits from 80%: all for an administrator, and for others those on them."""
    actor = getattr(context.get("request"), "actor", None)
    if actor is None:
        return {}
    usages = read_usage(
        actor.tenant, timezone.now(), principal=None if actor.is_admin else actor.id
    )
    near = sorted((usage for usage in usages if usage.is_near), key=lambda usage: -usage.share)
    return {
        "actor": actor,
        "near": near[:_MOST_WARNINGS],
        "pauses": Pause.objects.filter(tenant__slug=actor.tenant),
    }


@register.filter
def place(origin: object) -> str:
    """`file:line` without the server's folders."""
    return PurePath(str(origin)).name
