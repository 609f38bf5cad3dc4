import shlex
from typing import Any

from django import template
from django.conf import settings

from dashboard.gateway.connect.gateways import address_of
from dashboard.gateway.unmanifested import tools_without_manifest
from dashboard.tenancy.access import Action, allows

register = template.Library()


@register.inclusion_tag("gateway/offered_tools.html", takes_context=True)
def offered_tools(context: template.Context, app: str, task: str) -> dict[str, Any]:
    """Shows them, if there are any, to administrators and to those who may run the task."""
    request = context["request"]
    if not (request.actor.is_admin or allows(request.actor, Action.RUN, task)):
        return {}
    site = settings.HARNESSWEAVER_URL or request.build_absolute_uri("/").rstrip("/")
    address = address_of(site, app, task)
    return {
        "tools": tools_without_manifest(request.actor, app, task),
        "command": f"harnessweaver tools import --gateway {shlex.quote(address)}",
    }
