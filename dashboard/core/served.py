"""The apps that this process has loaded."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harnessweaver.engine import Runtime

_runtimes: dict[str, "Runtime"] = {}


def runtimes() -> Mapping[str, "Runtime"]:
    return MappingProxyType(_runtimes)


def runtime_for(app: str) -> "Runtime | None":
    return _runtimes.get(app)


def served_task_names() -> list[str]:
    return sorted({name for runtime in _runtimes.values() for name in runtime.spec.tasks})


def serve_apps(loaded: Iterable["Runtime"]) -> None:
    """Make these the process's apps, in place of any others."""
    by_app = {runtime.app: runtime for runtime in loaded}
    _runtimes.clear()
    _runtimes.update(by_app)
