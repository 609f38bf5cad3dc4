"""What a thread loses when some of its runs are deleted."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from dashboard.runs.models import Run, Thread, Turn
from dashboard.store import payloads
from dashboard.store.threads import read_placeholders
from harnessweaver.support.placeholders import NUMBERED


@transaction.atomic
def delete_empty(threads: QuerySet[Thread]) -> None:
    empty = threads.exclude(Exists(Run.objects.filter(thread_id=OuterRef("pk"))))
    # Locked first and then looked at again, since a new turn may be joining just now.
    list(empty.select_for_update().order_by("pk").values_list("pk"))
    empty.delete()


def trim_threads(thread_ids: Collection[str | None]) -> None:
    """A thread goes with its last run. Until then it keeps its labels, to be on the safe side."""
    threads = Thread.objects.filter(pk__in=list(filter(None, thread_ids)))
    delete_empty(threads)
    for thread in threads.exclude(placeholders="").select_for_update().order_by("pk"):
        _forget_unused_values(thread)


def _forget_unused_values(thread: Thread) -> None:
    """The real value behind a placeholder must not outlive every turn that mentions it."""
    runs = Run.objects.filter(thread_id=thread.pk)
    if runs.filter(ended_at=None).exists():
        return
    said = Turn.objects.filter(thread_id=thread.pk).values_list("messages")
    rows = (*runs.values_list("input", "result"), *said)
    used = {found[0] for row in rows for text in row for found in NUMBERED.finditer(text)}
    entries = read_placeholders(thread.placeholders)
    kept = (each if each.placeholder in used else each._replace(value="") for each in entries)
    thread.placeholders = payloads.pack(*kept)
    thread.save(update_fields=["placeholders"])
