"""The stages of an approval: who is asked, in which order."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from harnessweaver.contract.base import Duration, Frozen

MAX_STAGES = 20


class ApprovalStage(Frozen):
    """Unset fields fall back to `approvals`. Its times count from when its turn comes."""

    approver_role: str | None = Field(default=None, min_length=1)
    # Without it, or if it can't be evaluated, the stage applies.
    when: str | None = None
    quorum: int | None = Field(default=None, ge=1)
    reason: str | None = None
    timeout: Duration | None = Field(default=None, gt=timedelta(0))
    on_timeout: Literal["escalate", "reject"] | None = None
    escalate_after: Duration | None = None
    escalate_to: str | None = Field(default=None, min_length=1)


# Left out of dumps while empty, so that a spec without stages keeps its digest.
Stages = Annotated[
    tuple[ApprovalStage, ...], Field(max_length=MAX_STAGES, exclude_if=lambda stages: not stages)
]


class NamesApprovers(Frozen):
    """A control that names either one role and quorum, or stages."""

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        beside = [key for key in ("approver_role", "quorum") if getattr(self, key) is not None]
        if beside and getattr(self, "stages", None):
            raise ValueError(f"with stages, {beside[0]} belongs in a stage. Move it into one")
        return self
