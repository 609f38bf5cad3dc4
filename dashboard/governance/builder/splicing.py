"""Adds, replaces and removes one entry of a list in a YAML text, and leaves the rest as typed.

Loading and dumping the whole text would change its layout, and hang comments on the wrong entries.
So the parser's marks say which characters to change, and the result is read again to prove that
nothing else did.
"""

import io
import re
import sys
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError, ValidationFailed
from harnessweaver.support.yamlfiles import parse_yaml

Section = tuple[str, str]

_PLAIN = re.compile(r"[\w./-]+", re.ASCII)
_UNSAFE = (
    "The draft is laid out in a way that the builder can't change safely, as with anchors. "
    "Make this change under Draft."
)


def entries_in(profile: Json, section: Section) -> list[Json]:
    for key in section:
        profile = profile.get(key) if isinstance(profile, dict) else None
    return profile if isinstance(profile, list) else []


def spliced(text: str, section: Section, index: int | None, entry: JsonObject | None) -> str:
    """Without an index the entry is added, and without an entry the one at the index is removed."""
    text = text.lstrip("\ufeff").replace("\r\n", "\n")
    text += "\n" if text and not text.endswith("\n") else ""
    try:
        expected = deepcopy(parse_yaml(text, "draft").value) or {}
        entries = list(entries_in(expected, section))
        place = slice(len(entries), None) if index is None else slice(index, index + 1)
        entries[place] = [] if entry is None else [entry]
        expected[section[0]] = {**(expected.get(section[0]) or {}), section[1]: entries}
        changed = _Text(text).changed(section, index, entry)
        if _filled(parse_yaml(changed, "draft").value or {}) == _filled(expected):
            return changed
    except (SpecError, TypeError, AttributeError, ValueError):
        raise ValidationFailed(_UNSAFE) from None
    raise ValidationFailed(_UNSAFE)


def _filled(value: Json) -> Json:
    """Without the headings that have nothing under them."""
    if not isinstance(value, dict):
        return value
    inner = {key: _filled(part) for key, part in value.items()}
    return {key: part for key, part in inner.items() if part not in (None, {}, [])}


class _Text:
    def __init__(self, text: str) -> None:
        self._text = text
        self._root = YAML(typ="safe", pure=True).compose(text)

    def changed(self, section: Section, index: int | None, entry: JsonObject | None) -> str:
        # The key and the value of each of the section's headings that the text has.
        found: list[tuple[Any, Any]] = []
        node = self._root
        for name in section:
            pairs = node.value if isinstance(node, MappingNode) else ()
            if (pair := next((pair for pair in pairs if pair[0].value == name), None)) is None:
                break
            found.append(pair)
            node = pair[1]
        if index is None:
            added: Json = [entry]
            for name in reversed(section[len(found) :]):
                added = {name: added}
            return self._add(found, node, added)
        if entry is None:
            return self._remove(found, node, index)
        return self._replace(node, node.value[index], entry)

    def _add(self, found: list[tuple[Any, Any]], node: Any, added: Json) -> str:
        if node is None or (not found and isinstance(node, ScalarNode)):
            return self._text + _block(added, 0)
        is_empty = isinstance(node, ScalarNode) or not node.value
        owners = [self._root, *(value for _, value in found)][:-1]
        if is_empty and found and not owners[-1].flow_style:
            key = found[-1][0]
            start, end = self._span(node) if node.value != "" else (_end(key),) * 2
            line_end = self._line_end(end)
            heading = self._text[:start].rstrip(" ") + self._text[end:line_end]
            return heading + _block(added, key.start_mark.column + 2) + self._text[line_end:]
        if is_empty:
            return self._with(*self._span(node), _flow(added))
        if node.flow_style:
            end = _end(_children(node)[-1])
            return self._with(end, end, f", {_flow(added)[1:-1]}")
        end = self._line_end(self._span(node)[1])
        first = self._line_start(_children(node)[0], is_item=isinstance(node, SequenceNode))
        indent = len(self._text[first:]) - len(self._text[first:].lstrip(" "))
        return self._with(end, end, _block(added, indent))

    def _replace(self, items: Any, item: Any, entry: JsonObject) -> str:
        start, end = self._span(item)
        if items.flow_style:
            return self._with(start, end, _flow(entry))
        # The entry's keys are written anew, so the comments among them move above it.
        line, end = self._line_start(item, is_item=True), self._line_end(end)
        indent = self._text.index("-", line) - line
        comments = "".join(f"{' ' * indent}{each}\n" for each in self._comments(item, line, end))
        return self._with(line, end, comments + _block([entry], indent))

    def _remove(self, found: list[tuple[Any, Any]], items: Any, index: int) -> str:
        item = items.value[index]
        start, end = self._span(item)
        if items.flow_style:
            comma = re.compile(r"\s*,\s*|").match(self._text, end)
            return self._with(start, comma.end() if comma else end, "")
        start, end = self._line_start(item, is_item=True), self._line_end(end)
        # A heading goes with the last thing under it, unless a comment stands between them.
        for key, value in reversed(found):
            heading = self._line_start(key)
            if len(value.value) > 1 or "#" in self._text[heading:start]:
                break
            start = heading
        return self._with(start, end, "")

    def _with(self, start: int, end: int, new: str) -> str:
        return self._text[:start] + new + self._text[end:]

    def _span(self, node: Any) -> tuple[int, int]:
        return node.start_mark.index, len(self._text[: _end(node)].rstrip())

    def _line_start(self, node: Any, *, is_item: bool = False) -> int:
        """An item begins at its dash, which may be on the line before its first key."""
        start = node.start_mark.index
        return self._text.rfind("\n", 0, self._text.rindex("-", 0, start) if is_item else start) + 1

    def _line_end(self, index: int) -> int:
        return self._text.index("\n", index) + 1

    def _comments(self, node: Any, start: int, end: int) -> Iterator[str]:
        for first, last in [*map(self._span, _scalars(node)), (end, end)]:
            yield from re.findall(r"#.*", self._text[start:first])
            start = last


def _children(node: Any) -> list[Any]:
    if isinstance(node, MappingNode):
        # A value that is left empty has no place of its own.
        return [part for pair in node.value for part in pair if part.value != "" or part.style]
    return node.value if isinstance(node, SequenceNode) else []


def _scalars(node: Any) -> Iterator[Any]:
    if isinstance(node, ScalarNode):
        yield node
    for child in _children(node):
        yield from _scalars(child)


def _end(node: Any) -> int:
    """The parser's own end of a block takes in the comments and blank lines that follow it."""
    if isinstance(node, ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    return _end(_children(node)[-1])


def _block(value: Json, indent: int) -> str:
    lines = _dumped(value, is_flow=False).splitlines()
    margin = len(lines[0]) - len(lines[0].lstrip(" "))
    return "".join(f"{' ' * indent}{line[margin:]}\n" for line in lines)


def _flow(value: Json) -> str:
    return _dumped(value, is_flow=True).strip()


def _dumped(value: Json, *, is_flow: bool) -> str:
    yaml, written = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = is_flow, sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_quoted(value), written)
    return written.getvalue()


def _quoted(value: Json) -> Json:
    """In double quotes any text stays on one line, whatever the indentation around it."""
    if isinstance(value, dict):
        return {key: _quoted(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_quoted, value))
    is_prose = isinstance(value, str) and not _PLAIN.fullmatch(value)
    return DoubleQuotedScalarString(value) if is_prose else value
