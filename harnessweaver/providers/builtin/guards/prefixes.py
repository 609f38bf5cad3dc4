"""Finds where, at the end of a text, a match of a user's pattern may be under way."""

import re

_SYNTAX = re.compile(
    r"(?P<structure>\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|[()|*+?]|\{\d+(?:,\d*)?\})"
    r"|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]"
    r"|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{1,3}|\\.|.",
    re.DOTALL,
)
# The rest of a stream would pass for the start of a text, and a quoted run isn't one atom.
_UNSUPPORTED = ("^", r"\A", r"\Q")


def prefix_pattern(pattern: str) -> str:
    """A pattern for the beginnings of matches: each atom may be the end of the text instead."""
    pieces = []
    for piece in _SYNTAX.finditer(pattern):
        if piece[0] in _UNSUPPORTED:
            return r"\A"
        pieces.append(piece[0] if piece["structure"] else rf"(?:{piece[0]}|\z)")
    return rf"(?:{''.join(pieces)})\z"
