"""Replaces an erased approver's id in the reasons of trials, which are stored as text."""

from typing import Any

from django.db.models import Value
from django.db.models.functions import Replace
from django.dispatch import receiver

from dashboard.evals.models import TriedRun
from dashboard.tenancy.erasure import erasing_person


@receiver(erasing_person)
def rename_approver(tenant: str, name: str, alias: str, **_: Any) -> None:
    for verb in ("approves", "rejects", "edits"):
        said = f"{name} {verb}"
        rows = TriedRun.objects.filter(run__tenant=tenant, why__in=[said, f"No longer: {said}"])
        rows.update(why=Replace("why", Value(said), Value(f"{alias} {verb}")))
