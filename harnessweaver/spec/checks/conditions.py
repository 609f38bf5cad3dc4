"""What a valid CEL expression gets wrong about the tools, tasks and roles that it names."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import ExpressionError
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.spec.checks.surroundings import (
    KnownTool,
    Surroundings,
    closest,
    listing,
    suggestion,
)
from harnessweaver.support.cel_tree import Node, parse_tree
from harnessweaver.support.expressions import POLICY_VARIABLES, Expression
from harnessweaver.support.problems import nearest
from harnessweaver.support.schema_fields import SchemaField, type_of

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_TEXT_METHODS = ("startsWith", "endsWith", "matches", "lowerAscii", "upperAscii", "trim")
_OF_THE_CALL = set(POLICY_VARIABLES) - {"tool"}
_TYPES_IN_WORDS = {
    "number": "a number",
    "string": "text",
    "boolean": "true or false",
    "array": "a list",
    "object": "a group of fields",
}

_Tools = Sequence[KnownTool]


class Doubt(NamedTuple):
    message: str
    # False if the author may know better, as of a tool in an app that isn't being served.
    is_mistake: bool = True


def unknown_name(kind: str, name: str, known: set[str], *, is_all: bool) -> Iterator[Doubt]:
    """Where there may be more than those `known`, only a likely typo is a mistake."""
    if name not in known and (known or is_all):
        is_mistake = is_all or nearest(name, known, cutoff=0.8) is not None
        yield Doubt(f"No {kind} is called {name}.{suggestion(name, known)}", is_mistake)


def unknown_tool(name: str, around: Surroundings) -> Iterator[Doubt]:
    names = {tool.name for tool in around.tools}
    return unknown_name("tool", name, names, is_all=around.has_every_tool)


def unknown_role(name: str, around: Surroundings) -> Iterator[Doubt]:
    if around.roles is not None and name not in around.roles:
        add = "" if closest(name, around.roles) else " An administrator can add it under Roles."
        yield Doubt(f"No role is called {name}.{suggestion(name, around.roles)}{add}")


def tools_matching(source: str, tools: _Tools) -> list[KnownTool]:
    """The tools for some of whose calls a condition may hold."""
    tree = parse_tree(source)
    return [tool for tool in tools if tree is None or _truth(tree, tool) is not False]


def fields_at(path: Sequence[str], tool: KnownTool) -> tuple[SchemaField, tuple[str, ...]]:
    """The deepest field that the tool's schema has on a path from `args`, and the path's rest."""
    field, rest = SchemaField.of(tool.input_schema), tuple(path[1:])
    while rest and rest[0] in (fields := field.fields):
        field, rest = fields[rest[0]], rest[1:]
    return field, rest


class ExpressionCheck:
    """`failure` is what becomes of a call for which the expression can't be evaluated.

    It goes into "this would ... every call to look_up", and is None where nothing does.
    """

    def __init__(self, around: Surroundings, failure: str | None) -> None:
        self._around = around
        self._failure = failure

    def doubts(self, source: str, tools: _Tools, *, are_named: bool = True) -> list[Doubt]:
        """`tools` are those whose calls reach it. Unless they `are_named`, it should name some."""
        if (tree := parse_tree(source)) is None:
            return []
        self._names_tools = are_named or any(node.path == ("tool",) for node in tree.walk())
        # A macro's own variable may hide one of ours, as in `args.items.all(tool, ...)`.
        binders = (n for n in tree.walk() if n.kind == "call" and len(n.parts) > 2)
        self._hidden = {call.parts[1].value for call in binders if call.parts[1].kind == "name"}
        return list(dict.fromkeys(self._visit(tree, tools)))

    def _visit(self, node: Node, tools: _Tools) -> Iterator[Doubt]:
        """`tools` are those for which this part's value can matter."""
        if node.path:
            yield from self._read(node.path, tools)
        elif tested := _presence_tested(node):
            yield from self._read(tested, tools, may_lack=True)
        elif node.kind in ("&&", "||"):
            # CEL lets either side settle these, even if the other can't be evaluated.
            settles = node.kind == "||"
            settlers = [[p for p in node.parts if _truth(p, t) is settles] for t in tools]
            for part in node.parts:
                left = [
                    tool
                    for tool, parts in zip(tools, settlers, strict=True)
                    # Two tests of presence mustn't excuse each other, or neither would be checked.
                    if not parts
                    or (part in parts and not any(map(_reads_tool, set(parts) - {part})))
                ]
                yield from self._visit(part, left)
        elif node.kind == "?:":
            test, then, otherwise = node.parts
            yield from self._visit(test, tools)
            yield from self._visit(then, [t for t in tools if _truth(test, t) is not False])
            yield from self._visit(otherwise, [t for t in tools if _truth(test, t) is not True])
        else:
            for subject, literal, is_equality in _compared(node):
                yield from self._comparison(subject.path, literal, tools, is_equality=is_equality)
            yield from self._membership(node)
            for part in node.parts:
                yield from self._visit(part, tools)

    def _read(
        self, path: tuple[str, ...], tools: _Tools, *, may_lack: bool = False
    ) -> Iterator[Doubt]:
        if path[0] in self._hidden or len(path) == 1:
            return
        if path[0] == "tool" and path[1] not in ToolInfo.model_fields:
            yield Doubt(f"A tool has no {path[1]}.{suggestion(path[1], ToolInfo.model_fields)}")
        if path[0] != "args":
            return
        found = [(tool, *fields_at(path, tool)) for tool in tools]
        having = {tool.name for tool, _, rest in found if not rest}
        # A tool whose schema names no arguments may take this one, but is unlikely to by chance.
        trusts_open = self._names_tools or not having
        lacking = [(t, f, rest) for t, f, rest in found if rest and not (f.is_open and trusts_open)]
        if not lacking:
            return
        argument, names = ".".join(path[1:]), listing(tool.name for tool, _, _ in lacking)
        if len(lacking) == len(found):
            hint = suggestion(lacking[0][2][0], (n for _, f, _ in lacking for n in f.fields))
            if self._names_tools:
                has = "has" if len({tool.name for tool, _, _ in lacking}) == 1 else "have"
                yield Doubt(f"{names} {has} no argument called {argument}.{hint}")
            else:
                yield Doubt(f"No tool has an argument called {argument}.{hint}")
        elif self._failure and not may_lack:
            harm = f"would {self._failure} every call to {names}, where there is no {argument}"
            if self._names_tools:
                yield Doubt(f"This {harm}. Name only the tools that have it.")
            else:
                first, *others = sorted(having)
                test = f"in {[first, *others]}" if others else f"== {first!r}"
                yield Doubt(
                    f"This rule names no tool, so it {harm}. Begin it with tool.name {test} &&"
                    " to keep it from other tools."
                )

    def _comparison(
        self, path: tuple[str, ...], literal: Json, tools: _Tools, *, is_equality: bool
    ) -> Iterator[Doubt]:
        if not path or path[0] in self._hidden or type_of(literal) is None:
            return
        is_name = is_equality and isinstance(literal, str)
        if is_name and path == ("tool", "name"):
            yield from unknown_tool(literal, self._around)
        elif is_name and path == ("task", "name"):
            around = self._around
            yield from unknown_name("task", literal, around.tasks, is_all=around.has_every_app)
        elif path == ("tool",):
            yield Doubt("tool is more than a name, so this never holds. Write tool.name.")
        elif path[0] in ("args", "tool"):
            found = [fields_at(path, t) for t in (tools if path[0] == "args" else [_describer()])]
            if fields := [field for field, rest in found if not rest]:
                yield from _mismatch(".".join(path), fields, literal, is_equality=is_equality)

    def _membership(self, node: Node) -> Iterator[Doubt]:
        if node.kind == "in" and node.parts[1].path == ("principal", "roles"):
            role = node.parts[0]
            if role.kind == "literal" and isinstance(role.value, str):
                yield from unknown_role(role.value, self._around)


def _mismatch(
    name: str, fields: Sequence[SchemaField], literal: Json, *, is_equality: bool
) -> Iterator[Doubt]:
    given, name = str(type_of(literal)), name.removeprefix("args.")
    if wrong := next((f.types for f in fields if f.types and given not in f.types), None):
        expected = " or ".join(_TYPES_IN_WORDS.get(kind, kind) for kind in sorted(wrong))
        fix = {
            ("number", "string"): " Write the number without quotes.",
            ("string", "number"): " Put the number in quotes."
            if is_equality
            else f" To read it as a number, write double(args.{name}).",
            ("boolean", "string"): " Write true or false without quotes.",
        }.get((min(wrong), given), "")
        yield Doubt(
            f"{name} is {expected}, and this compares it with {_TYPES_IN_WORDS[given]}.{fix}"
        )
    elif is_equality and all(field.choices and literal not in field.choices for field in fields):
        choices = [str(choice) for field in fields for choice in field.choices]
        yield Doubt(f"{name} is never {literal}.{suggestion(str(literal), choices)}")


@lru_cache(1)
def _describer() -> KnownTool:
    """Its schema describes the variable `tool` as a real tool's describes `args`."""
    return KnownTool(app="", info=ToolInfo(name=""), input_schema=ToolInfo.model_json_schema())


def _compared(node: Node) -> Iterator[tuple[Node, Json, bool]]:
    """What this node compares with a literal, the literal, and whether it asks for equality."""
    if node.kind in _COMPARISONS:
        for subject, other in (node.parts, node.parts[::-1]):
            if other.kind == "literal":
                yield subject, other.value, node.kind in ("==", "!=")
    elif node.kind == "in" and node.parts[1].kind == "list":
        listed = (item for item in node.parts[1].parts if item.kind == "literal")
        yield from ((node.parts[0], item.value, True) for item in listed)
    elif node.kind == "call" and node.value in _TEXT_METHODS and node.parts:
        yield node.parts[0], "", False


def _presence_tested(node: Node) -> tuple[str, ...]:
    """The argument whose presence `has(args.x)` or `'x' in args` tests."""
    path: tuple[str, ...] = ()
    if node.kind == "call" and node.value == "has" and node.parts:
        path = node.parts[0].path
    elif node.kind == "in" and node.parts[1].path == ("args",):
        key = node.parts[0]
        path = ("args", key.value) if key.kind == "literal" and isinstance(key.value, str) else ()
    return path if path[:1] == ("args",) else ()


def _reads_tool(node: Node) -> bool:
    return any(each.path == ("tool",) for each in node.walk())


def _truth(node: Node, tool: KnownTool) -> bool | None:
    """What a condition gives for every call of one tool. None if that depends on the call."""
    if node.kind in ("&&", "||"):
        settles, answers = node.kind == "||", {_truth(part, tool) for part in node.parts}
        return settles if settles in answers else None if None in answers else not settles
    if node.kind == "!":
        answer = _truth(node.parts[0], tool)
        return None if answer is None else not answer
    if tested := _presence_tested(node):
        field, rest = fields_at(tested, tool)
        return False if rest and (not field.is_open or field.schema is tool.input_schema) else None
    variables = {each.value for each in node.walk() if each.kind == "name"}
    if not variables.isdisjoint(_OF_THE_CALL):
        return None
    return _evaluated(node.source, tool.info)


@lru_cache(4096)
def _evaluated(source: str, tool: ToolInfo) -> bool | None:
    try:
        return Expression(source, ["tool"]).evaluate({"tool": tool.model_dump(mode="json")})
    except ExpressionError:
        # It reads a variable of a macro around it.
        return None
