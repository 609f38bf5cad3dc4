"""The parts of base.html that ask the database."""

from typing import Any

from django import template

from dashboard.jobs import warning
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import display_name
from dashboard.tenancy.models import Tenant
from dashboard.tenancy.navigation import links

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


@register.simple_tag
def worker_warning(actor: Actor) -> str:
    return warning.worker_warning(actor.tenant)


@register.filter
def named(principal_id: object, actor: Actor) -> str:
    """One query each, so a long list does better with `display_names`."""
    return display_name(actor.tenant, str(principal_id))
