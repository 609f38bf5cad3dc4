"""What a guard says about a piece of content."""

from collections.abc import Iterable
from typing import Self

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.enums import GuardAction


class Finding(Frozen):
    type: str
    start: int | None = None
    end: int | None = None
    score: float | None = None
    private: bool = False


class GuardResult(Frozen):
    """What a guard proposes, which the spec's `action` may override.

    If `content` is set, any proposal can be turned into a redaction.
    """

    action: GuardAction
    content: str | None = None
    reason: str | None = None
    findings: tuple[Finding, ...] = ()
    score: float | None = None

    @classmethod
    def allow(cls) -> Self:
        return cls(action=GuardAction.ALLOW)

    @classmethod
    def redact(
        cls, content: str, *, findings: Iterable[Finding] = (), reason: str | None = None
    ) -> Self:
        return cls(
            action=GuardAction.REDACT, content=content, findings=tuple(findings), reason=reason
        )

    @classmethod
    def repair(cls, reason: str, *, findings: Iterable[Finding] = ()) -> Self:
        return cls(action=GuardAction.REPAIR, reason=reason, findings=tuple(findings))

    @classmethod
    def escalate(cls, reason: str, *, findings: Iterable[Finding] = ()) -> Self:
        return cls(action=GuardAction.ESCALATE, reason=reason, findings=tuple(findings))

    @classmethod
    def require_approval(cls, reason: str, *, findings: Iterable[Finding] = ()) -> Self:
        return cls(action=GuardAction.REQUIRE_APPROVAL, reason=reason, findings=tuple(findings))

    @classmethod
    def block(cls, reason: str, *, findings: Iterable[Finding] = ()) -> Self:
        return cls(action=GuardAction.BLOCK, reason=reason, findings=tuple(findings))
