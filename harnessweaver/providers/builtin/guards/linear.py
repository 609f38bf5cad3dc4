"""Regular expressions that match in linear time."""

import re
from collections.abc import Iterator
from typing import Any, AnyStr, cast

from harnessweaver.providers.builtin.guards.scanning import paced


def compile_linear(pattern: AnyStr, *, ignore_case: bool = False) -> "re.Pattern[AnyStr]":
    """Compile with RE2, whose patterns have the methods of `re`'s. Raises ValueError."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = not ignore_case
    try:
        return cast("re.Pattern[AnyStr]", re2.compile(pattern, options))
    except re2.error as error:
        cause: Any = error.args[0]
        raise ValueError(cause.decode() if isinstance(cause, bytes) else cause) from None


class AsciiPattern:
    """Searches ASCII text as bytes, which spares RE2's binding from converting offsets."""

    def __init__(self, pattern: str, *, ignore_case: bool = False) -> None:
        self._compiled = compile_linear(pattern.encode(), ignore_case=ignore_case)

    def occurs_in(self, text: str) -> bool:
        return self._compiled.search(text.encode()) is not None

    def finditer(self, text: str) -> "Iterator[re.Match[bytes]]":
        return paced(self._compiled.finditer(text.encode()))
