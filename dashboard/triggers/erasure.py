"""Deletes the triggers that act as an erased person."""

from typing import Any

from django.dispatch import receiver

from dashboard.tenancy.erasure import erasing_person
from dashboard.tenancy.models import Principal


@receiver(erasing_person)
def erase_triggers(principal: Principal, **_: Any) -> None:
    principal.triggers.all().delete()
