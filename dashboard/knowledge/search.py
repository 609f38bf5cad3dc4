"""Finds the passages that best answer a query, with work that doesn't grow with the collection.

Ranking every passage that holds a common word takes either database hundreds of milliseconds.
So the index picks a bounded set of likely passages, and only those are ranked.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from dashboard.knowledge.audience import audiences_with
from dashboard.knowledge.fulltext import passages_with
from dashboard.knowledge.models import Passage
from harnessweaver import ContextItem, Principal
from harnessweaver.search.words import bm25, rarity, terms_of

# A question in a script without spaces has about one term for each character.
_MOST_TERMS = 64
_MOST_QUERY_CHARACTERS = 10_000
# A term that this many visible passages hold is common.
_PER_LOOKUP = 120
_MOST_RANKED = 400
_MOST_PAIRED = 4


def search(
    query: str, tenant: str, collection: str, principal: Principal, limit: int
) -> list[ContextItem]:
    audiences = audiences_with(tenant, collection, principal)
    # Of a long query, the longest words are the likeliest to be rare.
    terms = sorted(dict.fromkeys(terms_of(query[:_MOST_QUERY_CHARACTERS])), key=len, reverse=True)
    holding = {term: passages_with([term], audiences, _PER_LOOKUP) for term in terms[:_MOST_TERMS]}
    candidates: set[int] = set()
    for ids in _likeliest_first(holding, audiences, limit):
        candidates.update(ids)
        if len(candidates) >= _MOST_RANKED:
            break
    total = len(set().union(*holding.values()))
    scores = _rank(candidates, {term: rarity(len(ids), total) for term, ids in holding.items()})
    best = sorted(scores, key=lambda passage_id: (-scores[passage_id], passage_id))[:limit]
    passages = Passage.objects.select_related("document").defer("terms", "document__body")
    found = passages.in_bulk(best)
    return [_as_item(found[pk], scores[pk]) for pk in best if pk in found]


def _likeliest_first(
    holding: Mapping[str, list[int]], audiences: Sequence[str], limit: int
) -> Iterator[list[int]]:
    common = [term for term, ids in holding.items() if len(ids) == _PER_LOOKUP]
    with_all_common = passages_with(common, audiences, _PER_LOOKUP) if len(common) > 1 else []
    yield with_all_common
    yield from sorted((ids for ids in holding.values() if len(ids) < _PER_LOOKUP), key=len)
    if len(with_all_common) >= limit:
        return
    if len(common) > 2:
        for pair in combinations(common[:_MOST_PAIRED], 2):
            yield passages_with(pair, audiences, _PER_LOOKUP)
    yield from (holding[term] for term in common)


def _rank(candidates: set[int], weights: Mapping[str, float]) -> dict[int, float]:
    terms = dict(Passage.objects.filter(pk__in=candidates).values_list("pk", "terms"))
    texts = [text.partition("@")[0].split() for text in terms.values()]
    return dict(zip(terms, bm25(texts, weights), strict=True))


def _as_item(passage: Passage, score: float) -> ContextItem:
    document = passage.document
    return ContextItem(
        id=str(passage),
        content=f"{passage.heading}\n\n{passage.text}" if passage.heading else passage.text,
        source=document.slug,
        score=score,
        acl=document.acl,
        metadata={"title": document.title},
    )
