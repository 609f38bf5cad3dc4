"""Documents, requests and specs know a role only by its name, so a role in use keeps that name."""

from typing import Any

from django.dispatch import Signal
from django.utils.text import get_text_list

from dashboard.tenancy.models import Role

# Sent with `tenant` and `name`. A receiver returns a list of what names the role in its own app,
# each as words for a sentence, such as "the document “Salaries”".
finding_role_uses = Signal()

_MOST_NAMED = 4


def uses_of(role: Role) -> str:
    """What names the role, in words. Empty if nothing does."""
    answers = finding_role_uses.send(Role, tenant=role.tenant.slug, name=role.name)
    uses: list[Any] = [use for _, found in answers for use in found or ()]
    if len(uses) > _MOST_NAMED + 1:
        uses[_MOST_NAMED:] = [f"{len(uses) - _MOST_NAMED} more"]
    return str(get_text_list(uses, "and"))
