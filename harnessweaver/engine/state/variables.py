"""Sets context variables for a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


@contextmanager
def setting(values: dict[ContextVar[Any], Any]) -> Iterator[None]:
    # Not `reset`, which fails where a fixture leaves a block in another context than it entered.
    before = {variable: variable.get() for variable in values}
    for variable, value in values.items():
        variable.set(value)
    try:
        yield
    finally:
        for variable, value in before.items():
            variable.set(value)
