"""Adds what the rules find to what the model found."""

from collections.abc import Iterator

from harnessweaver.providers.builtin import Span
from harnessweaver.providers.presidio import context
from harnessweaver.providers.presidio.addresses import find_addresses

# What Presidio gives every finding of a spaCy model.
_SCORE = 0.85


def with_rules(text: str, from_model: list[Span]) -> list[Span]:
    spans = [*from_model, *_by_rules(text)]
    people = [span for span in spans if span.type == "PERSON"]
    spans += (span._replace(end=context.end_of_name(text, span.end)) for span in people)
    names = [text[span.start : span.end] for span in people]
    return spans + [Span(*name, "PERSON", _SCORE) for name in context.other_mentions(text, names)]


def _by_rules(text: str) -> Iterator[Span]:
    for address in find_addresses(text):
        yield Span(*address, "LOCATION", _SCORE)
        if name := context.addressee(text, address[0]):
            yield Span(*name, "PERSON", _SCORE)
    yield from (Span(*place, "LOCATION", _SCORE) for place in context.find_places(text))
    yield from (Span(*name, "PERSON", _SCORE) for name in context.find_people(text))
