"""The syntax tree of a CEL expression, for checking it and for reading it back to people.

The evaluator lists an expression's variables and functions, but shows no tree. This one follows the
language's grammar, and leaves it to the evaluator to say what a literal means. Nothing is ever
decided about a call from it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harnessweaver.support.cel_source import code_of, strings_in

# From the loosest to the tightest.
_OPERATORS = (
    ("||",),
    ("&&",),
    ("==", "!=", "<", "<=", ">", ">=", "in"),
    ("+", "-"),
    ("*", "/", "%"),
)
_TOKEN = re.compile(
    r"(?P<literal>0[xX][0-9a-fA-F]+[uU]?|(\d+\.\d+|\.\d+|\d+)([eE][-+]?\d+)?[uU]?"
    r"|(true|false|null)\b)|(?P<name>[A-Za-z_]\w*)|&&|\|\||[<>=!]=|\S",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Node:
    """`kind` is an operator, `?:`, `list`, `map`, or one of these.

    - `literal`: `value` is the value.
    - `name`: `value` is the variable's name.
    - `field`: `value` is the field's name, whether it was written `a.b` or `a['b']`.
    - `index`: any other `a[b]`.
    - `call`: `value` is the function's name. A method's receiver is its first part.
    """

    kind: str
    source: str
    parts: tuple["Node", ...] = ()
    value: Any = None

    @property
    def path(self) -> tuple[str, ...]:
        """("args", "usd") for `args.usd`. Empty unless this is a variable or a field of one."""
        if self.kind == "name":
            return (self.value,)
        owner = self.parts[0].path if self.kind == "field" else ()
        return (*owner, self.value) if owner else ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def conjuncts(self) -> list["Node"]:
        """The conditions that `&&` joins, however they are bracketed."""
        if self.kind != "&&":
            return [self]
        return [each for part in self.parts for each in part.conjuncts()]


def parse_tree(source: str) -> Node | None:
    """None if it isn't CEL, uses the syntax of optional values, or is nested too deeply."""
    try:
        return _Parser(source).whole()
    except (ValueError, RuntimeError, TypeError):
        return None


@dataclass(frozen=True, slots=True)
class _Token:
    kind: str
    start: int
    end: int


def _tokens(source: str) -> Iterator[_Token]:
    code, done = code_of(source), 0
    for string in [*strings_in(source), slice(len(source), None)]:
        for found in _TOKEN.finditer(code, done, string.start):
            is_word = found["name"] and found[0] != "in"
            kind = "literal" if found["literal"] else "name" if is_word else found[0]
            yield _Token(kind, *found.span())
        done = string.stop
        yield _Token("end" if done is None else "literal", string.start, done or string.start)


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._tokens = list(_tokens(source))
        self._next = 0

    def whole(self) -> Node:
        tree = self._expression()
        self._expect("end")
        return tree

    def _take(self, *kinds: str) -> str | None:
        """The next token's text, if it is of one of these kinds."""
        token = self._tokens[self._next]
        if token.kind not in kinds:
            return None
        self._next += 1
        return self._source[token.start : token.end]

    def _expect(self, kind: str) -> str:
        if (text := self._take(kind)) is None:
            raise ValueError(f"expected {kind}")
        return text

    def _node(self, first: int, kind: str, *parts: Node, value: Any = None) -> Node:
        written = self._source[self._tokens[first].start : self._tokens[self._next - 1].end]
        return Node(kind, written, parts, value)

    def _expression(self) -> Node:
        first, test = self._next, self._operation(0)
        if not self._take("?"):
            return test
        then = self._operation(0)
        self._expect(":")
        return self._node(first, "?:", test, then, self._expression())

    def _operation(self, level: int) -> Node:
        if level == len(_OPERATORS):
            return self._unary()
        first, left = self._next, self._operation(level + 1)
        while operator := self._take(*_OPERATORS[level]):
            right = self._operation(level + 1)
            # A long chain of `&&` or `||` stays one level deep.
            is_chain = operator in ("&&", "||") and left.kind == operator
            left = self._node(first, operator, *(left.parts if is_chain else [left]), right)
        return left

    def _unary(self) -> Node:
        first = self._next
        if not (operator := self._take("!", "-")):
            return self._member()
        operand = self._unary()
        if operator == "-" and operand.kind == "literal":
            return self._node(first, "literal", value=-operand.value)
        return self._node(first, operator, operand)

    def _member(self) -> Node:
        first, node = self._next, self._primary()
        while opening := self._take(".", "["):
            if opening == "[":
                key = self._expression()
                self._expect("]")
                if key.kind == "literal" and isinstance(key.value, str):
                    node = self._node(first, "field", node, value=key.value)
                else:
                    node = self._node(first, "index", node, key)
                continue
            name = self._expect("name")
            if self._take("("):
                node = self._node(first, "call", node, *self._items(")"), value=name)
            else:
                node = self._node(first, "field", node, value=name)
        return node

    def _primary(self) -> Node:
        import cel

        first = self._next
        if literal := self._take("literal"):
            return self._node(first, "literal", value=cel.evaluate(literal))
        if self._take("("):
            inner = self._expression()
            self._expect(")")
            return self._node(first, inner.kind, *inner.parts, value=inner.value)
        if self._take("["):
            return self._node(first, "list", *self._items("]"))
        if self._take("{"):
            return self._node(first, "map", *self._items("}"))
        name = self._expect("name")
        if self._take("("):
            return self._node(first, "call", *self._items(")"), value=name)
        return self._node(first, "name", value=name)

    def _items(self, closing: str) -> list[Node]:
        """A map's items are its keys and values in turn."""
        items = []
        while not self._take(closing):
            items.append(self._expression())
            self._take(",", ":")
        return items
