"""Finds postal addresses, which a model of names sees only in fragments.

An address is found by its street, and then takes in the flat, town, region and postcode after it.
"""

from collections.abc import Iterator

import regex

from harnessweaver.providers.presidio.words import (
    END,
    PARTICLE,
    PROPER,
    START,
    TIME,
    WORD,
    any_of,
)

_PLAIN_KINDS = any_of("street avenue boulevard road lane crescent terrace parkway highway")
_SHORT_KINDS = rf"{any_of('st str rd ave av blvd ln dr ct pl sq pkwy hwy cres ter')}\b"
_FULL_STOP = r"(?:\.(?=,| \p{Ll}| [NSEW]\b| #| (?:Apt|Suite|Unit)))?"
# These are everyday words too, so they count only with a capital.
_OTHER_KINDS = (
    "(?:Alley|Bridge|Broadway|Circle|Circus|Close|Court|Cove|Crossing|Drive|Gardens|Gate|Green"
    "|Grove|Heights|Hill|Loop|Mall|Mews|Parade|Park|Pass|Path|Pike|Place|Plaza|Quay|Ridge|Rise|Row"
    "|Square|Trail|Turnpike|Walk|Way|Wharf|COURT|DRIVE|PLACE|WAY)"
)
_KINDS_BEFORE = any_of(
    r"""rue avenue boulevard bd\.? chemin allée impasse quai viale piazza piazzetta piazzale corso
    vicolo strada calle carrer carrera avenida avda\.? av\. paseo camino rua rúa r\. travessa praça
    estrada alameda ul\. ulica aleja náměstí trg jalan"""
)
_KINDS_AFTER = any_of(
    r"""út útja kapu utca u\. tér körút krt\. rkp\. tänav põik maantee iela gatvė cesta ulica sokak
    caddesi straße strasse str\. weg platz allee gasse vei veg vej gate gata väg terrasse"""
)
_ENDINGS = any_of(
    r"""straße strasse str\.? gasse weg platz allee damm ufer straat laan plein gracht kade dijk vej
    gade stræde gatan vägen gränd veien vegen gata katu ntie kuja polku vegur braut stræti"""
)

_HOUSE = rf"\d{{1,6}}[A-Za-z]?(?:[-/]\d{{1,4}}[A-Za-z]?)?(?![\w%]|[.,:]\d| {TIME})"
_ORDINAL = r"\d{1,3}(?i:st|nd|rd|th)\b"
_PART = rf"(?:{PROPER}|{_ORDINAL}|(?:St|Dr|\p{{Lu}})\.)"
_NAME = rf"{_PART}(?: (?:{PARTICLE} ){{0,2}}{_PART}){{0,3}}"
_LOOSE_NAME = rf"(?:{WORD}|{_ORDINAL})(?: (?:{WORD}|\p{{L}}\b\.?)){{0,4}}"
_QUARTER = r"(?: (?:[NS][EW]|[NSEW]|North|South|East|West)\b)?"
_UNIT_WORD = any_of(r"apt\.? apartment suite ste\.? unit flat floor fl\. room building bldg\.?")
_UNIT = rf"(?:(?:{_UNIT_WORD} #?|#)(?:\d{{1,5}}-?[A-Za-z]?|[A-Z]\d{{0,4}})|{_ORDINAL} [Ff]loor)\b"
_LETTERED_POSTCODE = r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
_POSTCODE = (
    rf"(?:{_LETTERED_POSTCODE}|(?:\d{{4,5}}-\d{{3,4}}|\d\d-\d{{3}}|\d{{3}} \d\d|\d{{3,6}})"
    rf"(?![\w%]|[-.,:/ ]\d| {TIME}))"
)

# What else has a name and a number.
_NUMBERED = any_of(
    """order invoice ticket case page step version level gate platform terminal room table seat line
    chapter section phase stage plan tier channel track floor aisle row number item windows android
    ios python mac iphone galaxy pixel may"""
)
_NAME_AND_NUMBER = rf"(?!{_NUMBERED}\b|{TIME}){_NAME} {_HOUSE}"
_STREET = "|".join(
    (
        rf"{_HOUSE},? {_NAME} (?:{_PLAIN_KINDS}|{_OTHER_KINDS}|{_SHORT_KINDS}{_FULL_STOP}){END}",
        rf"{_HOUSE} (?:(?:{WORD}|{_ORDINAL}) ){{1,2}}(?:{_PLAIN_KINDS}|st|rd|ave|blvd){END}",
        rf"{_NAME} (?=\p{{Lu}})(?:{_PLAIN_KINDS}|Rd|Ave|Blvd){END}(?: {_HOUSE})?",
        rf"(?:{_PART} ){{0,2}}\p{{L}}[\p{{L}}-]{{2,30}}{_ENDINGS} {_HOUSE}",
        rf"(?:{_NAME}|{WORD}) {_KINDS_AFTER} {_HOUSE}",
        rf"{_KINDS_BEFORE} {_LOOSE_NAME},? {_HOUSE}",
        rf"(?:Via|Largo|Plaza|Place|Route) (?:{PARTICLE} )?{_NAME},? {_HOUSE}",
        rf"{_HOUSE},? (?:{_KINDS_BEFORE}|Via|[Pp]lace|[Rr]oute) (?:{PARTICLE} ){{0,2}}{_NAME}",
        rf"(?i:p\.? ?o\.? box|post office box|postbox|postfach|postbus|apartado) {_HOUSE}",
        # The addresses of the United States' armed forces.
        r"(?i:(?:(?:psc|cmr|unit) \d{1,4},? box \d{1,4}|us(?:s|ns|nv|cgc) \w{2,20})"
        r",?\s{1,4}[adf]po,? a[aep] \d{5})",
        # With no word for "street", a flat's number or a postcode must follow.
        rf"(?:{_NAME} {_HOUSE}\.?(?: {_NAME})?|{_HOUSE} {_LOOSE_NAME}(?: {_HOUSE})?)"
        rf"(?=,?\s{{1,6}}(?i:apt|apartment|suite)\.? \d)",
        rf"{_NAME_AND_NUMBER}(?=(?:, |,?\n)(?:\d{{4,5}}|\d{{3}} \d\d) {PROPER}[ \t]*(?:[,.\n]|$)"
        rf"|(?:\n[\p{{L}}(), -]{{2,40}}){{1,3}}\s{{1,2}}\d{{5}}\b)",
        rf"{_HOUSE} {_NAME}(?=(?:(?:, |,?\n){_NAME}){{1,2}},? "
        rf"(?:[A-Z]{{2}} \d{{5}}\b|{_LETTERED_POSTCODE}))",
    )
)
# After such words, any name with a number is a street.
_INTRODUCTION = any_of(
    r"""address(?:es)?(?:_is|_to|_with|:) (?:live[sd]?|living|located|reside[sd]?)_(?:at|on|in)
    (?:is|are)_(?:at|on) (?:ship|shipped|deliver|delivered|sent?|taxi|moved?)_(?:it_|this_)?to
    (?:corner|side)_of"""
)
_ANY_STREET = rf"{_NAME_AND_NUMBER}|{_HOUSE} (?!{TIME}|\p{{Lu}}+\b){_NAME}"
_NUMBERS_BEFORE = rf"(?:{_UNIT},? )?(?:{_HOUSE} ){{0,2}}"
_SIDE = rf"(?:{_HOUSE} ){{0,2}}(?:{_KINDS_BEFORE} )?{_NAME}(?:(?: {_KINDS_AFTER})? {_HOUSE})?"
_ADDRESS = regex.compile(
    rf"{START}(?:(?i:(?:the )?corner of ){_SIDE}\.? (?:and|&) {_SIDE}"
    rf"|{_NUMBERS_BEFORE}(?:{_STREET}){_QUARTER}"
    rf"|(?=[\d\p{{Lu}}])(?<=\b{_INTRODUCTION}\s{{1,4}}){_NUMBERS_BEFORE}(?:{_ANY_STREET}))"
)

_NEW_LINE = r",? ?\r?\n[ \t]{0,8}(?:, )?"
# The label of the next field, as in "Phone: …" or "Order number: …".
_LABEL = r"[\p{L}-]{1,20}(?: \p{L}{1,12})?:"
_PLACE = (
    rf"(?:(?!{TIME})(?:{PARTICLE} )?{_NAME}(?: (?:upon|am|an der|sur|nad|[uv]) {_NAME})?"
    rf"(?: \({PROPER}\))?|(?!OK)[A-Z]{{2}}\b)"
)
_PLACE_IN_ANY_CASE = rf"(?!{TIME}){WORD}(?: {WORD}){{0,2}}(?: \({WORD}\))?"
_LINE_END = rf"(?: {_POSTCODE})?(?:[,.?!]|[ \t]*+(?:\r?\n|$))"
_NEXT_PART = regex.compile(
    rf"(?: {_HOUSE})?\.?(?:,? |{_NEW_LINE}){_UNIT}"
    rf"|,? (?!{_LABEL}\s)(?:{_POSTCODE}|{_PLACE})"
    rf"|{_NEW_LINE}(?!{_LABEL})(?:{_POSTCODE}|{_PLACE}(?={_LINE_END}| {_POSTCODE}))"
    rf"|{_NEW_LINE}(?!{_LABEL}){_PLACE_IN_ANY_CASE}(?={_LINE_END})"
    rf"|, {_PLACE_IN_ANY_CASE}(?={_LINE_END})"
    # After an empty line, only a country with its postcode.
    rf"|\n\n ?{_PLACE} {_POSTCODE}"
)
_MOST_PARTS = 10
_NAMED_POSTCODE = regex.compile(
    rf"\b(?i:zip|zip ?code|post(?:al)? ?code)(?: is|:)? \K{_POSTCODE}"
    rf"|{START}{_NAME}, [A-Z]{{2}} \d{{5}}(?:-\d{{4}})?\b"
)


def find_addresses(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _ADDRESS.search(text, position):
        position = found.end()
        for _ in range(_MOST_PARTS):
            if not (part := _NEXT_PART.match(text, position)):
                break
            position = part.end()
        yield found.start(), position
    yield from (found.span() for found in _NAMED_POSTCODE.finditer(text))
