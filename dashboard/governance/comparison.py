"""Two texts, line by line."""

from difflib import SequenceMatcher
from typing import Literal, NamedTuple


class Line(NamedTuple):
    change: Literal["same", "removed", "added"]
    old_number: int | None
    new_number: int | None
    text: str


def compare(old_text: str, new_text: str) -> list[Line]:
    old, new = _lines(old_text), _lines(new_text)
    lines: list[Line] = []
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            shift = new_from - old_from
            lines += (Line("same", n + 1, n + shift + 1, old[n]) for n in range(old_from, old_to))
        else:
            lines += (Line("removed", n + 1, None, old[n]) for n in range(old_from, old_to))
            lines += (Line("added", None, n + 1, new[n]) for n in range(new_from, new_to))
    return lines


def _lines(text: str) -> list[str]:
    """Not `splitlines`, which would swallow separators that a reviewer should see."""
    return text.removesuffix("\n").split("\n") if text else []
