"""Where the calls are in a CEL expression. The evaluator parses it, but shows no syntax tree."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_STRING_OR_COMMENT = re.compile(
    r"""(?<!\w)[bB]?[rR](?P<raw>'{3}|"{3}|'|").*?(?P=raw)"""
    r"""|(?P<quote>'{3}|"{3}|'|")(?:\\.|[^\\])*?(?P=quote)"""
    r"|(?P<comment>//[^\n]*)",
    re.DOTALL,
)
_NAMESPACES = "base64|lists|math|optional|sets|strings"
_TOKEN = re.compile(
    rf"(?:(?<![\w.])(?P<namespace>{_NAMESPACES})\s*\.\s*|(?P<dot>\.)\s*)?"
    r"\b(?!in\b)(?P<name>[A-Za-z_]\w*)\s*\(|[][(){},]"
)


@dataclass
class Call:
    """`name` includes a namespace, as in math.abs. The slices are places in the source."""

    name: str
    name_at: slice
    is_method: bool
    arguments: list[slice] = field(default_factory=list)
    closes_at: int = 0

    def contains(self, other: "Call") -> bool:
        return other.name_at.start in range(self.name_at.stop, self.closes_at)


def code_of(source: str) -> str:
    """The source at the same length, with each string as a row of quotes and comments as spaces."""
    return _STRING_OR_COMMENT.sub(
        lambda found: (" " if found["comment"] else '"') * len(found[0]), source
    )


def strings_in(source: str) -> list[slice]:
    """Where the string literals are, each with its prefix."""
    places = []
    for found in _STRING_OR_COMMENT.finditer(source):
        is_bytes = found["quote"] and source[: found.start()].endswith(("b", "B"))
        if not found["comment"]:
            places.append(slice(found.start() - bool(is_bytes), found.end()))
    return places


def calls_in(code: str) -> list[Call]:
    """The calls of functions and macros in the code of a valid expression, from left to right."""
    calls = []
    # For each open bracket, its call if it has one, and where its current argument starts.
    brackets: list[tuple[Call | None, int]] = []
    for token in _TOKEN.finditer(code):
        if token["name"]:
            name = ".".join(filter(None, (token["namespace"], token["name"])))
            calls.append(Call(name, slice(*token.span("name")), bool(token["dot"])))
            brackets.append((calls[-1], token.end()))
        elif token[0] in "([{":
            brackets.append((None, token.end()))
        else:
            call, start = brackets.pop()
            if call and code[start : token.start()].strip():
                call.arguments.append(slice(start, token.start()))
            if token[0] == ",":
                brackets.append((call, token.end()))
            elif call:
                call.closes_at = token.start()
    return calls


def edited(source: str, edits: Iterable[tuple[slice, str]]) -> str:
    """The source with new text at places that don't overlap."""
    for place, text in sorted(edits, key=lambda edit: edit[0].start, reverse=True):
        source = source[: place.start] + text + source[place.stop :]
    return source
