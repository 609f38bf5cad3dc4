"""Runs whose code harms the process that holds them: it ends the process, or blocks its loop."""

import asyncio
import sysconfig
import traceback
from contextvars import Context
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import FrameType

from harnessweaver.contract.errors import InternalError
from harnessweaver.engine.run.step import current_scope
from harnessweaver.engine.state.branches import current_branch
from harnessweaver.engine.state.halts import logger

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_ENGINE = str(Path(__file__).parents[1])
_IMPORTING = "<frozen importlib._bootstrap>"
_ADVICE = "Move blocking work into a sync tool or `s.step`, which run in threads"


def crash_loop(crashes: int) -> InternalError:
    return InternalError(
        f"The process stopped, or stood still for longer than its lease, {crashes} times while it "
        "worked on this run. Look for code that exits, runs out of memory or blocks the event "
        "loop, and then retry the run.",
        code="crash_loop",
        crashes=crashes,
        retryable=True,
    )


def report_blocking(frame: FrameType | None, seconds: float, *, stop: bool) -> None:
    """For a signal handler that has interrupted code which has held the loop for this long.

    With `stop` it fails that code's run, and raises through the code.
    """
    # A first import is slow only once, and one that is cut short leaves its module broken.
    if any(each.f_code.co_filename == _IMPORTING for each, _ in traceback.walk_stack(frame)):
        return
    place = _place_of(frame)
    # A task that a run once started, such as a connection's, may have outlived that run.
    if (scope := current_scope.get()) is None or scope.run not in scope.run.host.leases.active:
        if not stop:
            logger.warning("Code at %s is blocking the event loop, and with it every run.", place)
        return
    run = scope.run
    said = f"Code at {place} blocked the event loop for over {seconds:.3g} s"
    if stop:
        message = f"{said}, and was stopped. {_ADVICE}."
        halt = run.state.stop(InternalError(message, code="loop_blocked", retryable=True))
        # No `except Exception` swallows a SystemExit, but only in the tasks of a pass does the
        # engine keep one from ending the process.
        branch = current_branch.get()
        is_in_pass = branch is not None and branch.tree.is_tracked and asyncio.current_task()
        raise SystemExit if is_in_pass else halt
    logger.warning("Run %s: %s.", run.id, said)
    # The interrupted code may be in the middle of changing the timeline.
    note = partial(run.timeline.note, "loop_blocked", reason=f"{said}. {_ADVICE}")
    asyncio.get_running_loop().call_soon(note, context=Context())


def _place_of(frame: FrameType | None) -> str:
    """The innermost line of the app's own code, since a library blocks only when it is asked to."""
    lines = [(each.f_code.co_filename, line) for each, line in traceback.walk_stack(frame)]
    # Outside the engine's frames lie only the event loop and the command that started it.
    called = takewhile(lambda each: not each[0].startswith(_ENGINE), lines)
    own = (each for each in called if not each[0].startswith(_LIBRARIES))
    file, line = next(own, lines[0])
    return f"{Path(file).name}:{line}"
