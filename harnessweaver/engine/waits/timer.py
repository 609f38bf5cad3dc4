"""A time at which the run goes on. It is a request that takes no answer, and so only expires."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError
from harnessweaver.contract.requests import RequestStatus, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.waits.wait import UNANNOUNCED, Wait


@dataclass(kw_only=True)
class Timer(Wait):
    kind = "timer"
    answers: ClassVar[dict[Answer, RequestStatus]] = {}
    code = "cannot_sleep"

    until: datetime

    def wakes_at(self, run: Run, now: datetime) -> datetime:
        return self.until

    def stored_fields(self, run: Run) -> JsonObject:
        return dict(UNANNOUNCED)

    @classmethod
    def verdict(
        cls, run: Run, stored: StoredRequest, decision: ApprovalDecision | None
    ) -> HarnessError | None:
        return None
