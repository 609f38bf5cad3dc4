"""A question that a person answers with a value of a given type."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError, ValidationFailed
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.waits.wait import UNANNOUNCED, Wait
from harnessweaver.support.datatypes import DataType


@dataclass(kw_only=True)
class Question(Wait):
    """Its one requirement has the role that is asked, if any, and the redacted text as reason."""

    kind = "question"
    answers: ClassVar[dict[Answer, RequestStatus]] = {"answer": RequestStatus.RESOLVED}
    code = "answer_required"

    text: str
    answer_schema: JsonObject
    timeout: timedelta | None

    def wakes_at(self, run: Run, now: datetime) -> datetime | None:
        return None if self.timeout is None else now + self.timeout

    def request_fields(self) -> JsonObject:
        return {"question": self.text, "answer_schema": self.answer_schema}

    def stored_fields(self, run: Run) -> JsonObject:
        if self.requirements[0].role is not None:
            return {}
        return {"addressee": run.env.principal.id, **UNANNOUNCED}

    @classmethod
    def content_error(
        cls, stored: StoredRequest, decision: ApprovalDecision
    ) -> ValidationFailed | None:
        wanted = DataType.of({**(stored.request.answer_schema or {}), "title": "the question"})
        try:
            wanted.accept(decision.result)
        except ValidationFailed as error:
            return error
        return None

    @classmethod
    def verdict(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        """An expiry is raised by the call that asked, so that a handler can go on without."""
        return None
