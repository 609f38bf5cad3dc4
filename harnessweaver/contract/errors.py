"""The errors that the runtime raises, each with a stable code."""

from typing import Any, ClassVar

from harnessweaver.contract.base import Frozen, JsonObject


class ErrorInfo(Frozen):
    code: str
    type: str
    message: str
    retryable: bool = False
    details: JsonObject = {}


class HarnessError(Exception):
    """The root of every error. Its message and details never hold prompts or arguments."""

    code: ClassVar[str] = "internal"
    retryable: bool = False

    def __init__(self, message: str = "", **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.retryable = bool(details.pop("retryable", self.retryable))
        self.details: JsonObject = details

    def to_info(self) -> ErrorInfo:
        return ErrorInfo(
            code=self.code,
            type=type(self).__name__,
            message=self.message,
            retryable=self.retryable,
            details=self.details,
        )


class BudgetExceeded(HarnessError):
    code = "budget_exceeded"


class DeadlineExceeded(HarnessError):
    code = "deadline_exceeded"


class PolicyDenied(HarnessError):
    code = "policy_denied"


class Ungoverned(PolicyDenied, AttributeError):
    """An adapter was asked for something that no control could see.

    It is an AttributeError too, so that `hasattr` on a governed client answers False.
    """

    def __init__(self, what: str, advice: str = "Leave it out of this call.") -> None:
        super().__init__(
            f"HarnessWeaver can't govern {what}, so it is refused. {advice}", code="ungoverned"
        )


class ValidationFailed(HarnessError):
    """`details["errors"]`, where present, holds a `path` and a `message` for each field."""

    code = "validation_failed"


class IdempotencyConflict(ValidationFailed):
    """An idempotency key came back with a different input."""


class ProviderError(HarnessError):
    """The runtime tries again if `retryable=True`, after `retry_after` seconds where given.

    `partial=True` says that the model had begun its work, so the run is charged an estimate.
    """

    code = "provider_error"


class ToolError(HarnessError):
    """Raised by a tool to say that it failed and that nothing happened."""

    code = "tool_error"


class NotFound(HarnessError):
    code = "not_found"


class AlreadyAnswered(NotFound):
    """The request is no longer open. `details` holds its `status` and who it was `answered_by`."""


class InternalError(HarnessError):
    code = "internal"


class StoreUnavailable(InternalError):
    """The database is down or full. Nothing was acknowledged, so trying again is safe."""

    retryable = True


class ExpressionError(HarnessError):
    code = "expression_error"


class RunInterrupted(HarnessError):
    """A control halted the run. The cause is `details["code"]`."""

    code = "blocked"


class RunBlocked(RunInterrupted):
    code = "blocked"


class RunEscalated(RunInterrupted):
    code = "escalated"


class RunSuspended(RunInterrupted):
    code = "suspended"


class SpecError(HarnessError):
    code = "spec_invalid"


class LockViolation(SpecError):
    pass


class BoundViolation(SpecError):
    pass


class LevelTooLow(SpecError):
    pass


class UnreachableHook(SpecError):
    pass


class IncompatibleContract(SpecError):
    pass


class UnknownProvider(SpecError):
    pass


class PluginConflict(SpecError):
    pass


class PluginNotAllowed(SpecError):
    pass
