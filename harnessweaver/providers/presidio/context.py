"""Finds the names that a model misses, by the words around them, and completes those it cuts."""

from collections.abc import Iterator

import regex

from harnessweaver.providers.presidio.words import PARTICLE, PROPER, START, TIME, WORD, any_of

_TITLE = rf"{any_of('mr mrs ms mx miss dr prof herr frau mme')}\.? "
_INITIAL = r"(?:\p{Lu}\.|[^\P{Lu}AI]\b)"
# Words with a capital that stand where a name might.
_NO_NAME = any_of(
    """team support customer customers service services sales billing sir madam manager admin agent
    user assistant client department company inc llc ltd gmbh corp group bank account order plan
    type class vitamin model series size grade option appendix section figure table part phase
    exhibit world folks friend friends colleagues sincerely best kind unknown none english
    premium pro basic settings"""
)
_GIVEN = rf"(?!{_TITLE}|{_NO_NAME}\b|{TIME}(?! \p{{Lu}})){PROPER}"
_MORE = rf" (?:{_INITIAL} ){{0,2}}(?:{PARTICLE} ){{0,2}}{_GIVEN}"
_NAME = rf"{_GIVEN}(?:{_MORE}){{0,3}}"
_FULL_NAME = rf"{_GIVEN}(?:{_MORE}){{1,3}}"
_LOWER_CASE_NAME = rf"(?!{_NO_NAME}\b){WORD}(?: \p{{L}}\.?)?(?: {WORD})?"

_BEFORE_A_NAME = any_of(
    """(?:my|his|her|their|first|last|full|maiden)_name(?:_is|_was|'s|:) surname(?:_is|:) dear hi
    hello call_me attn:? c/o (?:regards|sincerely|cheers|thanks|wishes), signed(?:_by|:) ask_for
    (?:speak|spoke|talk|talked)_(?:to|with) (?:shouted|smiled|yelled)_at
    (?:mother|father|son|daughter|he|she)_(?:is|was)_called
    (?:my|his|her|our)_(?:wife|husband|son|daughter|mother|father|sister|brother|friend),?"""
)
_BEFORE_A_FULL_NAME = any_of(
    """(?:by|name|from|to|cc|user|customer|contact|author|holder|patient|recipient|address):
    i'm i_am this_is named on_behalf_of"""
)
_AFTER_A_NAME = any_of("lives lived said says shouted asked replied wrote told was_born married")
_ROLE = any_of("beneficiary guardian contact driver guest passenger user owner member dependant")
_PERSON = regex.compile(
    rf"{START}(?:(?=\p{{Lu}}){_TITLE}(?:{_INITIAL} ){{0,2}}(?:{PARTICLE} ){{0,2}}{_NAME}"
    rf"|(?=\w\w){_GIVEN}(?: {_INITIAL}){{1,2}}(?:{_MORE}){{1,2}}"
    rf"|{_NAME}(?= {_AFTER_A_NAME}\b|, (?:can|could|would|will) (?:you|I)\b)"
    rf"|{_FULL_NAME}(?= from \p{{Lu}}| as (?:an? |my |the )?{_ROLE})"
    rf"|(?:grand)?{_BEFORE_A_NAME}\s{{1,6}}\K(?:{_TITLE})?{_NAME}"
    rf"|{_BEFORE_A_FULL_NAME}\s{{1,6}}\K{_FULL_NAME}"
    rf"|(?i:my name is|my name's) \K{_LOWER_CASE_NAME}(?=[,.!\n]| and\b|$))"
)
_BEFORE_A_PLACE = any_of(
    """(?:live[sd]?|living|based|born|located|grew_up|staying|arrived|i_am|i'm)_in
    (?:moved|returned|flew|flying|travell?ed|travell?ing|relocated)_to
    (?:originally|i_am|i'm|comes?)_from (?:city|town)(?::|_of) hometown(?::|_is)"""
)
_PLACE = regex.compile(rf"\b{_BEFORE_A_PLACE} \K{_NAME}")
_LIST = regex.compile(rf"{START}{WORD}(?:, {WORD}){{2,20}}(?:,? (?:and|or) {WORD})?")
_WORD = regex.compile(rf"{START}{WORD}")
_PART_OF_NAME = regex.compile(rf"{START}{_GIVEN}")
_REST_OF_NAME = regex.compile(rf"(?:{_MORE}){{1,2}}(?!:)")
_FIRST_LINE = regex.compile(
    rf"(?:\A|\n\n)[ \t]*\K{_FULL_NAME}(?=\r?\n(?:[^\n]{{0,60}}\n){{0,3}}[ \t]*\Z)"
)
_BLOCK_CHARACTERS = 200


def find_people(text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in _PERSON.finditer(text))


def find_places(text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in _PLACE.finditer(text))


def addressee(text: str, address_starts: int) -> tuple[int, int] | None:
    """The name that heads the block of lines in which an address stands."""
    found = _FIRST_LINE.search(text, max(address_starts - _BLOCK_CHARACTERS, 0), address_starts)
    return found.span() if found else None


def end_of_name(text: str, end: int) -> int:
    """A model often stops at an initial, or before "van" or "de"."""
    rest = _REST_OF_NAME.match(text, end)
    return rest.end() if rest else end


def other_mentions(text: str, names: list[str]) -> Iterator[tuple[int, int]]:
    """Where a part of a known name comes again, and the rest of a list that is half names."""
    known = {part for name in names for part in _WORD.findall(name) if len(part) > 2}
    for found in _PART_OF_NAME.finditer(text):
        if found[0] in known:
            yield found.start(), end_of_name(text, found.end())
    for listed in _LIST.finditer(text):
        items = list(_WORD.finditer(text, *listed.span()))
        if 2 * sum(item[0] in known for item in items) >= len(items):
            yield from (item.span() for item in items)
