"""Paths and `module:attribute` references, resolved from a spec's folder."""

import functools
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

from harnessweaver.contract.errors import SpecError
from harnessweaver.support.appmodules import import_app_module
from harnessweaver.support.problems import suggest

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"({_DOTTED}):({_DOTTED})")


def import_reference(reference: str, base_dir: Path | None = None) -> Any:
    """The object that `module:attribute` names. Modules in `base_dir` are found first."""
    match = _REFERENCE.fullmatch(reference.strip())
    if match is None:
        raise SpecError(
            f"{reference!r} is not a reference. Write module:attribute, as in desk.tools:pay."
        )
    folder = base_dir or Path.cwd()
    module = import_app_module(match[1], folder)
    try:
        return functools.reduce(getattr, match[2].split("."), module)
    except AttributeError:
        if match[1] in sys.stdlib_module_names and (folder / f"{match[1]}.py").exists():
            raise SpecError(
                f"{reference!r} can't be imported: Python has its own {match[1]!r}. "
                f"Rename {match[1]}.py, or move it into a package."
            ) from None
        public = (name for name in vars(module) if not name.startswith("_"))
        raise SpecError(
            f"{reference!r} can't be imported: the module {match[1]} has no attribute "
            f"{match[2]!r}.{suggest(match[2], public)}"
        ) from None


def _base_dir(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("base_dir") or Path.cwd())


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    return _base_dir(info) / path.expanduser()


def _resolve_reference(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return import_reference(value, _base_dir(info))
    except SpecError as error:
        raise ValueError(error.message) from None


SpecPath = Annotated[Path, AfterValidator(_resolve_path)]
SpecReference = Annotated[
    Any,
    BeforeValidator(_resolve_reference),
    WithJsonSchema({"type": "string", "description": "module:attribute"}),
]
