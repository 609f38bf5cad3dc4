"""The parts of base.html that ask the database."""

from typing import Any

from django import template

from dashboard.pages.navigation import links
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
        "other_tenants": others.exclude(slug=actor.tenant),
    }


@register.inclusion_tag("pages/worker_warning.html", takes_context=True)
def worker_warning(context: template.Context) -> dict[str, Any]:
    return {}
