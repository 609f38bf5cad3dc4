"""A CEL expression compiled so that it means what the language's definition says.

The evaluator differs from the definition in some functions and in two macros. Their calls are
rewritten to ours, and a call that could only fail is refused. Importing this loads the evaluator.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import cel

from harnessweaver.contract.errors import ExpressionError
from harnessweaver.support.cel_functions import (
    ADDED,
    CHECKED,
    CONSTANTS,
    NATIVE,
    REPLACED,
    Function,
    discreet,
)
from harnessweaver.support.cel_source import Call, calls_in, code_of, edited
from harnessweaver.support.problems import suggest
from harnessweaver.support.signatures import signature_error

_TYPE_NAMES = {
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
}
_MACROS = ("all", "exists", "exists_one", "existsOne", "filter", "map")
# The answer for one element that settles each of these macros, whatever the others give.
_SETTLED_BY = {"all": False, "exists": True}
_MIXED_NUMBERS = re.compile(
    r"(?<![\w.])(?:\d+\s*[-+*/]\s*\d+\.\d+|\d+\.\d+\s*[-+*/]\s*\d+)(?![\w.])", re.ASCII
)
_MESSAGE = re.compile(r"\b(?!in\b)\w+\s*\{")


class CompileError(ExpressionError, ValueError):
    """Also a ValueError, so that a Pydantic validator reports it at its own field."""


class Program:
    """`variables` are those of the given ones that the source uses."""

    def __init__(self, source: str, variables: Collection[str]) -> None:
        self._source, self._code = source, code_of(source)
        used = self._parse().variables()
        self._calls = calls_in(self._code)
        self._check_names(used, variables)
        for call in self._calls:
            self._check_form(call)
            self._check_constant(call)
        self._check_operators()
        self.variables = tuple(name for name in used if name in variables)
        self._functions: dict[str, Function] = {}
        self._program = cel.compile(edited(source, self._corrections(self._calls)))
        self._thorough = self._compile_thorough()

    def execute(self, values: dict[str, Any]) -> object:
        context = cel.Context(values, self._functions) if self._functions else values
        try:
            return self._program.execute(context)
        except Exception:
            if self._thorough is None:
                raise
            return self._thorough.execute(context)

    def _parse(self) -> cel.Program:
        try:
            return cel.compile(self._source)
        except ValueError as error:
            found = re.search(
                r"<input>:\d+:(\d+): (?:Syntax error: )?(.*?)(?: expecting|$)", str(error), re.M
            )
        cause = f" at column {found[1]}: {found[2].replace('<EOF>', 'the end')}" if found else ""
        uses_words = re.search(r"\b(and|or|not)\b", self._code)
        hint = " Write &&, || and ! for and, or and not." if uses_words else ""
        raise CompileError(f"This is not a valid CEL expression{cause}.{hint}")

    def _check_names(self, used: list[str], variables: Collection[str]) -> None:
        functions = {*NATIVE, *REPLACED, *ADDED}
        for call in self._calls:
            if call.name not in functions:
                qualified = [name for name in functions if name.endswith(f".{call.name}")]
                hint = f" Write {qualified[0]}." if qualified else suggest(call.name, functions)
                raise CompileError(f"Unknown function {call.name!r}.{hint}")
        namespaces = {call.name.partition(".")[0] for call in self._calls if "." in call.name}
        known = {*variables, *_TYPE_NAMES, *namespaces, *self._bound_by(self._calls)}
        for name in used:
            if name not in known:
                raise CompileError(f"Unknown variable {name!r}.{suggest(name, variables)}")

    def _check_form(self, call: Call) -> None:
        if forms := NATIVE.get(call.name):
            receiver = "x." if call.is_method else ""
            if f"{receiver}{call.name}({', '.join('x' for _ in call.arguments)})" not in forms:
                raise CompileError(f"{call.name} is written as {' or '.join(forms)}.")
            return
        function = REPLACED.get(call.name) or ADDED[call.name]
        if cause := signature_error(function, *range(call.is_method + len(call.arguments))):
            raise CompileError(f"{call.name} can't be called like this: {cause}.")

    def _check_constant(self, call: Call) -> None:
        if (constant := CONSTANTS.get(call.name)) is None:
            return
        for place, argument in enumerate(call.arguments, start=call.is_method):
            if place == constant.place and set(self._code[argument].strip()) == {'"'}:
                try:
                    constant.check(cel.evaluate(self._source[argument]))
                except Exception:
                    written = self._source[argument].strip()
                    raise CompileError(f"{written} is not {constant.expected}.") from None

    def _check_operators(self) -> None:
        if mixed := _MIXED_NUMBERS.search(self._code):
            raise CompileError(
                f"CEL doesn't mix whole numbers and decimals, as {mixed[0]} does. "
                "Give both a decimal point, or use double(x)."
            )
        if _MESSAGE.search(self._code):
            raise CompileError("There are no message types here. Write a map, as in {'a': 1}.")
        for call in self._calls:
            after = self._code[call.closes_at + 1 :]
            if call.name == "duration" and re.match(r"\s*\+\s*timestamp\s*\(", after):
                raise CompileError("Put the timestamp first: timestamp(x) + duration(y).")

    def _bound_by(self, calls: list[Call]) -> set[str]:
        macros = (call for call in calls if call.name in _MACROS and call.arguments)
        return {self._code[call.arguments[0]].strip() for call in macros}

    def _corrections(self, calls: list[Call]) -> Iterator[tuple[slice, str]]:
        """Yields the edits that send these calls to our functions, and registers those."""
        for call in calls:
            if call.name in REPLACED:
                yield call.name_at, self._register(f"{call.name}_", REPLACED[call.name])
            elif call.name in CHECKED:
                check = self._register(f"{call.name}_", CHECKED[call.name])
                yield call.name_at, f"{call.name}({check}"
                yield slice(call.closes_at, call.closes_at), ")"
            elif call.name in ADDED:
                self._register(call.name, ADDED[call.name])

    def _register(self, name: str, function: Function) -> str:
        self._functions[name] = discreet(function)
        return name

    def _compile_thorough(self) -> cel.Program | None:
        """A slower form, in which `all` and `exists` go on past an element that fails.

        The evaluator stops there, although CEL lets a later element settle the answer.
        """
        macros = [call for call in self._calls if call.name in _SETTLED_BY]
        if not macros:
            return None
        outside = [call for call in self._calls if not any(m.contains(call) for m in macros)]
        edits = list(self._corrections(outside))
        for call in (call for call in outside if call.name in _SETTLED_BY):
            [element] = self._bound_by([call])
            around = self._bound_by([other for other in outside if other.contains(call)])
            test = Program(self._source[call.arguments[1]], {*self.variables, *around, element})
            function = _quantifier(test.execute, element, _SETTLED_BY[call.name])
            name = self._register(f"{call.name}_{call.closes_at}", function)
            passed = ", ".join(f"'{name}': {name}" for name in test.variables if name != element)
            edits.append((slice(call.name_at.start, call.closes_at), f"{name}({{{passed}}}"))
        return cel.compile(edited(self._source, edits))


def _quantifier(test: Callable[[dict[str, Any]], object], element: str, settles: bool) -> Function:
    def quantify(elements: Any, values: Mapping[str, Any]) -> bool:
        failed = not isinstance(elements, list | dict)
        for value in () if failed else elements:
            try:
                answer = test({**values, element: value})
            except Exception:
                answer = None
            if answer is settles:
                return settles
            failed = failed or not isinstance(answer, bool)
        if failed:
            raise ValueError("an element can't be evaluated")
        return not settles

    return quantify
