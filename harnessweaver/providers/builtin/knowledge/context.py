"""The `memory` and `passthrough` context providers."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import AliasChoices, ConfigDict, Field, RootModel, model_validator

from harnessweaver import Acl, ContextItem, Envelope, provider
from harnessweaver.kit import (
    Frozen,
    JsonObject,
    SpecPath,
    bm25,
    index_terms_of,
    rarity,
    read_yaml,
    terms_of,
)

_MAX_FILE_BYTES = 10 * 1024 * 1024


class Item(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    content: str = Field(validation_alias=AliasChoices("content", "text"))
    title: str = ""
    source: str = "memory"
    # What a blank query gives. A search gives its own.
    score: float | None = None
    untrusted: bool = True
    acl: Acl | None = None
    metadata: JsonObject = {}

    def as_context(self, score: float | None) -> ContextItem:
        titled = {"title": self.title} if self.title else {}
        return ContextItem(
            id=self.id,
            content=self.content,
            source=self.source,
            score=score,
            untrusted=self.untrusted,
            acl=self.acl,
            metadata=titled | self.metadata,
        )


class _ItemList(RootModel[tuple[Item, ...]]):
    model_config = ConfigDict(defer_build=True)


class _ItemsFile(Frozen):
    items: tuple[Item, ...] = Field(validation_alias=AliasChoices("items", "documents"))


class ItemsConfig(Frozen):
    items: tuple[Item, ...] = ()
    # The contract's name for `items`.
    documents: tuple[Item, ...] = ()
    file: SpecPath | None = None

    @cached_property
    def all_items(self) -> tuple[Item, ...]:
        return self.items + self.documents + (_read_items(self.file) if self.file else ())

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        for item_id, count in Counter(item.id for item in self.all_items).most_common(1):
            if count > 1:
                raise ValueError(f"{count} items have the id {item_id!r}. Give each its own")
        return self


def _read_items(path: Path) -> tuple[Item, ...]:
    document = read_yaml(path, limit=_MAX_FILE_BYTES)
    if isinstance(document.value, dict):
        return document.validate(_ItemsFile).items
    return document.validate(_ItemList).root


@provider(
    port="ContextProvider",
    name="memory",
    config=ItemsConfig,
    deterministic=True,
    latency_class="fast",
    sample={"items": [{"id": "refunds", "content": "Refunds take five working days."}]},
)
class ItemsContext:
    """Searches a fixed set of items by their words. A blank query lists them."""

    def __init__(self, config: ItemsConfig) -> None:
        self._items = [
            (item, index_terms_of(f"{item.title} {item.content}")) for item in config.all_items
        ]

    async def fetch(
        self, query: str, env: Envelope, *, limit: int | None = None
    ) -> list[ContextItem]:
        visible = [
            (item, terms)
            for item, terms in self._items
            if item.acl is None or item.acl.allows(env.tenant, env.principal)
        ]
        if not query.strip():
            return [item.as_context(item.score) for item, _ in visible[:limit]]
        wanted = set(terms_of(query))
        holding = Counter(term for _, terms in visible for term in wanted.intersection(terms))
        weights = {term: rarity(count, len(visible)) for term, count in holding.items()}
        scores = bm25([terms for _, terms in visible], weights)
        ranked = sorted(zip(scores, visible, strict=True), key=lambda scored: -scored[0])
        return [item.as_context(score) for score, (item, _) in ranked[:limit] if score > 0]


@provider(port="ContextProvider", name="passthrough", deterministic=True, latency_class="fast")
class PassthroughContext:
    """Fetches nothing: the app retrieves its own items and hands them to `check`."""

    async def fetch(
        self, query: str, env: Envelope, *, limit: int | None = None
    ) -> list[ContextItem]:
        return []
