"""CEL conditions, checked when they are compiled."""

import importlib.machinery
import importlib.util
import re
import sys
import threading
from collections.abc import Collection, Mapping
from typing import Any

from harnessweaver.contract.errors import ExpressionError
from harnessweaver.support.jsonsafe import to_json, too_deep
from harnessweaver.support.problems import suggest

POLICY_VARIABLES = ("principal", "tenant", "task", "tool", "args", "labels")
VALIDATION_VARIABLES = ("output", "input", "task")
ROUTING_VARIABLES = ("text", "state", "options", "router")

MAX_SOURCE_CHARS = 10_000
# The evaluator recurses once for each operator, on the native stack.
_MAX_OPERATORS = 500

_EXTENSION = "cel.cel"
_loading = threading.Lock()

_TYPE_NAMES = {
    *("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"),
    "optional",
}
_NATIVE_FUNCTIONS = {
    *("size", "contains", "startsWith", "endsWith", "matches", "int", "uint", "double", "string"),
    *("bytes", "type", "dyn", "timestamp", "duration", "getFullYear", "getMonth", "getDate"),
    *("getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getHours", "getMinutes", "getSeconds"),
    *("getMilliseconds", "of", "ofNonZeroValue", "none", "hasValue", "value", "or", "orValue"),
}
_STRING = re.compile(
    r"""[rR](?:"[^"]*"|'[^']*')|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//[^\n]*""", re.DOTALL
)
_BOUND_NAME = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)\s*,")
_OPERATOR = re.compile(r"[-+*/%?\[(]|\.\s*[A-Za-z_]|[<>=!]=?|\bin\b")
_MIXED_NUMBERS = re.compile(
    r"(?<![\w.])(?:\d+\s*[-+*/]\s*\d+\.\d+|\d+\.\d+\s*[-+*/]\s*\d+)(?![\w.])", re.ASCII
)


class _CompileError(ExpressionError, ValueError):
    """Also a ValueError, so that a Pydantic validator reports it at its own field."""


class Expression:
    """A condition over `variables`. A mistake that compiling can find is an ExpressionError."""

    def __init__(self, source: str, variables: Collection[str]) -> None:
        self.source = source
        code = _STRING.sub('""', source[: MAX_SOURCE_CHARS + 1])
        self._program = _compile(source, code)
        self._functions = _extension_functions(self._program.functions())
        namespaces = {name.partition(".")[0] for name in self._functions if "." in name}
        known = {*variables, *_TYPE_NAMES, *namespaces, *_BOUND_NAME.findall(code)}
        used = self._program.variables()
        for name in used:
            if name not in known:
                raise _CompileError(f"Unknown variable {name!r}.{suggest(name, variables)}")
        self.variables: tuple[str, ...] = tuple(name for name in used if name in variables)
        # Triple quotes are beyond the pattern that takes strings out of the code.
        plain = "" if re.search("'{3}|\"{3}", source) else code
        self._fields = {name: _fields_read(name, plain) for name in self.variables}

    def reads_only_fields_of(self, variable: str) -> bool:
        return self._fields.get(variable) is not None

    def evaluate(self, values: Mapping[str, Any]) -> bool | None:
        """True or False; None where it can't be evaluated, or gives anything else."""
        used = {
            name: _only(fields, values[name])
            for name, fields in self._fields.items()
            if name in values
        }
        # Converting a very deep value overflows the native stack, which no handler can catch.
        if too_deep(*used.values()):
            return None
        try:
            result = self._execute(used)
        except (UnicodeError, ValueError):
            # One value that CEL can't hold, such as a lone surrogate, mustn't hide the others.
            try:
                result = self._execute(to_json(used))
            except Exception:
                return None
        except Exception:
            return None
        return result if isinstance(result, bool) else None

    def _execute(self, values: dict[str, Any]) -> object:
        if self._functions:
            return self._program.execute(_cel().Context(values, self._functions))
        return self._program.execute(values)

    def __repr__(self) -> str:
        return f"Expression({self.source!r})"


def _fields_read(variable: str, code: str) -> frozenset[str] | None:
    """The fields that the code selects, or None if it uses the variable in any other way."""
    fields = re.findall(rf"(?<!\w){variable}(?!\w)(?:\.(\w+)(?![\w\s]*\())?", code)
    return frozenset(fields) if fields and all(fields) else None


def _only(fields: frozenset[str] | None, value: Any) -> Any:
    """Most of an evaluation goes into converting values, so unread ones are left out."""
    if fields is None or not isinstance(value, dict):
        return value
    return {name: value[name] for name in fields if name in value}


def _compile(source: str, code: str) -> Any:
    if len(source) > MAX_SOURCE_CHARS or len(_OPERATOR.findall(code)) > _MAX_OPERATORS:
        raise _CompileError("This expression is too long. Split it into several rules.")
    try:
        program = _cel().compile(source)
    except ValueError as error:
        found = re.search(
            r"<input>:\d+:(\d+): (?:Syntax error: )?(.*?)(?: expecting|$)", str(error), re.M
        )
        cause = f" at column {found[1]}: {found[2].replace('<EOF>', 'the end')}" if found else ""
        hint = " Write &&, || and ! for and, or and not." * bool(
            re.search(r"\b(and|or|not)\b", code)
        )
        raise _CompileError(f"This is not a valid CEL expression{cause}.{hint}") from None
    if mixed := _MIXED_NUMBERS.search(code):
        raise _CompileError(
            f"CEL doesn't mix whole numbers and decimals, as {mixed[0]} does. "
            "Give both a decimal point, or use double(x)."
        )
    return program


def _extension_functions(used: list[str]) -> dict[str, Any]:
    """The functions that the evaluator lacks, from CEL's extended library."""
    wanted = [name for name in used if name[0].isalpha() and name not in _NATIVE_FUNCTIONS]
    if not wanted:
        return {}
    from cel.stdlib import STDLIB_FUNCTIONS

    offered = {name.rpartition(".")[2] for name in STDLIB_FUNCTIONS}
    for name in wanted:
        if name not in offered:
            choices = offered | _NATIVE_FUNCTIONS
            raise _CompileError(f"Unknown function {name!r}.{suggest(name, choices)}")
    return {n: f for n, f in STDLIB_FUNCTIONS.items() if n.rpartition(".")[2] in wanted}


def _cel() -> Any:
    """The compiled evaluator alone: `import cel` also loads an interactive shell, slowly."""
    # The extension panics if it starts twice, so it goes where a later `import cel` finds it.
    with _loading:
        if _EXTENSION not in sys.modules:
            package = importlib.util.find_spec("cel")
            folders = package.submodule_search_locations if package else None
            spec = importlib.machinery.PathFinder.find_spec(_EXTENSION, folders)
            if spec is None or spec.loader is None:
                return importlib.import_module("cel")
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[_EXTENSION] = module
        return sys.modules[_EXTENSION]
