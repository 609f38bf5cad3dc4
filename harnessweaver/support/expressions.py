"""CEL conditions, checked when they are compiled."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from harnessweaver.support.cel_source import code_of
from harnessweaver.support.jsonsafe import to_json, too_deep

POLICY_VARIABLES = ("principal", "tenant", "task", "tool", "args", "labels", "end_user")
VALIDATION_VARIABLES = ("output", "input", "task")
ROUTING_VARIABLES = ("text", "state", "options", "router")

MAX_SOURCE_CHARS = 10_000
# The evaluator recurses once for each operator, on the native stack.
_MAX_OPERATORS = 500
_OPERATOR = re.compile(r"[-+*/%?\[(]|\.\s*[A-Za-z_]|[<>=!]=?|\bin\b")


class Expression:
    """A condition over `variables`. A mistake that compiling can find is an ExpressionError."""

    def __init__(self, source: str, variables: Collection[str]) -> None:
        # The evaluator takes a quarter of a second to import, which a spec without rules is spared.
        from harnessweaver.support.cel_program import CompileError, Program

        code = code_of(source[:MAX_SOURCE_CHARS])
        if len(source) > MAX_SOURCE_CHARS or len(_OPERATOR.findall(code)) > _MAX_OPERATORS:
            raise CompileError("This expression is too long. Split it into several rules.")
        self.source = source
        self._program = Program(source, variables)
        self.variables = self._program.variables
        self._fields = {name: _fields_read(name, code) for name in self.variables}

    def reads_only_fields_of(self, variable: str) -> bool:
        return self._fields.get(variable) is not None

    def evaluate(self, values: Mapping[str, Any]) -> bool | None:
        """True or False; None where it can't be evaluated, or gives anything else."""
        result = self.value(values)
        return result if isinstance(result, bool) else None

    def value(self, values: Mapping[str, Any]) -> object:
        """Whatever it gives; None where it can't be evaluated."""
        used = {
            name: _only(fields, values[name])
            for name, fields in self._fields.items()
            if name in values
        }
        # Converting a very deep value overflows the native stack, which no handler can catch.
        if too_deep(*used.values()):
            return None
        try:
            result = self._program.execute(used)
        except (UnicodeError, ValueError):
            # One value that CEL can't hold, such as a lone surrogate, mustn't hide the others.
            try:
                result = self._program.execute(to_json(used))
            except Exception:
                return None
        except Exception:
            return None
        return result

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
