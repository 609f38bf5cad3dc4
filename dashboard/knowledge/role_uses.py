"""A document that is restricted to a role keeps it from being renamed."""

from typing import Any

from django.dispatch import receiver

from dashboard.knowledge.models import Document
from dashboard.tenancy.roles import finding_role_uses


@receiver(finding_role_uses)
def documents_for_role(tenant: str, name: str, **_: Any) -> list[str]:
    restricted = Document.objects.filter(tenant=tenant).exclude(roles=[]).order_by("title")
    return [
        f"the document “{title}”"
        for title, roles in restricted.values_list("title", "roles")
        if name in roles
    ]
