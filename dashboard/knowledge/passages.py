"""Splits text or Markdown into passages of a size that a model can cite."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_PASSAGE = 1_000

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(?:```|~~~)")
# The best place to cut comes first.
_BREAKS = ("\n\n", ". ", "\n", "\u3002", " ")


class Piece(NamedTuple):
    # The headings above the text, outermost first, as in "Refunds > Gift cards".
    heading: str
    text: str


def split_passages(body: str) -> list[Piece]:
    """No passage crosses a heading. A document of headings alone is one text."""
    sections = [section for section in _sections(body) if section.text.strip()] or [Piece("", body)]
    return [Piece(heading, text) for heading, section in sections for text in _cut(section.strip())]


def first_heading(body: str) -> str | None:
    found = _HEADING.match(body.lstrip("\n"))
    return _title(found) if found else None


def _sections(body: str) -> Iterator[Piece]:
    above: dict[int, str] = {}
    lines: list[str] = []
    in_code = False
    for line in body.split("\n"):
        in_code ^= bool(_FENCE.match(line))
        if in_code or not (found := _HEADING.match(line)):
            lines.append(line)
            continue
        yield Piece(" > ".join(above.values()), "\n".join(lines))
        depth, lines = len(found[1]), []
        above = {level: title for level, title in above.items() if level < depth}
        above[depth] = _title(found)
    yield Piece(" > ".join(above.values()), "\n".join(lines))


def _title(heading: re.Match[str]) -> str:
    return heading[2].rstrip().rstrip("#").rstrip()[:200]


def _cut(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + LONGEST_PASSAGE
        if end < len(text):
            places = (
                (text.rfind(mark, start + LONGEST_PASSAGE // 3, end), mark) for mark in _BREAKS
            )
            end = next((place + len(mark) for place, mark in places if place >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
