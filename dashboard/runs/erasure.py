"""Deletes the runs that an erased person started."""

import json
from typing import Any

from django.db.models import Q, QuerySet
from django.dispatch import receiver

from dashboard.audit.fingerprints import fingerprint_key
from dashboard.runs.models import Run, Thread, TotalShare
from dashboard.runs.retention import delete_some
from dashboard.store import payloads
from dashboard.tenancy.erasure import erasing_person
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.contract.requests import RequestStatus
from harnessweaver.support.masking import fingerprint


@receiver(erasing_person)
def erase_from_runs(tenant: str, name: str, alias: str, deleted_runs: set[str], **_: Any) -> None:
    deleted_runs.update(delete_all(Run.objects.filter(tenant=tenant, principal=name), tenant, name))
    Thread.objects.filter(tenant=tenant, principal=name).delete()
    Run.objects.filter(tenant=tenant, closed_by=name).update(closed_by=alias, closing_note="")
    _rename_in_restrictions(tenant, name, alias)


def _rename_in_restrictions(tenant: str, name: str, alias: str) -> None:
    """A run keeps the ACLs of what it read, and a newcomer with the id must not fit them."""
    runs = Run.objects.filter(tenant=tenant, progress__contains='"restrictions"')
    naming = runs.filter(progress__contains=payloads.dump(name)).select_for_update()
    for run_id, text in naming.values_list("pk", "progress"):
        progress = json.loads(text)
        for acl in progress.get("restrictions", ()):
            acl["principals"] = [alias if each == name else each for each in acl["principals"]]
        Run.objects.filter(pk=run_id).update(progress=payloads.dump(progress))


def delete_all(started: QuerySet[Run], tenant: str, name: str) -> set[str]:
    """Returns their ids. Call it in a transaction, since it may refuse after deleting some."""
    require_ended(started, name)
    unsettled = started.filter(requests__status=RequestStatus.PENDING)
    if example := unsettled.values_list("pk", flat=True).first():
        raise ValidationFailed(
            f"Nobody has said yet whether a call went through in a run of {name}'s ({example}). "
            "Answer its request, and try again."
        )
    run_ids = set(started.values_list("pk", flat=True))
    # The shares stay, so that erasing someone makes no room under a total.
    theirs = Q(run_id__in=started.values("pk"))
    theirs |= Q(fingerprint__contains=fingerprint(fingerprint_key(), tenant, name))
    TotalShare.objects.filter(theirs, tenant=tenant).update(label="")
    while delete_some(started.exclude(ended_at=None)):
        pass
    if started.exists():
        raise ValidationFailed(f"A run of {name}'s has just been started or retried. Try again.")
    return run_ids


def require_ended(runs: QuerySet[Run], name: str) -> None:
    if example := runs.filter(ended_at=None).values_list("pk", flat=True).first():
        raise ValidationFailed(
            f"{name} started or answered a run that hasn't ended ({example}). "
            "Let such runs end, or cancel them, and try again."
        )
