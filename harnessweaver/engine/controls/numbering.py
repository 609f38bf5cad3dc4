"""Turns a guard's redaction into a reversible one."""

import re

from harnessweaver.contract.guards import GuardResult
from harnessweaver.engine.state.placeholders import Placeholders
from harnessweaver.support.placeholders import PLAIN

_LONGEST_ENTITY = 48


def numbered(text: str, result: GuardResult, placeholders: Placeholders) -> str:
    """The guard's redacted text, with a numbered placeholder in the place of each finding.

    If the findings don't account for all that the guard changed, its own text is used as it is.
    """
    content = result.content or ""
    spans = sorted(
        (found.start, found.end, found.type)
        for found in result.findings
        if found.start is not None and found.end is not None
    )
    edges = [0, *(edge for start, end, _ in spans for edge in (start, end)), len(text)]
    if not spans or edges != sorted(edges):
        return content
    kept = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    marks = _between(kept, content)
    if marks is None:
        return content
    pieces = [kept[0]]
    for (start, end, kind), mark, after in zip(spans, marks, kept[1:], strict=True):
        placeholder = (
            placeholders.assign(_entity(mark, kind), text[start:end]) if start < end else ""
        )
        pieces += placeholder, after
    return "".join(pieces)


def _between(kept: list[str], content: str) -> list[str] | None:
    """What stands between these pieces in the content. None if it lacks any of them."""
    if not (content.startswith(kept[0]) and content.endswith(kept[-1])):
        return None
    marks, position, end = [], len(kept[0]), len(content) - len(kept[-1])
    for piece in kept[1:-1]:
        mark = PLAIN.match(content, position)
        start = content.find(piece, mark.end() if mark else position, end)
        if start < 0:
            return None
        marks.append(content[position:start])
        position = start + len(piece)
    return [*marks, content[position:end]] if position <= end else None


def _entity(mark: str, kind: str) -> str:
    """A mark such as `[SECRET]` gives the name, and otherwise the finding's type does."""
    if plain := PLAIN.fullmatch(mark):
        return plain[1]
    return "_".join(re.findall("[A-Z]+", kind.upper()))[:_LONGEST_ENTITY] or "REDACTED"
