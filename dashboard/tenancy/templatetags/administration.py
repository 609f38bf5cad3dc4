from typing import Any

from django import template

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
