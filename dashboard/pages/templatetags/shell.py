"""The parts of base.html that ask the database."""

from typing import Any

from django import template

from dashboard.approvals.waiting import waiting_for
from dashboard.pages import workers
from dashboard.pages.navigation import links
from dashboard.tenancy.access import Actor
from dashboard.tenancy.models import Tenant

register = template.Library()


@register.inclusion_tag("pages/sidebar.html", takes_context=True)
def sidebar(context: template.Context) -> dict[str, Any]:
    request = context.get("request")
    actor = getattr(request, "actor", None)
    if request is None or actor is None:
        return {}
    others = Tenant.objects.filter(principals__user=request.user, principals__is_active=True)
    return {
        "actor": actor,
        "links": links(actor, request.path),
        "waiting": waiting_for(actor).count(),
        "other_tenants": others.exclude(slug=actor.tenant),
    }


@register.simple_tag
def worker_warning(actor: Actor) -> str:
    return workers.worker_warning(actor.tenant)
