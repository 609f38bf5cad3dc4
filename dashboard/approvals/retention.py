"""Notices are deleted with their runs. Requests are too, through their foreign key."""

from typing import Any

from django.dispatch import receiver

from dashboard.approvals.models import Notice
from dashboard.runs.retention import deleting_runs


@receiver(deleting_runs)
def delete_notices(run_ids: list[str], **_: Any) -> None:
    Notice.objects.filter(run_id__in=run_ids).delete()
