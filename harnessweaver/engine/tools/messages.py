"""What a failed tool said of its failure: for the model, and for the people who read the run."""

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import ToolError
from harnessweaver.engine.controls.redaction import passed_by
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.tools.transports import UnknownOutcome
from harnessweaver.support.jsonsafe import clean_text

_LONGEST_SHOWN = 1_000
# Far more is redacted than is shown, so that the cut can't leave half of a secret unrecognized.
_LONGEST_REDACTED = 20_000


def message_of(error: BaseException) -> str:
    """Empty for an ordinary exception, whose text may hold anything and was meant for no model."""
    if isinstance(error, ToolError):
        return clean_text(str(error))
    return clean_text(error.said) if isinstance(error, UnknownOutcome) else ""


def message_in(output: Json) -> str:
    """The message in a failed call's output, which middleware may have reshaped."""
    message = output.get("message") if isinstance(output, dict) else None
    return message if isinstance(message, str) else ""


async def shown_message(run: Run, message: str) -> str:
    """A message as the timeline and a run's error may keep it."""
    redacted: str = message and await run.controls.redacted(message[:_LONGEST_REDACTED])
    return redacted if len(redacted) <= _LONGEST_SHOWN else f"{redacted[:_LONGEST_SHOWN]}…"


async def shown_without_result(run: Run, error: BaseException) -> str:
    """The same for an unknown outcome, which gives no result that the guards would see."""
    if not (message := message_of(error)[:_LONGEST_REDACTED]):
        return ""
    guards = [guard for guard in run.plan.guards if guard.stage == "tool_result" and guard.enforces]
    return await shown_message(run, await passed_by(message, guards, run.env))
