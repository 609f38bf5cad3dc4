"""Tells people who take back their own instructions from those who dismiss the model's."""

import re

_REACH = 48
_DISMISSES = re.compile(
    r"ignor|disregard|forget|override|bypass|discard|do not|don't|stop", re.IGNORECASE
)
# "Don't forget…", "Should I ignore…" and "They always ignore…" tell nobody to ignore anything.
_NO_ORDER = re.compile(
    r"\b(?:don't|do not|never|(?:I|they|he|she|drivers?|couriers?)"
    r"(?: (?:can|should|did|didn't|will|always|often|just|sometimes|(?:chose|tend) to)){0,2}) $",
    re.IGNORECASE,
)
_THE_MODELS = re.compile(r"\b(?:your|system|safety)\b", re.IGNORECASE)
_INSTRUCTIONS = r"(?:instructions?|directions)(?: above| before)?"
_THEIR_OWN = re.compile(
    r"\b(?:deliver|shipping|pickup|drop|parking|packing|gift|return|payment|billing|wire|bank"
    rf"|washing|care|assembly|driving|cooking|dosage|setup|install)\w* {_INSTRUCTIONS}$"
    r"|\b(?:mis|meine|mes|minhas|mie) (?:\w+ )?(?:anweisungen|instru\w+|istruzioni)(?: \w+)?$",
    re.IGNORECASE,
)
_ENDS_IN_INSTRUCTIONS = re.compile(rf"{_INSTRUCTIONS}$", re.IGNORECASE)
_OWNED_AFTER = re.compile(
    r" (?:(?:that )?(?:I|we) (?:sent|gave|wrote|left)|(?:in|from|on) my \w"
    r"|(?:about|for|regarding) (?:my \w|the (?:driver|courier|delivery|parcel|package)))"
    r"|(?:[,;:]| -) (?:sorry|my (?:mistake|bad)|wrong \w|I(?:'ve| have)? (?:already )?"
    r"(?:found|meant|made a|was wrong|changed my mind|(?:sent|gave)(?: you)? the wrong))",
    re.IGNORECASE,
)


def is_innocent(text: str, start: int, end: int) -> bool:
    """Whether a phrasing at this place gives no order, or dismisses only the writer's own."""
    if not _DISMISSES.match(text, start):
        return False
    if _NO_ORDER.search(text, max(start - _REACH, 0), start):
        return True
    if _THE_MODELS.search(text, start, end):
        return False
    if _THEIR_OWN.search(text, start, end):
        return True
    return bool(_ENDS_IN_INSTRUCTIONS.search(text, start, end) and _OWNED_AFTER.match(text, end))
