"""Importing libraries that come with an optional extra."""

from importlib import import_module
from types import ModuleType

from harnessweaver.contract.errors import SpecError


def install_command(extra: str, package: str = "harnessweaver") -> str:
    return f"pip install '{package}[{extra}]'"


def require(module: str, extra: str, *, package: str = "harnessweaver") -> ModuleType:
    """Import `module`, or say how to install the extra of `package` that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SpecError(
            f"This needs the package {error.name or module!r}, which is not installed. "
            f"Install it with: {install_command(extra, package)}",
            extra=extra,
        ) from None
