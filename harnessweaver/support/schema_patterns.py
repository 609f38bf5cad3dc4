"""A schema's `pattern` as browsers, Python and Java read it, in the validator's stricter syntax."""

import re

_ESCAPE = r"\\(?:[pPux]\{[^{}]*\}|k<\w+>|0(?![0-9])|.)"
# A set may begin with a ], where another follows to close it.
_PART = re.compile(
    rf"(?P<set>\[\^?(?:\](?=[^\[\]]*\]))?(?:{_ESCAPE}|[^\]\\])*\])|{_ESCAPE}"
    r"|(?P<count>\{(?:[0-9]+,?[0-9]*|,[0-9]+)\})|[{}]",
    re.DOTALL,
)
_CLASS = r"\\(?:[dDsSwW]|[pP]\{[^{}]*\})"
_SET_PART = re.compile(rf"(?P<before>-(?={_CLASS}))?(?P<class>{_CLASS})(?P<after>-)?|{_ESCAPE}")
_SURROGATE_RANGE = re.compile(r"\\uD800-(?:\\uDBFF\\uDC00-)?\\uDFFF", re.IGNORECASE)
_SURROGATE_PAIR = re.compile(r"\\u(D[89AB][0-9A-F]{2})\\u(D[C-F][0-9A-F]{2})", re.IGNORECASE)
_SPECIAL = r"\^$.|?*+()[]{}-/&~# "


def standard_pattern(pattern: str) -> str:
    pattern = _SURROGATE_RANGE.sub("\U00010000-\U0010ffff", pattern)
    pattern = _SURROGATE_PAIR.sub(_joined, pattern)
    return _PART.sub(_part, pattern)


def _joined(pair: re.Match[str]) -> str:
    return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be")


def _part(part: re.Match[str]) -> str:
    text = part[0]
    if part["set"]:
        return r"[\s\S]" if text == "[^]" else _SET_PART.sub(_set_part, text)
    if part["count"]:
        return text.replace("{,", "{0,")
    # A brace that counts nothing is the character itself.
    return f"\\{text}" if text in "{}" else _escape(text)


def _set_part(part: re.Match[str]) -> str:
    if part["class"]:
        # A class can't be the end of a range, so a hyphen beside it is the character itself.
        return r"\-" * bool(part["before"]) + part["class"] + r"\-" * bool(part["after"])
    return r"\x08" if part[0] == r"\b" else _escape(part[0])


def _escape(text: str) -> str:
    """A backslash before a character that isn't special does nothing."""
    if text == r"\0":
        return r"\x00"
    is_special = text[1] in _SPECIAL or (text[1].isascii() and text[1].isalnum())
    return text if is_special else text[1]
