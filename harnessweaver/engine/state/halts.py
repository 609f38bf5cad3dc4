"""The ways in which a run stops short, and how any exception becomes one of them."""

import asyncio
import logging
import traceback
from pathlib import Path

from harnessweaver.contract import errors
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import ErrorInfo, HarnessError, InternalError
from harnessweaver.support.jsonsafe import to_json

PARENT_FAILED = "parent_failed"

logger = logging.getLogger("harnessweaver")


class Cancelled(errors.RunInterrupted):
    def __init__(self) -> None:
        super().__init__("The run was cancelled.", code="cancelled")


class Released(errors.RunInterrupted):
    """This process lets go of the run, which stays pending: a switch paused it, or we drain."""

    def __init__(self, hold: str | None = None) -> None:
        super().__init__("The run is set aside and will go on later.", code="released")
        self.hold = hold


class CodeExited(InternalError):
    """The app's code called `sys.exit()`, or let a CancelledError of its own escape."""

    def __init__(self, error: BaseException, who: str) -> None:
        super().__init__(f"{who} raised {describe(error)}.", exception=type(error).__name__)


class SteppedAside(errors.RunSuspended, asyncio.CancelledError):
    """A write that the backstop holds gives way to the handler's other tasks.

    It is a CancelledError too, because that is the one exception with which a task can leave a
    TaskGroup without the group cancelling its other tasks.
    """

    def __init__(self) -> None:
        super().__init__("This call waits until the run's earlier writes are found.", code="held")


def is_leaked_cancellation(error: BaseException) -> bool:
    """Whether code raised CancelledError although nobody has cancelled the task that ran it."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and not (task and task.cancelling())


def session_died() -> InternalError:
    return InternalError("The process that ran this session stopped before it ended.")


def parent_failed() -> InternalError:
    message = "The run that started this one failed. Retry that run to go on with both."
    return InternalError(message, code=PARENT_FAILED)


def status_after(error: HarnessError) -> RunStatus:
    match error:
        case Cancelled():
            return RunStatus.CANCELLED
        case Released():
            return RunStatus.PENDING
        # A suspension that reaches here opened no request, so nobody could ever answer it.
        case errors.RunEscalated() | errors.RunSuspended():
            return RunStatus.ESCALATED
        case errors.RunInterrupted():
            return RunStatus.BLOCKED
        case _:
            return RunStatus.FAILED


def as_harness_error(error: BaseException, who: str) -> HarnessError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, HarnessError):
        return error
    return InternalError(f"{who} raised {describe(error)}.", exception=type(error).__name__)


def describe(error: BaseException) -> str:
    """Log the stack, and name the type and place. The text may quote content, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
    logger.warning("%s%s", type(error).__name__, stack)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}"


def info_of(error: HarnessError) -> ErrorInfo:
    """The error as it can be stored."""
    return ErrorInfo.model_validate(to_json(error.to_info()))


def error_from(info: ErrorInfo) -> HarnessError:
    """Rebuild a journaled error. A subclass of the app's own comes back as its nearest of ours."""
    ours = [
        kind
        for kind in vars(errors).values()
        if isinstance(kind, type) and issubclass(kind, HarnessError)
    ]
    named = [kind for kind in ours if kind.__name__ == info.type]
    kind = next(iter(named or [kind for kind in ours if kind.code == info.code]), InternalError)
    return kind(info.message, **{**info.details, "retryable": info.retryable})
