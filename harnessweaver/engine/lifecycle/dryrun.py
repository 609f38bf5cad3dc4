"""What the governor would say to a call, without making it or storing anything."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from harnessweaver.contract.envelope import Labels
from harnessweaver.contract.errors import RunBlocked
from harnessweaver.contract.tools import ToolCall, ToolVerdict
from harnessweaver.engine.lifecycle.lifecycle import serving
from harnessweaver.engine.lifecycle.starting import Start, new_run
from harnessweaver.engine.tools import governor
from harnessweaver.support.jsonsafe import to_json

if TYPE_CHECKING:
    from harnessweaver.engine.lifecycle.runtime import Runtime

_APPROVAL_STEP = 7


async def authorize(
    runtime: Runtime, start: Start, tool: str, args: Mapping[str, Any], labels: Labels
) -> ToolVerdict:
    run = await new_run(runtime, start, checks_input=False)
    run.env = run.env.model_copy(update={"labels": labels})
    call, token = ToolCall(id="dry_run", name=tool, arguments=to_json(args)), secrets.token_hex(12)
    with serving(run):
        try:
            # As if the caller held the tool, so that no server of it is contacted.
            assessment = await governor.assess(run, call, token, has_backend=tool in run.plan.tools)
        except RunBlocked as block:
            step, code = block.details.get("step", 6), block.details.get("code")
            return ToolVerdict(decision="block", step=step, code=code, reason=block.message)
        await governor.give_back(run, assessment, token)
    if not assessment.demands:
        return ToolVerdict(decision="allow", step=_APPROVAL_STEP, reason="No step objects")
    return ToolVerdict(
        decision="require_approval",
        step=_APPROVAL_STEP,
        code="approval_required",
        reason="; ".join(each.reason for each in assessment.demands),
        approver_role=next((each.role for each in assessment.demands if each.role), None),
    )
