"""What an app's function can be called with."""

import inspect
from collections.abc import Callable
from typing import Any

KEY_PARAMETER = "idempotency_key"

_ANYTHING = inspect.signature(lambda *args, **keywords: None)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Some callables written in C don't say what they take, so only a call can tell."""
    try:
        return inspect.signature(function)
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
