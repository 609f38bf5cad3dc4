"""Importing libraries that come with an optional extra."""

from importlib import import_module
from types import ModuleType

from harnessweaver.contract.errors import SpecError


def install_command(extra: str) -> str:
    return f"pip install 'harnessweaver[{extra}]'"


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SpecError(
            f"This needs the package {error.name or module!r}, which is not installed. "
            f"Install it with: {install_command(extra)}",
            extra=extra,
        ) from None
