"""A task's `input` and `output`, as written, turned into a DataType."""

import inspect
import re
from pathlib import Path
from types import GenericAlias
from typing import Any

from harnessweaver.contract.errors import SpecError
from harnessweaver.spec.reading.files import Files
from harnessweaver.spec.reading.schemarefs import SchemaInliner
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.problems import suggest
from harnessweaver.support.references import import_reference

_NAMED: dict[str, Any] = {
    **dict.fromkeys(("str", "string", "text"), str),
    **dict.fromkeys(("int", "integer"), int),
    **dict.fromkeys(("float", "number"), float),
    **dict.fromkeys(("bool", "boolean"), bool),
    **dict.fromkeys(("dict", "object"), dict),
    **dict.fromkeys(("list", "array"), list),
    **dict.fromkeys(("any", "Any", "json"), Any),
}


def read_type(written: Any, base_dir: Path, files: Files) -> DataType:
    if (
        isinstance(written, str)
        and ":" not in written
        and written.endswith((".json", ".yaml", ".yml"))
    ):
        written = {"$ref": written}
    if isinstance(written, dict):
        return DataType.of(SchemaInliner(files, base_dir).inline(written, base_dir))
    return DataType.of(_python_type(written, base_dir) if isinstance(written, str) else written)


def _python_type(name: str, base_dir: Path) -> Any:
    if listed := re.fullmatch(r"list\[(.{1,200})\]", name):
        return GenericAlias(list, _python_type(listed[1], base_dir))
    if ":" in name:
        found = import_reference(name, base_dir)
        if inspect.isroutine(found) or inspect.ismodule(found):
            raise SpecError(f"{name} is not a type. Name a Pydantic model or a dataclass.")
        return found
    if name not in _NAMED:
        raise SpecError(
            f"{name!r} is not a type. Write a name such as str, a module:attribute reference or "
            f"a JSON Schema.{suggest(name, _NAMED)}"
        )
    return _NAMED[name]
