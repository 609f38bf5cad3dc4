"""Deletes the runs that an erased person started."""

import json
from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet
from django.dispatch import receiver

from dashboard.audit.fingerprints import fingerprint_key
from dashboard.runs.models import Run, Thread, TotalShare
from dashboard.runs.retention import delete_some
from dashboard.store import payloads
from dashboard.store.threads import read_seen
from dashboard.tenancy.erasure import erasing_person
from harnessweaver.contract.base import JsonObject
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
    """Runs and threads keep the ACLs of what they read, which a newcomer must not fit."""
    runs = Run.objects.filter(tenant=tenant, progress__contains='"restrictions"')
    naming = runs.filter(progress__contains=payloads.dump(name)).select_for_update()
    for run_id, text in naming.values_list("pk", "progress"):
        progress = json.loads(text)
        progress["restrictions"] = _renamed(progress.get("restrictions", ()), name, alias)
        Run.objects.filter(pk=run_id).update(progress=payloads.dump(progress))
    threads = Thread.objects.filter(tenant=tenant, seen__contains=payloads.dump(name))
    for thread_id, text in threads.select_for_update().order_by("pk").values_list("pk", "seen"):
        seen = read_seen(text)
        seen = seen.model_copy(update={"restrictions": _renamed(seen.restrictions, name, alias)})
        Thread.objects.filter(pk=thread_id).update(seen=payloads.pack(seen))


def _renamed(acls: Iterable[JsonObject], name: str, alias: str) -> tuple[JsonObject, ...]:
    return tuple(
        acl | {"principals": [alias if each == name else each for each in acl["principals"]]}
        for acl in acls
    )


def delete_all(started: QuerySet[Run], tenant: str, name: str) -> set[str]:
    """Returns their ids. Call it in a transaction, since it may refuse after deleting some."""
    require_deletable(started, name)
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


def require_deletable(runs: QuerySet[Run], name: str) -> None:
    require_ended(runs, name)
    # A parent that finds its child gone can't go on, since it can't tell what that has written.
    require_ended(Run.objects.filter(pk__in=runs.values("parent_run_id")), name)
    unsettled = runs.filter(requests__status=RequestStatus.PENDING)
    if example := unsettled.values_list("pk", flat=True).first():
        raise ValidationFailed(
            f"Nobody has said yet whether a call went through in a run of {name}'s ({example}). "
            "Answer its request, and try again."
        )


def require_ended(runs: QuerySet[Run], name: str) -> None:
    if example := runs.filter(ended_at=None).values_list("pk", flat=True).first():
        raise ValidationFailed(
            f"{name} started or answered a run that hasn't ended ({example}). "
            "Let such runs end, or cancel them, and try again."
        )
