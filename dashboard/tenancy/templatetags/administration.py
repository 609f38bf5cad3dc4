import secrets
from typing import Any

from django import template
from django.utils.html import format_html

from dashboard.tenancy.admin_menu import menu

register = template.Library()


@register.inclusion_tag("admin/sidebar.html", takes_context=True)
def admin_sidebar(context: template.Context) -> dict[str, Any]:
    request = context["request"]
    if not hasattr(request, "actor"):
        return {}
    groups = menu(request)
    urls = [section.url for sections in groups.values() for section in sections]
    current = max(filter(request.path.startswith, urls), key=len, default=None)
    return {"actor": request.actor, "groups": groups, "current": current}


@register.simple_tag
def once() -> str:
    """Marks a form, so that `dashboard.tenancy.once` knows it when it is sent again."""
    return format_html('<input type="hidden" name="once" value="{}">', secrets.token_urlsafe(12))
