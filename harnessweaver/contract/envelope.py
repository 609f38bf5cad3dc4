"""Who a run acts for, and within which limits."""

import secrets
from datetime import timedelta
from typing import Any, Self

from pydantic import AwareDatetime, Field, PrivateAttr

from harnessweaver.contract.base import Duration, Frozen, JsonObject
from harnessweaver.contract.clock import Clock, SystemClock


class Principal(Frozen):
    id: str
    roles: tuple[str, ...] = ()
    attrs: JsonObject = {}

    def has_role(self, role: str) -> bool:
        return role in self.roles


def as_principal(principal: Principal | str) -> Principal:
    return Principal(id=principal) if isinstance(principal, str) else principal


class Labels(Frozen):
    data_class: str | None = None
    untrusted_seen: bool = False
    private_seen: bool = False
    sources: tuple[str, ...] = ()


class Budget(Frozen):
    max_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, ge=0)
    max_model_calls: int | None = Field(default=None, ge=0)
    max_tool_calls: int | None = Field(default=None, ge=0)
    deadline: Duration | None = None


def new_run_id() -> str:
    return f"run_{secrets.token_hex(12)}"


class Envelope(Frozen):
    run_id: str
    parent_run_id: str | None = None
    tenant: str
    principal: Principal
    task: str | None = None
    task_version: str | None = None
    budget: Budget = Field(default_factory=Budget)
    deadline: AwareDatetime | None = None
    labels: Labels = Field(default_factory=Labels)
    idempotency_key: str | None = None
    trace_id: str | None = None
    attributes: JsonObject = {}
    # The caller's names for the conversation that the run is a turn of, and for whom it acts.
    thread: str | None = Field(default=None, exclude_if=lambda name: name is None)
    end_user: str | None = Field(default=None, exclude_if=lambda name: name is None)
    # The id of the schedule or webhook that started the run.
    trigger: str | None = Field(default=None, exclude_if=lambda name: name is None)

    _clock: Clock = PrivateAttr(default_factory=SystemClock)

    @classmethod
    def new(
        cls,
        *,
        tenant: str = "default",
        principal: Principal | str = "anonymous",
        clock: Clock | None = None,
        **fields: Any,
    ) -> Self:
        """Make an envelope with a fresh run id, and a deadline if its budget has one."""
        fields.setdefault("run_id", new_run_id())
        budget = fields["budget"] = Budget.model_validate(fields.get("budget") or {})
        clock = clock or SystemClock()
        if budget.deadline is not None:
            fields.setdefault("deadline", clock.now() + budget.deadline)
        envelope = cls(tenant=tenant, principal=as_principal(principal), **fields)
        envelope._clock = clock
        return envelope

    @property
    def clock(self) -> Clock:
        return self._clock

    def with_clock(self, clock: Clock) -> Self:
        copy = self.model_copy()
        copy._clock = clock
        return copy

    def remaining(self) -> timedelta | None:
        """The time left before the deadline, never below zero; None without a deadline."""
        if self.deadline is None:
            return None
        return max(self.deadline - self.clock.now(), timedelta(0))

    def __eq__(self, other: object) -> bool:
        # The clock is not data: an envelope read back from a store equals the one written.
        return isinstance(other, Envelope) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(self.run_id)
