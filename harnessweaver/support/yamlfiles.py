"""YAML 1.2 as plain values, with the line of each and limits on what a file can cost.

ruamel.yaml parses, and the values are built here. Its own loader turns `2026-01-05` into a date and
the version `1.10` into 1.1, lets a value contain itself, and puts no limit on what aliases copy.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.jsonsafe import MAX_DEPTH, clean_text
from harnessweaver.support.problems import KeyPath, Problem, format_path, problems_of, refusal
from harnessweaver.support.textfiles import MAX_FILE_BYTES, check_size, display_path, read_text

# How much aliases may add to a document: one for each value and each 20 characters that they copy.
MAX_ALIASED = 50_000

_Model = TypeVar("_Model", bound=BaseModel)
_CORE_TAG = "tag:yaml.org,2002:"
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3}){0,30}")
_BASED_INTEGER = re.compile(r"0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000]")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


@dataclass(frozen=True)
class Document:
    """`lines` places each key and list item; `spellings` has numbers and nulls as typed."""

    name: str
    value: Json
    lines: Mapping[KeyPath, int] = field(default_factory=dict)
    spellings: Mapping[KeyPath, str] = field(default_factory=dict)

    def line(self, path: KeyPath) -> int | None:
        """The line of a value, or of its nearest parent where it is missing."""
        parents = (path[:length] for length in range(len(path), -1, -1))
        return next((self.lines[parent] for parent in parents if parent in self.lines), None)

    def with_value(self, value: Json) -> "Document":
        return replace(self, value=value)

    def under(self, key: str) -> "Document":
        """For a file that may be just the list that belongs under `key`."""
        if isinstance(self.value, dict):
            return self
        lines = {(key, *path): line for path, line in self.lines.items()}
        spellings = {(key, *path): text for path, text in self.spellings.items()}
        return Document(self.name, {key: self.value or []}, lines, spellings)

    def problem(self, path: KeyPath, message: str) -> Problem:
        return Problem(message, self.name, self.line(path), format_path(path))

    def validate(self, model: type[_Model], *, context: Mapping[str, Any] | None = None) -> _Model:
        """The document as a model, or a SpecError with the line of each mistake."""
        try:
            return model.model_validate(self.value, context=context)
        except ValidationError as error:
            found = problems_of(error, model, self.value)
            raise refusal([self.problem(path, message) for path, message in found]) from None


def read_yaml(path: str | os.PathLike[str], *, limit: int = MAX_FILE_BYTES) -> Document:
    return parse_yaml(read_text(path, limit=limit), display_path(path), limit=limit)


def parse_yaml(
    text: str,
    name: str,
    *,
    limit: int = MAX_FILE_BYTES,
    aliased: int = MAX_ALIASED,
    fast: bool = False,
) -> Document:
    """Read one document. Keys are always strings, and an empty file's value is None.

    `fast` is for megabytes of text. It parses with libyaml, which is about nine times as quick.
    """
    check_size(len(text), name, limit)
    text = text.lstrip("\ufeff")
    root = (_parse_with_libyaml if fast else _parse)(text, name, aliased)
    lines: dict[KeyPath, int] = {}
    spellings: dict[KeyPath, str] = {}
    return Document(name, _flatten(root, (), lines, spellings), lines, spellings)


class _Node(NamedTuple):
    content: Any
    line: int
    text: str | None = None
    weight: int = 1
    height: int = 0
    is_quoted: bool = False


def _parse(text: str, name: str, aliased: int) -> _Node:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return _Composer(YAML(typ="safe", pure=True).parse(text), name, aliased).document()
    # The parser asserts, rather than reports, that it knows a %YAML directive's version.
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise refusal([_syntax_problem(error, text, name)]) from None


def _parse_with_libyaml(text: str, name: str, aliased: int) -> _Node:
    import yaml

    try:
        return _Composer(yaml.parse(text, Loader=yaml.CSafeLoader), name, aliased).document()
    except yaml.YAMLError:
        # libyaml knows only YAML 1.1, so whether the text is wrong is for the 1.2 parser to say.
        return _parse(text, name, aliased)


class _Composer:
    """Builds nodes from the parser's events, so that a limit stops the reading where it is hit."""

    def __init__(self, events: Iterator[Any], name: str, max_aliased: int) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, _Node] = {}
        self._aliased = 0
        self._max_aliased = max_aliased

    def document(self) -> _Node:
        roots = []
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                root = self._node(next(self._events), 0)
                if root.content is not None:
                    roots.append(root)
        if len(roots) > 1:
            raise self._error(roots[1].line, "a second document starts here. Keep one to a file")
        return roots[0] if roots else _Node(None, 1)

    def _error(self, line: int, message: str) -> SpecError:
        return refusal([Problem(message, self._name, line)])

    def _node(self, event: Any, depth: int) -> _Node:
        kind, line = type(event).__name__, event.start_mark.line + 1
        if kind == "AliasEvent":
            return self._alias(event.anchor, line, depth)
        tag = str(event.tag or "").removeprefix(_CORE_TAG)
        if tag not in ("", "!", "str", "int", "float", "bool", "null", "map", "seq"):
            raise self._error(line, f"the tag {tag} is not supported. Put the value in quotes")
        if kind == "ScalarEvent":
            text = clean_text(event.value)
            is_text = tag in ("str", "!") or (bool(event.style) and not tag)
            node = _Node(text if is_text else _scalar(text), line, text, 1 + len(text) // 20)
            node = node._replace(is_quoted=is_text)
        else:
            self._check_depth(depth + 1, line)
            children = list(self._children(depth + 1))
            content = self._mapping(children) if kind == "MappingStartEvent" else children
            weight = 1 + sum(child.weight for child in children)
            height = 1 + max((child.height for child in children), default=0)
            node = _Node(content, line, None, weight, height)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[_Node]:
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            yield self._node(event, depth)

    def _check_depth(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(line, f"values are nested more than {MAX_DEPTH} levels deep")

    def _alias(self, anchor: str, line: int, depth: int) -> _Node:
        if anchor not in self._anchors:
            raise self._error(
                line, f"the alias *{anchor} names no finished anchor. If it is text, quote it"
            )
        node = self._anchors[anchor]
        self._aliased += node.weight
        if self._aliased > self._max_aliased:
            raise self._error(line, "aliases expand to too many values. Use fewer of them")
        self._check_depth(depth + node.height, line)
        return node._replace(line=line)

    def _mapping(self, children: list[_Node]) -> dict[str, _Node]:
        own: dict[str, _Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.text is None:
                raise self._error(key.line, "a key must be text. Quote values that start with {")
            if key.text in own:
                first = own[key.text].line
                raise self._error(
                    key.line, f"the key {key.text!r} is repeated: it is also on line {first}"
                )
            own[key.text] = value._replace(line=key.line)
        if not any(key.text == "<<" and not key.is_quoted for key in children[::2]):
            return own
        merge = own.pop("<<")
        for source in merge.content if isinstance(merge.content, list) else [merge]:
            if not isinstance(source.content, dict):
                raise self._error(merge.line, "<< takes a mapping or a list of mappings")
            own |= {key: value for key, value in source.content.items() if key not in own}
        return own


def _scalar(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _BASED_INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def _flatten(
    node: _Node, path: KeyPath, lines: dict[KeyPath, int], spellings: dict[KeyPath, str]
) -> Json:
    lines[path] = node.line
    content = node.content
    if isinstance(content, dict):
        return {k: _flatten(item, (*path, k), lines, spellings) for k, item in content.items()}
    if isinstance(content, list):
        return [_flatten(item, (*path, i), lines, spellings) for i, item in enumerate(content)]
    if node.text is not None and (content is None or type(content) in (int, float)):
        spellings[path] = node.text
    return content


def _syntax_problem(error: Exception, text: str, name: str) -> Problem:
    mark = getattr(error, "problem_mark", None) or getattr(error, "context_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    lines = text.split("\n")
    line = min(line, len(text.rstrip("\n").split("\n")))
    cause = getattr(error, "problem", None) or getattr(error, "reason", None) or "it can't be read"
    if re.match(r" *\t", lines[line - 1]) or "'\\t'" in cause:
        return Problem("a tab is used here, and YAML takes only spaces. Replace it", name, line)
    if lines[line - 1].startswith("```"):
        return Problem("this is a Markdown code fence, not YAML. Remove the fences", name, line)
    for near in (line, line - 1):
        if near and _ODD_SPACE.search(lines[near - 1]):
            return Problem("a no-break or invisible space is used here. Retype it", name, near)
    opened = getattr(error, "context_mark", None)
    if opened and opened.line + 1 < line and (context := getattr(error, "context", None)):
        cause += f", {context} that starts on line {opened.line + 1}"
    return Problem(f"this is not valid YAML: {cause}", name, line)
