"""Tells a run's pages which of the passages that it read their reader may not see."""

from typing import Any

from django.dispatch import receiver

from dashboard.knowledge.models import Document
from dashboard.runs.sight import finding_unreadable_items
from dashboard.tenancy.access import Actor


@receiver(finding_unreadable_items)
def unreadable_passages(actor: Actor, item_ids: set[str], **_: Any) -> list[str]:
    slugs = {item: item.rpartition(":")[0] for item in item_ids}
    documents = Document.objects.filter(tenant=actor.tenant, slug__in=set(slugs.values()))
    closed = {
        document.slug
        for document in documents.defer("body")
        if not document.acl.allows(actor.tenant, actor.principal)
    }
    return [item for item, slug in slugs.items() if slug in closed]
