"""Phone numbers: some shapes speak for themselves, and the rest need a word nearby."""

import re

from harnessweaver.providers.builtin.guards.pii.cues import Cue, Topic

# A number ends here unless more of an id, a decimal or a time follows.
END = r"(?![A-Za-z0-9_%]|[-./:]\d|,\d\d(?!\d))"

_EXTENSION = r"(?: ?(?i:x|ext\.?|extension) ?\d{1,6})?"
_GROUPS = r"(?:[ .-]\d{1,10}|[ .-]?\(\d{1,5}\)[ .-]?\d{1,10}){0,6}"
# An area code may be set off by a slash or a dash, with spaces.
_AREA = r"(?:\+\d{1,3} ?(?:\(0\) ?)?\d{1,5}|0\d{1,4})(?: ?/ ?| - )"
_LEAD = rf"{_AREA}|\(\+?\d(?:[ -]?\d){{0,4}}\)[ .-]?|\+(?: (?=\d{{1,3}} \d))?"
_ANY = re.compile(rf"(?P<number>(?:{_LEAD})?\d{{1,15}}{_GROUPS}){_EXTENSION}{END}")
_NORTH_AMERICAN = re.compile(
    r"(?:(?:00)?1[-. ])?"
    r"(?:\(\d{3}\)[ -]?\d{3}(?: - |[-. ])?|\d{3}([-.]| - )\d{3}\1|[2-9]\d\d(?: \d{3}[ -]|/\d{3}-))"
    rf"\d{{4}}{_EXTENSION}(?![A-Za-z0-9_%]|[-.:]\d)"
)
_NATIONAL = re.compile(
    r"0[1-9]\d{0,3}([ .-])\d{2,8}(?:\1\d{2,6}){0,3}"
    r"|\((?:0\d{1,4}|\d{2,3})\) ?\d{3,5}[ -]?\d{3,4}"
    r"|\(0\) ?\d{1,4} \d{3,4} ?\d{3,4}"
    r"|07[1-9]\d{8}"  # A British mobile
    r"|8 ?\(\d{3}\) ?\d{3}-\d\d-\d\d"  # Russia's trunk prefix is 8
)
_LABEL_AFTER = re.compile(
    r"[ -]{1,3}\(?(?:office|fax|mobile|cell|phone|tel|home|work|desk|direct)\b(?!:| [a-z])"
    r"| is (?:my|his|her|our|their) (?:\w{1,8} )?(?:phone|mobile|cell|number)\b",
    re.IGNORECASE,
)
_UNIT_AFTER = re.compile(
    r" ?\$| (?:usd|eur|gbp|chf|jpy|inr|dollars|euros|pounds|yen|units|times|users|people|bytes|ms"
    r"|seconds|minutes|tokens)\b",
    re.IGNORECASE,
)
_DECIMAL_OR_YEARS = re.compile(r"\+?[\d ]+\.\d{1,2}|\+?\d\d?\.\d+|(?:19|20)\d\d-(?:19|20)\d\d")
_THOUSANDS = re.compile(r"\+?\d{1,3}(?:[ .]\d{3})+")
_DAY_OR_INSTANT = re.compile(r"20\d\d[01]\d[0-3]\d(?:\d{6})?|1[5-9]\d{8}(?:\d{3})?")
_COULD_BE_DIALLED = re.compile(r"0\d+|[2-9]\d{9}|\d{11,}")
_LAST_GROUP = re.compile(r" [^ ]*$")
_LEADS_TO_NUMBER = frozenset({"at", "on", "via", "under", "al", "au", "pa", "op", "unter"})
_PERSON = frozenset({"me", "us", "him", "her", "them", "back", "to", "for", "from", "my", "this"})
_DIGITS = range(7, 16)


def phone_end(text: str, start: int, cue: Cue) -> int | None:
    """Where the phone number that begins at `start` ends, if one does."""
    is_reference = cue.labels(Topic.REFERENCE, Topic.VERSION, Topic.CARD)
    if found := _NORTH_AMERICAN.match(text, start):
        is_amount = cue.labels(Topic.QUANTITY) and found[0].replace(" ", "").isdigit()
        return None if is_amount or (is_reference and "(" not in found[0]) else found.end()
    found = _ANY.match(text, start)
    if not found or _DECIMAL_OR_YEARS.fullmatch(found[0]):
        return None
    number, end = found["number"], found.end()
    if cue.topic is Topic.QUANTITY and _THOUSANDS.fullmatch(number):
        return None
    if "+" in number and (length := _dialable_length(number)):
        end = end if length == len(number) else start + length
        return None if _UNIT_AFTER.match(text, end) else end
    digits = sum(map(str.isdigit, number))
    if digits not in _DIGITS or is_reference or _UNIT_AFTER.match(text, end):
        return None
    if cue.labels(Topic.IDENTIFIER):
        return None
    inside_longer_number = text[max(start - 2, 0) : start].rstrip(" ").isdigit()
    if _is_national(number, digits) and not inside_longer_number:
        return end
    if cue.labels(Topic.PERSON, Topic.QUANTITY):
        return None
    return end if _is_introduced(number, cue) or _LABEL_AFTER.match(text, end) else None


def _is_national(number: str, digits: int) -> bool:
    fewest = 8 if number[0] == "(" else 10
    return fewest <= digits <= 11 and _NATIONAL.fullmatch(number) is not None


def _is_introduced(number: str, cue: Cue) -> bool:
    if cue.labels(Topic.PHONE):
        return True
    if _DAY_OR_INSTANT.fullmatch(number) or cue.topic not in (Topic.PHONE, Topic.CALLING):
        return False
    if not cue.gap:
        return not number.isdigit() or _COULD_BE_DIALLED.fullmatch(number) is not None
    if cue.gap[0] in _LEADS_TO_NUMBER or _PERSON.issuperset(cue.gap):
        return len(cue.gap) <= 4
    return cue.topic is Topic.PHONE and len(cue.gap) <= 3 and (cue.gap[0] == "to" or " " in number)


def _dialable_length(number: str) -> int:
    """How much of an international number is as long as its country's numbers are."""
    import phonenumbers

    while sum(map(str.isdigit, number)) > _DIGITS.start:
        if phonenumbers.is_possible_number_string(number, "ZZ"):
            return len(number)
        number = _LAST_GROUP.sub("", number) if " " in number else ""
    return 0
