"""What the full-text index holds for a passage: its terms, then its audience."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from harnessweaver.search.words import index_terms_of

_BATCH = 500


def index_entry(title: str, heading: str, text: str, audience: Iterable[str]) -> str:
    return " ".join([*index_terms_of(f"{title} {heading} {text}"), *audience])


def reindex(passages: QuerySet[Any]) -> None:
    """Bring entries that another release wrote up to date. Ids and audiences stay as they are."""
    rows = passages.order_by("pk").values_list("pk", "terms", "document__title", "heading", "text")
    last = 0
    while batch := list(rows.filter(pk__gt=last)[:_BATCH]):
        for pk, stored, title, heading, text in batch:
            audience = [word for word in stored.split(" ") if word.startswith("@")]
            if (entry := index_entry(title, heading, text, audience)) != stored:
                passages.filter(pk=pk).update(terms=entry)
        last = batch[-1][0]
