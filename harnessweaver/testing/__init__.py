"""Tools for testing apps and plugins offline."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harnessweaver.testing.assertions import (
        assert_no_content,
        assert_trace,
        hooks_fired,
        render_trace,
        step,
    )
    from harnessweaver.testing.cassette import Cassette
    from harnessweaver.testing.fakes import FakeDecider, FakeTool
    from harnessweaver.testing.harness import harness_for_test
    from harnessweaver.testing.scripts import output, reply, scripted, text, tool_call

# pytest imports this package for its plugin in every project, so nothing loads until it is used.
_MODULES = {
    **dict.fromkeys(("assert_no_content", "assert_trace", "step"), "assertions"),
    **dict.fromkeys(("hooks_fired", "render_trace"), "assertions"),
    **dict.fromkeys(("FakeDecider", "FakeTool"), "fakes"),
    **dict.fromkeys(("output", "reply", "scripted", "text", "tool_call"), "scripts"),
    "Cassette": "cassette",
    "harness_for_test": "harness",
}

__all__ = [
    "Cassette",
    "FakeDecider",
    "FakeTool",
    "assert_no_content",
    "assert_trace",
    "harness_for_test",
    "hooks_fired",
    "output",
    "render_trace",
    "reply",
    "scripted",
    "step",
    "text",
    "tool_call",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
