"""Fits a call's JSON arguments to a Python function's parameters."""

import inspect
import json
import typing
from collections.abc import Callable
from functools import lru_cache
from types import NoneType, UnionType
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import ToolError
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.signatures import (
    KEY_PARAMETER,
    parameter_types,
    signature_error,
    signature_of,
)

_REMEMBERED_SHAPES = 32
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_PLAIN = (Any, object, None, NoneType, str, int, float, bool, list, dict, UnionType, typing.Union)


class Parameters:
    def __init__(self, tool: str, function: Callable[..., Any]) -> None:
        self._tool = tool
        self.signature = signature_of(function)
        types = parameter_types(function)
        self.named = {
            name: parameter.replace(annotation=types[name])
            for name, parameter in self.signature.parameters.items()
            if parameter.kind in _NAMED
        }
        self.takes_key = self.named.pop(KEY_PARAMETER, None) is not None
        self._fits = lru_cache(_REMEMBERED_SHAPES)(
            lambda *names: signature_error(function, **dict.fromkeys(names)) is None
        )
        self._adapters = {
            name: adapter
            for name, parameter in self.named.items()
            if (adapter := _adapter(parameter.annotation)) is not None
        }

    def keywords(self, arguments: JsonObject, key: str) -> dict[str, Any]:
        """A copy that the handler may change. A bad argument is a ToolError: nothing has run."""
        keywords = {name: self._converted(name, value) for name, value in arguments.items()}
        if self.takes_key:
            keywords[KEY_PARAMETER] = key
        if not self._fits(*keywords):
            expected = ", ".join(self.signature.parameters) or "no arguments"
            raise ToolError(
                f"The arguments don't fit the handler of {self._tool!r}, which takes {expected}. "
                "Make the manifest's input_schema match the function."
            )
        return keywords

    def _converted(self, name: str, value: Any) -> Any:
        adapter = self._adapters.get(name)
        if adapter is None or value is None:
            return to_json(value)
        try:
            # By way of JSON, so that even a strict model reads a date from its text.
            return adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            raise ToolError(
                f"The argument {name!r} of {self._tool!r} doesn't fit the type of the handler's "
                f"parameter ({error.errors()[0]['type']})."
            ) from None


def _adapter(annotation: Any) -> TypeAdapter[Any] | None:
    if _is_plain(annotation):
        return None
    try:
        return TypeAdapter(annotation)
    except PydanticUserError:
        return None


def _is_plain(annotation: Any) -> bool:
    """Whether JSON already gives this type. The manifest's schema has checked such values."""
    outer = typing.get_origin(annotation) or annotation
    return outer in _PLAIN and all(map(_is_plain, typing.get_args(annotation)))
