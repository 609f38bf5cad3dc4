"""Deletes an erased person's memories, and takes their name off documents."""

from typing import Any

from django.dispatch import receiver

from dashboard.knowledge.models import Document, MemoryEntry
from dashboard.tenancy.erasure import erasing_person
from dashboard.tenancy.models import ERASED_PREFIX


@receiver(erasing_person)
def erase_from_knowledge(tenant: str, name: str, **_: Any) -> None:
    MemoryEntry.objects.filter(tenant=tenant, principal=name).delete()
    for document in Document.objects.filter(tenant=tenant).exclude(principals=[]).defer("body"):
        if name in document.principals:
            # The id is replaced, not removed, because an empty list opens the document to everyone.
            document.principals = [ERASED_PREFIX if p == name else p for p in document.principals]
            document.save()
