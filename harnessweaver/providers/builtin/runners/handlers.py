"""Calling an app's own async functions."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import AfterValidator

from harnessweaver import RunContext
from harnessweaver.kit import DataType, Json, SpecReference, parameter_types, signature_error


def _is_handler(function: Any) -> Any:
    if not any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        raise ValueError("it must be an async function: write `async def`")
    if signature_error(function, None, None):
        raise ValueError("it must take two arguments: the session, and what it works on")
    return function


Handler = Annotated[SpecReference, AfterValidator(_is_handler)]


@lru_cache(maxsize=1024)
def _wanted_type(handler: Callable[..., Any], input_type: Any) -> DataType | None:
    for annotation in list(parameter_types(handler).values())[1:2]:
        bare = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
        if input_type in (annotation, bare):
            return DataType.of(input_type)
    return None


def input_for(handler: Callable[..., Any], ctx: RunContext, input: Json) -> Any:
    """The input as JSON, or as the task's input type if the handler is annotated with that."""
    input_type, complete = ctx.definition.input_type, ctx.complete_input(input)
    wanted = None if input_type is None else _wanted_type(handler, input_type)
    return complete if wanted is None else wanted.rebuild(complete)
