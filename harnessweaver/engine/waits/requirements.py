"""Who must answer when a control asks for a person."""

from harnessweaver.contract.enums import Band
from harnessweaver.contract.requests import Requirement
from harnessweaver.engine.controls.bus import Fired
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.run.run import Run
from harnessweaver.support.jsonsafe import clean_text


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
    )


def required_by(plan: Plan, fired: Fired) -> list[Requirement]:
    """One for each guard or middleware on a hook that asked for a person."""
    return [
        require(plan, link.source, suspend.reason, suspend.approver_role, band=link.band)
        for link, suspend in fired.suspensions
    ]


def require_judge_of(run: Run, writes: list[tuple[str, Tool | None]], reason: str) -> Requirement:
    """One person to say what became of writes, each given by its place and its tool.

    That is whoever had to approve the first of them, or would have had to for a larger one.
    """
    roles: list[str | None] = []
    for place, tool in writes:
        roles += [each.request.approver_role for each in run.requests.of(place, "approval")[:1]]
        roles.append(tool.rules.approval.approver_role if tool and tool.rules.approval else None)
    requirement = require(run.plan, "governor", reason, next(filter(None, roles), None))
    return requirement.model_copy(update={"quorum": 1})
