"""Tells cards, SSNs, IPv4 addresses and phones from all the other numbers in a text."""

import re
from collections.abc import Iterator

from harnessweaver.providers.builtin.guards.base import Span
from harnessweaver.providers.builtin.guards.pii.cues import PERSONAL_TOPICS, Cue, Topic, cue_before
from harnessweaver.providers.builtin.guards.pii.phones import END, phone_end
from harnessweaver.providers.builtin.guards.scanning import search

# Every number of interest holds one of these.
NUMBER = r"\d(?:[ ()./-]{0,3}\d){6}|\d\.\d+\.\d+\.\d"

_START = re.compile(r"[+(\d](?<![A-Za-z0-9_$].)(?=[+\d][\d ()./-]{5}|[ ()./-][\d ()./-]{5})")
_JOINED = re.compile(r"(?<=[A-Za-z0-9][-./])")
_DATE = re.compile(
    r"(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d)(?![-./]?\d)"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV4 = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}(?![A-Za-z0-9_]|\.\d)")
_SSN = re.compile(rf"\d{{3}}([-. ]?)\d\d\1\d{{4}}{END}")
_ISSUED_SSN = re.compile(r"(?!000|666)\d{3}-(?!00)\d\d-(?!0000)\d{4}")
_CARD_SHAPES = [
    re.compile(rf"{shape}(?![A-Za-z0-9_]|[-.]\d)")
    for shape in (
        r"\d{12,19}",
        r"\d{4}([ .-]|  | - )\d{4}\1\d{4}\1\d{4}\1\d{1,3}",
        r"\d{4}(?:[ .\n-]|  | - )\d{4}(?:[ .\n-]|  | - )\d{4}(?:[ .\n-]|  | - )\d{1,4}",
        r"\d{4}[ -]\d{6}[ -]\d{4,5}",
        r"\d{4}([ -])\d{4}\1\d{4}(?! \d{4})",
    )
]
_ISSUED_CARD = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[0-8]|2[2-7]|35|6\d|8[12])\d{14}|62\d{15,17}"  # Mastercard, JCB, Discover, UnionPay…
    r"|(?:3[47]\d\d|1800|2131)\d{11}|3(?:0[0-5]|[689]\d)\d{11}"  # Amex, older JCB, Diners
    r"|(?:5018|5020|5038|5893|6304|6759|676[1-3])\d{8,15}"  # Maestro
)
_SSN_LABEL_AFTER = re.compile(r" (?:is (?:my|his|her|their) |\()(?:ssn|social sec)", re.IGNORECASE)
_ALTERNATIVE = re.compile(r",? or | / ")
_NEXT_IN_LIST = re.compile(r",? and |[,;] ")
_DIGIT = re.compile(r"\d")
_PRIVATE_NETWORK = re.compile(r"192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.")
# A netmask, a date or an amount in thousands.
_UNLIKE_AN_ADDRESS = re.compile(r"^255\.|(?:^|\.)0\d")
_AFTER_PACKAGE = re.compile(r"(?<=\w[=<>~!]=)")


def find_numbers(text: str) -> Iterator[Span]:
    position, last = 0, None
    while found := search(_START, text, position):
        start = found.start()
        if date := _DATE.match(text, start):
            position = date.end()
        elif span := _number_at(text, start, last):
            yield span
            position, last = span.end, span
        else:
            position = start + 1


def _number_at(text: str, start: int, last: Span | None) -> Span | None:
    follows_last = last is not None and last.end == start - 1
    joined = not follows_last and _JOINED.match(text, start) is not None
    if joined and text[start - 2].isdigit():
        return None
    cue = cue_before(text, start)
    # "INV-2024-001234" is an id, but "Tel.555-0132" is a phone.
    if joined and not cue.labels(*PERSONAL_TOPICS):
        return None
    if last and last.type == "PHONE" and _is_listed_with(last, text, start):
        cue = Cue(Topic.PHONE)
    if address := _IPV4.match(text, start):
        if not cue.labels(Topic.PHONE):
            return Span(*address.span(), "IP_ADDRESS") if _is_address(address, cue) else None
    elif end := _card_end(text, start, cue):
        return Span(start, end, "CREDIT_CARD")
    elif end := _ssn_end(text, start, cue):
        return Span(start, end, "SSN")
    end = phone_end(text, start, cue)
    return Span(start, end, "PHONE") if end else None


def _is_listed_with(last: Span, text: str, start: int) -> bool:
    """After a comma or "and", only a number that is written like the last is of its kind."""
    if _ALTERNATIVE.fullmatch(text, last.end, start):
        return True
    if not _NEXT_IN_LIST.fullmatch(text, last.end, start):
        return False
    written = text[last.start : last.end], text[start : start + last.end - last.start]
    return len({_DIGIT.sub("0", each) for each in written}) == 1


def _is_address(found: re.Match[str], cue: Cue) -> bool:
    if _PRIVATE_NETWORK.match(found[0]) or cue.labels(Topic.NETWORK):
        return True
    if _UNLIKE_AN_ADDRESS.search(found[0]) or _AFTER_PACKAGE.match(found.string, found.start()):
        return False
    return not _is_version(found[0], cue)


def _is_version(address: str, cue: Cue) -> bool:
    if cue.labels(Topic.VERSION, Topic.REFERENCE, Topic.QUANTITY):
        return True
    # Further from the word, only the small numbers that versions begin with are let through.
    return cue.topic is Topic.VERSION and len(cue.gap) <= 3 and int(address.split(".")[0]) < 30


def _card_end(text: str, start: int, cue: Cue) -> int | None:
    if cue.labels(Topic.REFERENCE, Topic.QUANTITY):
        return None
    for shape in _CARD_SHAPES:
        if (found := shape.match(text, start)) and _is_card(found[0], cue):
            return found.end()
    return None


def _is_card(written: str, cue: Cue) -> bool:
    from stdnum import ean, luhn

    digits = "".join(filter(str.isdigit, written))
    if not luhn.is_valid(digits) or (
        written == digits and cue.labels(Topic.IDENTIFIER, Topic.PERSON)
    ):
        return False
    if cue.labels(Topic.CARD):
        return True
    if not _ISSUED_CARD.fullmatch(digits):
        return cue.topic is Topic.CARD and digits[0] not in "12"  # Those are timestamps.
    return cue.topic is Topic.CARD or len(digits) != 13 or not ean.is_valid(digits)


def _ssn_end(text: str, start: int, cue: Cue) -> int | None:
    found = _SSN.match(text, start)
    if not found or cue.labels(Topic.REFERENCE, Topic.PHONE):
        return None
    named = cue.topic is Topic.SSN and (len(cue.gap) <= 1 or not found[0].isdigit())
    named = named or _SSN_LABEL_AFTER.match(text, found.end()) is not None
    return found.end() if named or _ISSUED_SSN.fullmatch(found[0]) else None
