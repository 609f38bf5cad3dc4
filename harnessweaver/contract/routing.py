"""A routing question and its answer."""

from typing import Self

from pydantic import Field

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.enums import DecisionKind


class DecisionRequest(Frozen):
    router: str
    text: str | None = None
    options: tuple[str, ...] = ()
    state: JsonObject = {}


class Decision(Frozen):
    kind: DecisionKind
    choice: str | None = None
    confidence: float | None = Field(default=None, ge=0, le=1)
    reason: str | None = None
    stage: str | None = None

    @classmethod
    def exact(cls, choice: str, *, reason: str | None = None) -> Self:
        return cls(kind=DecisionKind.EXACT, choice=choice, confidence=1.0, reason=reason)

    @classmethod
    def probabilistic(cls, choice: str, confidence: float, *, reason: str | None = None) -> Self:
        return cls(
            kind=DecisionKind.PROBABILISTIC, choice=choice, confidence=confidence, reason=reason
        )

    @classmethod
    def abstain(cls, reason: str | None = None) -> Self:
        return cls(kind=DecisionKind.ABSTAIN, reason=reason)

    @classmethod
    def default(cls, choice: str, *, reason: str | None = None) -> Self:
        return cls(kind=DecisionKind.DEFAULT, choice=choice, reason=reason)
