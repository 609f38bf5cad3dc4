"""Policy rules, and how their matches combine."""

from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import Literal, Self

from pydantic import Field

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.enums import HookPoint, PolicyEffect
from harnessweaver.contract.envelope import Envelope, Labels, Principal
from harnessweaver.contract.stages import NamesApprovers, Stages
from harnessweaver.contract.tools import ToolInfo

_STRENGTH = {PolicyEffect.ALLOW: 0, PolicyEffect.REQUIRE_APPROVAL: 1, PolicyEffect.DENY: 2}


class PolicyRule(NamesApprovers):
    id: str | None = None
    when: str
    effect: PolicyEffect
    reason: str | None = None
    hook: Literal["tool.before", "run.start"] = "tool.before"
    approver_role: str | None = None
    quorum: int | None = Field(default=None, ge=1)
    stages: Stages = ()


class PolicyConfig(Frozen):
    rules: tuple[PolicyRule, ...] = ()
    default_effect: PolicyEffect = PolicyEffect.ALLOW


class PolicyRequest(Frozen):
    hook: str
    principal: Principal
    tenant: str
    task: str | None = None
    task_version: str | None = None
    tool: ToolInfo | None = None
    args: JsonObject | None = None
    labels: Labels = Field(default_factory=Labels)
    end_user: str | None = Field(default=None, exclude_if=lambda name: name is None)

    @classmethod
    def of(
        cls, env: Envelope, hook: str, tool: ToolInfo | None = None, args: JsonObject | None = None
    ) -> Self:
        return cls(
            hook=str(hook),
            principal=env.principal,
            tenant=env.tenant,
            task=env.task,
            task_version=env.task_version,
            tool=tool,
            args=args,
            labels=env.labels,
            end_user=env.end_user,
        )

    def variables(self, needed: Container[str] | None = None) -> JsonObject:
        """What a rule can read. Those that aren't `needed` may be left out."""
        task = {"name": self.task, "version": self.task_version}
        # Empty rather than null, so that a rule such as `end_user.startsWith(...)` has an answer.
        end_user = self.end_user or ""
        variables: JsonObject = {"tenant": self.tenant, "task": task, "end_user": end_user}
        for name in ("principal", "labels", "tool"):
            if (needed is None or name in needed) and (model := getattr(self, name)) is not None:
                variables[name] = model.model_dump(mode="json")
        if self.tool is not None:
            variables["args"] = self.args or {}
        return variables


class PolicyDecision(Frozen):
    """`also` names further `require_approval` rules that matched; each must be satisfied too."""

    effect: PolicyEffect
    rule: str | None = None
    reason: str | None = None
    also: tuple[str, ...] = Field(default=(), exclude_if=lambda also: not also)


@cache
def _allowed() -> PolicyDecision:
    return PolicyDecision(effect=PolicyEffect.ALLOW)


def rule_name(rule: PolicyRule, index: int) -> str:
    return rule.id or f"rule#{index}"


def decide_by_rules(
    rules: Iterable[PolicyRule],
    default_effect: PolicyEffect,
    hook: str,
    matches: Callable[[PolicyRule], bool | None],
) -> PolicyDecision:
    """Deny beats require_approval beats allow, and the first rule wins a tie.

    `matches` gives None for a rule that can't be evaluated. That counts as a match unless the
    rule allows, so a broken rule never lets more through.
    """
    matched: list[tuple[str, PolicyRule, bool | None]] = []
    for index, rule in enumerate(rules):
        if rule.hook == hook:
            verdict = matches(rule)
            if verdict or (verdict is None and rule.effect != PolicyEffect.ALLOW):
                matched.append((rule_name(rule, index), rule, verdict))
    if not matched:
        if hook == HookPoint.RUN_START or default_effect == PolicyEffect.ALLOW:
            return _allowed()
        reason = f"No policy rule matched, and policy.default_effect is {default_effect}"
        return PolicyDecision(effect=default_effect, reason=reason)
    name, winner, verdict = max(matched, key=lambda match: _STRENGTH[match[1].effect])
    reason = winner.reason or f"Policy rule {name} matched"
    if verdict is None:
        reason = f"Policy rule {name} could not be evaluated, which counts as a match"
    also = tuple(
        other
        for other, rule, _ in matched
        if rule is not winner and rule.effect == winner.effect == PolicyEffect.REQUIRE_APPROVAL
    )
    return PolicyDecision(effect=winner.effect, rule=name, reason=reason, also=also)
