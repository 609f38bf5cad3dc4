"""Why a request is turned away. Each door says it in the form that its clients read."""

from collections.abc import Mapping

from dashboard.core.api.problems import RateLimited, refusal_of
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.errors import HarnessError


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        details: JsonObject | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message
        self.details, self.headers = details or {}, headers or {}

    @classmethod
    def of(cls, error: HarnessError) -> "Refusal":
        """As the API would refuse it. An error that is our own fault is raised again."""
        status, problem = refusal_of(error)
        headers = {"retry-after": "5"} if status == 503 else {}
        if isinstance(error, RateLimited):
            headers = {"retry-after": str(error.details["retry_after"])}
        return cls(status, problem.code, problem.message, problem.details, headers)

    def as_problem(self) -> Json:
        return {"code": self.code, "message": self.message, "details": self.details}


def unauthorized(message: str) -> Refusal:
    return Refusal(401, "unauthorized", message, headers={"www-authenticate": "Bearer"})
