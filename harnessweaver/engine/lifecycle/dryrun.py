"""What the governor would say to a call, without making it or storing anything."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from harnessweaver.contract.envelope import Labels
from harnessweaver.contract.errors import RunBlocked
from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.tools import ToolCall, ToolVerdict
from harnessweaver.engine.lifecycle.services import serving
from harnessweaver.engine.lifecycle.starting import Start, new_run
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.tools import gate, mending
from harnessweaver.engine.tools.totals import CallTotals
from harnessweaver.support.jsonsafe import to_json

_APPROVAL_STEP = 7


async def authorize(
    host: Host,
    start: Start,
    tool: str,
    args: Mapping[str, Any],
    labels: Labels,
    earlier: Sequence[ToolCall] = (),
) -> ToolVerdict:
    try:
        requirements = await requirements_of(host, start, tool, args, labels, earlier)
    except RunBlocked as block:
        step, code = block.details.get("step", 6), block.details.get("code")
        return ToolVerdict(decision="block", step=step, code=code, reason=block.message)
    if not requirements:
        return ToolVerdict(decision="allow", step=_APPROVAL_STEP, reason="No step objects")
    return ToolVerdict(
        decision="require_approval",
        step=_APPROVAL_STEP,
        code="approval_required",
        reason="; ".join(each.reason for each in requirements),
        approver_role=next((each.role for each in requirements if each.role), None),
        stages=tuple(each.role for each in requirements if each.stage),
    )


async def requirements_of(
    host: Host,
    start: Start,
    tool: str,
    args: Mapping[str, Any],
    labels: Labels,
    earlier: Sequence[ToolCall] = (),
) -> list[Requirement]:
    """Who would have to approve the call. Raises RunBlocked if it would be refused."""
    run = await new_run(host, start, checks_input=False)
    run.state.env = run.env.model_copy(update={"labels": labels})
    call, place = ToolCall(id="dry_run", name=tool, arguments=to_json(args)), secrets.token_hex(12)
    call = mending.without_refused_nulls(run.plan, call)
    # As if the caller held the tool, so that no server of it is contacted.
    has_backend = tool in run.plan.tools
    totals = CallTotals(run, place, earlier=earlier)
    with serving(run):
        async with AsyncExitStack() as reserved:
            assessment = await gate.assess(
                run, call, reserved, place, totals, has_backend=has_backend
            )
    return [*assessment.requirements, *totals.requirements]
