"""What the model door says of a run: the model's answer, an answer of our own, or a refusal."""

from typing import NamedTuple

from dashboard.gateway.answers import progress_of
from dashboard.gateway.callers import Caller
from dashboard.gateway.model_door.admission import NOT_STORED
from dashboard.gateway.model_door.relay import NOTICE
from dashboard.gateway.model_door.upstream import KEPT
from dashboard.gateway.refusals import Refusal
from harnessweaver import ErrorInfo, ModelResponse, RunResult, RunStatus
from harnessweaver.contract.base import JsonObject
from harnessweaver.wire.fields import others

_AGAIN = "Send exactly the same request again to get its answer. Nobody is asked a second time."
_TRY_AGAIN = {"retry-after": "1"}
# The provider's statuses that are about the client's request. Any other is a fault on our side.
_THE_CLIENTS_FAULT = (400, 404, 413, 422)


class Answer(NamedTuple):
    # None if the model's own answer is withheld, or isn't ready.
    response: ModelResponse | None
    # Our own words, which follow the model's text.
    notice: str = ""

    @property
    def kept(self) -> JsonObject:
        return dict(self.response.extensions.get(KEPT, {})) if self.response else {}


def answer_for(caller: Caller, result: RunResult) -> Answer:
    """Raises a Refusal for a run that was stopped for any reason but a tool call."""
    if result.status == RunStatus.AWAITING_APPROVAL and not caller.runtime.draining:
        return Answer(None, f"Not done yet. {progress_of(caller, result)} {_AGAIN}")
    if not result.status.is_terminal:
        # The SDKs retry by themselves, and so join the run.
        message = f"Not done yet. {progress_of(caller, result)} {_AGAIN}"
        raise Refusal(503, "not_done_yet", message, headers=_TRY_AGAIN)
    if (error := result.error) is None:
        response = ModelResponse.model_validate(others(("withheld",), result.output))
        return Answer(response, result.output.get("withheld", ""))
    if NOTICE in error.details:
        return Answer(None, error.details[NOTICE])
    if error.details.get("code") == "approval_timeout":
        return Answer(None, f"Nothing was done: {error.message}")
    raise _refusal(result.status, error)


def _refusal(status: RunStatus, error: ErrorInfo) -> Refusal:
    details = error.details
    code = str(details.get("code") or details.get("server_code") or error.code)
    if code == NOT_STORED:
        return Refusal(503, code, error.message, headers=_TRY_AGAIN)
    if status != RunStatus.FAILED or code == "ungoverned":
        return Refusal(400 if code == "ungoverned" else 403, code, error.message)
    if error.code != "provider_error":
        return Refusal(500, code, error.message)
    theirs = details.get("status")
    ours = theirs if theirs in (*_THE_CLIENTS_FAULT, 429) else 502
    return Refusal(int(ours), code, error.message, {"param": details.get("param")})
