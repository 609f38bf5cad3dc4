"""Who must answer when a control asks for a person."""

from collections.abc import Sequence
from functools import lru_cache

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import Band, HookPoint
from harnessweaver.contract.errors import ExpressionError
from harnessweaver.contract.policy import PolicyRequest
from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.stages import ApprovalStage
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.controls.bus import Fired
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.run.run import Run
from harnessweaver.support.expressions import POLICY_VARIABLES, Expression
from harnessweaver.support.jsonsafe import clean_text

_DISTINCT = "approvals.distinct_approvers"


def require(
    plan: Plan,
    source: str,
    reason: str,
    role: str | None = None,
    quorum: int | None = None,
    band: Band | None = None,
) -> Requirement:
    """The role and quorum come from the control that asked, else the task, else the spec."""
    quorum = quorum or plan.approvals.quorum
    if plan.in_baseline("approvals.quorum"):
        quorum = max(quorum, plan.spec.approvals.quorum)
    return Requirement(
        source=source,
        reason=clean_text(str(reason)),
        role=role or plan.approvals.approver_role,
        quorum=quorum,
        band=band or plan.about(source).get("band"),
        distinct=plan.approvals.distinct_approvers
        or (plan.spec.approvals.distinct_approvers and plan.in_baseline(_DISTINCT)),
    )


class Asking:
    """Turns each control's wish for a person into requirements, about one call or one answer."""

    def __init__(self, run: Run, tool: Tool | None = None, call: ToolCall | None = None) -> None:
        self._run = run
        self._tool = tool
        self._call = call

    def require(
        self,
        source: str,
        reason: str,
        role: str | None = None,
        quorum: int | None = None,
        stages: Sequence[ApprovalStage | JsonObject] = (),
        band: Band | None = None,
    ) -> list[Requirement]:
        """At least one. A control that names nobody gets the stages of `approvals`, if any."""
        plan = self._run.plan
        if not (stages or role or quorum):
            stages = plan.approvals.stages
        staged = self.stages(source, reason, stages, band)
        return staged or [require(plan, source, reason, role, quorum, band)]

    def stages(
        self,
        source: str,
        reason: str,
        stages: Sequence[ApprovalStage | JsonObject],
        band: Band | None = None,
    ) -> list[Requirement]:
        """One for each stage that applies, which may be none."""
        plan, requirements = self._run.plan, []
        for number, stage in enumerate(map(ApprovalStage.model_validate, stages), 1):
            if not self._applies(stage):
                continue
            after = stage.escalate_after
            after = plan.approvals.escalate_after if after is None else after
            deputy = stage.escalate_to or plan.approvals.escalate_to
            own: JsonObject = {"timeout": stage.timeout, "on_timeout": stage.on_timeout}
            if after is not None and deputy is not None:
                own |= {"escalate_after": after, "escalate_to": deputy}
            why = stage.reason or reason
            plain = require(plan, source, why, stage.approver_role, stage.quorum, band)
            requirements.append(plain.model_copy(update={"stage": number, **own}))
        return requirements

    def required_by(self, fired: Fired) -> list[Requirement]:
        """For each guard or middleware on a hook that asked for a person."""
        return [
            requirement
            for link, asked in fired.suspensions
            for requirement in self.require(
                link.source, asked.reason, asked.approver_role, None, asked.stages, link.band
            )
        ]

    def _applies(self, stage: ApprovalStage) -> bool:
        condition = None if stage.when is None else _compiled(stage.when)
        if condition is None:
            return True
        info = self._tool.info if self._tool else None
        arguments = self._call.arguments if self._call else None
        request = PolicyRequest.of(self._run.env, HookPoint.TOOL_BEFORE, info, arguments)
        return condition.evaluate(request.variables(condition.variables)) is not False


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Expression | None:
    """None if it doesn't compile. A spec's conditions are checked at load, but not middleware's."""
    try:
        return Expression(source, POLICY_VARIABLES)
    except ExpressionError:
        return None


def require_judge_of(run: Run, writes: list[tuple[str, Tool | None]], reason: str) -> Requirement:
    """One person to say what became of writes, each given by its place and its tool.

    That is whoever had to approve the first of them, or would have had to for a larger one.
    """
    roles: list[str | None] = []
    for place, tool in writes:
        asked = run.requests.of(place, "approval")[-1:]
        met = approved_under(run, place) if asked else ()
        # The request knows whom it was escalated to, but may have stopped at a stage that an edit
        # then made needless.
        roles += [each.request.approver_role for each in asked if each.requirements == met]
        roles += [each.role for each in met]
        if tool and (rule := tool.rules.approval):
            roles += [rule.approver_role, *(stage.approver_role for stage in rule.stages)]
    roles += [stage.approver_role for stage in run.plan.approvals.stages]
    requirement = require(run.plan, "governor", reason, next(filter(None, roles), None))
    return requirement.model_copy(update={"quorum": 1})


def approved_under(run: Run, place: str) -> Sequence[Requirement]:
    """What a call's approvers met. After an edit or a deploy, its request may name other rules."""
    noted = (event.details for event in reversed(run.timeline.trace) if event.code == "approved")
    if rules := next((each.get("rules") for each in noted if each.get("place") == place), None):
        return [Requirement(reason="", **each) for each in rules]
    asked = run.requests.of(place, "approval")
    return asked[-1].requirements if asked else ()


def required_to_repeat(run: Run, place: str, reason: str) -> list[Requirement]:
    """Those who had to approve a write, if that took more than one person."""
    requirements = approved_under(run, place)
    if sum(each.quorum for each in requirements) < 2:
        return []
    anew = {"reason": clean_text(reason), "escalated": False}
    return [each.model_copy(update=anew) for each in requirements]
