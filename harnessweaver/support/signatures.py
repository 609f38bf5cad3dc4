"""What an app's function can be called with."""

import inspect
import sys
import typing
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

KEY_PARAMETER = "idempotency_key"

# From Python 3.14, reading a signature evaluates its annotations, unless it is told to leave the
# names that are imported only for type checkers.
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = inspect.signature

_ANYTHING = inspect.signature(lambda *args, **keywords: None)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """The function's signature.

    Some callables written in C have none, and are taken to accept anything.
    """
    try:
        return _signature(function)
    except (TypeError, ValueError):
        return _ANYTHING


def signature_error(
    function: Callable[..., Any], /, *args: object, **keywords: object
) -> str | None:
    """Why the function can't be called like this; None if it can."""
    try:
        signature_of(function).bind(*args, **keywords)
    except TypeError as error:
        return str(error)
    return None


def parameter_types(function: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter's type, in order. It is Any where none is given, or none that exists."""
    parameters = signature_of(function).parameters
    return {name: _resolved(each.annotation, function) for name, each in parameters.items()}


def _resolved(annotation: Any, function: Callable[..., Any]) -> Any:
    """One annotation at a time, so that a name imported only for type checkers spoils no other."""
    if annotation is inspect.Parameter.empty:
        return Any
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    scope = getattr(function, "__globals__", None) or getattr(
        inspect.getmodule(function), "__dict__", {}
    )
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(holder, scope, include_extras=True)["it"]
    except (NameError, AttributeError, SyntaxError, TypeError):
        return Any
