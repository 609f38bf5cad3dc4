"""Takes an erased person's name and reasons off the runs whose requests they answered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from dashboard.approvals.models import Request
from dashboard.runs.erasure import require_ended
from dashboard.runs.models import EventBatch, JournalBatch, Run
from dashboard.store import payloads
from dashboard.tenancy.erasure import erasing_person
from harnessweaver.contract.base import Json
from harnessweaver.contract.runs import RunEvent


@receiver(erasing_person)
def erase_from_answers(tenant: str, name: str, alias: str, **_: Any) -> None:
    runs = Run.objects.filter(tenant=tenant)
    mentioning = Request.objects.filter(tenant=tenant, payload__contains=payloads.dump(name))
    answered = {
        request.run_id
        for request in mentioning.iterator()
        if any(vote.approver.id == name for vote in request.stored().votes)
    }
    require_ended(runs.filter(pk__in=answered), name)
    nameless = partial(_nameless, name=name, alias=alias)
    # A child's rejection is also its parent's reason for stopping.
    parents = runs.filter(pk__in=answered).values("parent_run_id")
    for run in runs.filter(Q(pk__in=answered) | Q(pk__in=parents)).iterator():
        _rewrite(run, nameless)
    Request.objects.filter(tenant=tenant, answered_by=name).update(answered_by=alias)


def _rewrite(run: Run, change: Callable[[Json], Json]) -> None:
    def changed(payload: str) -> str:
        return payload and payloads.pack(*change(payloads.unpack(payload)))

    Run.objects.filter(pk=run.pk).update(result=changed(run.result))
    rows: list[Request | JournalBatch] = [
        *run.requests.all(),
        *JournalBatch.objects.filter(run_id=run.pk),
    ]
    for row in rows:
        row.payload = changed(row.payload)
        row.save(update_fields=["payload"])
    for batch in EventBatch.objects.filter(run_id=run.pk):
        events = payloads.read_events(run.pk, [batch.payload], after=-1)
        batch.payload = payloads.write_events(
            [RunEvent.model_validate(change(event.model_dump(mode="json"))) for event in events]
        )
        batch.save(update_fields=["payload"])


def _nameless(value: Json, name: str, alias: str) -> Json:
    """Replace the approver's id, and drop their reason, anywhere in a stored value.

    Votes, decisions, timeline events and errors hold the id as `approver`. A stopped run's message
    also starts with it, and the copies of that message have no such key.
    """
    if isinstance(value, list):
        return [_nameless(item, name, alias) for item in value]
    if not isinstance(value, dict):
        return value
    result = {key: _nameless(item, name, alias) for key, item in value.items()}
    if _is_by(value, name):
        result["approver"] = alias if value["approver"] == name else {"id": alias}
    if "reason" in value and (_is_by(value, name) or _is_by(value.get("details"), name)):
        result["reason"] = None
    for key in ("reason", "message"):
        if str(result.get(key)).startswith(f"{name} "):
            result[key] = f"{alias} gave the answer that stopped the run."
    return result


def _is_by(value: Json, name: str) -> bool:
    approver = value.get("approver") if isinstance(value, dict) else None
    return bool(name == (approver.get("id") if isinstance(approver, dict) else approver))
