"""Reads entries in order, a batch at a time, so that a chain of any length fits in memory."""

from collections.abc import Iterator

from django.db.models import QuerySet

from dashboard.audit.chain import Link
from dashboard.audit.models import Entry

_BATCH_SIZE = 1_000


def links_of(entries: QuerySet[Entry]) -> Iterator[Link]:
    """`entries` all belong to one tenant."""
    remaining = entries
    while batch := list(remaining.order_by("seq").values_list(*Link._fields)[:_BATCH_SIZE]):
        links = [Link(*row) for row in batch]
        yield from links
        remaining = entries.filter(seq__gt=links[-1].seq)
