"""The gate: the governor's nine steps, through which every tool call passes from top to bottom.

A runner that makes its own calls (`RunContext.emit`) and `Harness.authorize` pass the first six,
and a call that is edited or tried again passes the first four once more. There is no other way in.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.running import ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolInfo, ToolResult
from harnessweaver.contract.totals import ShareState
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.tools import governor, mending, restoring
from harnessweaver.engine.tools.approvals import CallApproval
from harnessweaver.engine.tools.effects import Write
from harnessweaver.engine.tools.handover import Handover, to_client
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.engine.tools.rates import Reservation, limits_on, reserve_rate
from harnessweaver.engine.tools.totals import CallTotals
from harnessweaver.engine.waits import backstop
from harnessweaver.engine.waits.sessions import noting_write


@dataclass(slots=True)
class Assessment:
    tool: Tool
    # Who must agree before the call is made, beside those whom its running totals ask for.
    requirements: list[Requirement]
    rate: Reservation = field(default_factory=Reservation)


async def check_rules(
    run: Run,
    call: ToolCall,
    *,
    has_backend: bool,
    described_as: ToolInfo | None = None,
    may_mend: bool = False,
) -> Assessment:
    """Steps 1 to 4, which change nothing. Raises RunBlocked, or InvalidArguments if `may_mend`."""
    # 1. The tool is known, enabled and as it was pinned.
    tool = await governor.look_up(run, call.name, described_as, has_backend=has_backend)
    # 2. The arguments fit its schema, and a write isn't given a placeholder for a value.
    if tool.writes():
        restoring.refuse_unrestored(run, tool, call)
    governor.check_arguments(run, tool, call, may_mend=may_mend)
    # 3. Policy, the manifest, the tool's risk and the task may refuse, or ask for a person.
    requirements = await governor.apply_policy(run, tool, call)
    requirements += governor.standing_requirements(run, tool, call)
    # 4. So may the lethal trifecta.
    requirements += governor.check_trifecta(run, tool, call)
    return Assessment(tool, requirements)


async def assess(
    run: Run,
    call: ToolCall,
    reserved: AsyncExitStack,
    place: str,
    totals: CallTotals,
    *,
    has_backend: bool,
    described_as: ToolInfo | None = None,
    may_mend: bool = False,
) -> Assessment:
    """Steps 1 to 6. What they reserve is given back when `reserved` closes, unless it is kept."""
    assessment = await check_rules(
        run, call, has_backend=has_backend, described_as=described_as, may_mend=may_mend
    )
    # 5. The rate limits have room. A running total may refuse, or ask for a person.
    if limits := limits_on(run, assessment.tool):
        reserving = reserve_rate(run, assessment.tool, limits, place)
        assessment.rate = await reserved.enter_async_context(reserving)
    await reserved.enter_async_context(totals)
    await totals.read(assessment.tool, call)
    # 6. The judge may refuse, or ask for a person.
    assessment.requirements += await governor.consult_judge(run, assessment.tool, call)
    return assessment


async def make_call(
    step: Step, proposed: ToolCall, backend: ToolBackend | None, *, only_asks: bool = False
) -> None:
    """Take a call through all nine steps, and give its step the result.

    Raises if the run halts or must wait. With `only_asks` it goes no further than step 7, which
    opens the request of a call whose turn hasn't come yet.
    """
    run, has_backend = step.run, backend is not None
    recheck = partial(check_rules, run, has_backend=has_backend)
    kind = Handover if backend is to_client else Invocation
    if step.record.open_attempts:
        # It passed the gate on an earlier pass and was started, so only its outcome is in question.
        if not only_asks:
            await step.shielded(Write(kind.resumed(step, proposed, backend), recheck).perform)
        return
    if not only_asks:
        await run.admit(proposed.name)
    if kind is Handover:
        governor.screen_for_client(step, proposed)
    proposed = mending.without_refused_nulls(run.plan, proposed)
    totals = CallTotals.of(step)
    approval = CallApproval(step, proposed, totals)
    await approval.take_in_edits()
    if (refusal := governor.screen(step, proposed) or approval.refusal()) is not None:
        await _finish(step, refusal)
        return
    # Before anything is spent on it or anyone is asked: could it be an earlier write in a new form?
    if only_asks and backstop.in_the_way_of(run, step.record):
        return
    if (known := run.plan.tools.get(proposed.name)) is not None and known.writes():
        await backstop.hold_if_in_doubt(step, proposed)
    call = restoring.restore(run, await approval.fire_tool_before())

    async with AsyncExitStack() as reserved:
        may_mend = mending.may_be_mended(step, proposed)
        try:
            assessment = await assess(
                run, call, reserved, step.place, totals, has_backend=has_backend, may_mend=may_mend
            )
        except governor.InvalidArguments as invalid:
            await _finish(step, mending.ask_to_mend(step, proposed, invalid))
            return
        tool = assessment.tool
        is_risky = approval.is_needed(assessment.requirements) or bool(totals.readings)
        writes = tool.writes(needs_approval=is_risky)
        if writes:
            # Middleware may have named another tool, and a step may have asked for a person.
            restoring.refuse_unrestored(run, tool, call)
            await backstop.hold_if_in_doubt(step, proposed)

        # 7. Everyone whom a step required has approved exactly this call.
        if (refusal := await approval.obtain(call, tool, assessment.requirements)) is not None:
            await _finish(step, refusal)
            return
        if only_asks:
            return
        if writes:
            await backstop.check_still_wanted(step)
            await reserved.enter_async_context(noting_write(step, call))
        # Middleware and the judge take time, in which a switch may have been thrown.
        await run.admit(tool.name)
        run.controls.check_budget("tool_calls")
        reserved.enter_context(run.state.meter.under_way("tool_calls"))
        # Another call may have added to a running total since step 5, so that step 7 must ask.
        while not await totals.reserve():
            if (refusal := await approval.obtain(call, tool, assessment.requirements)) is not None:
                await _finish(step, refusal)
                return

        # 8. Execute, within the timeout. 9. Sanitize, cut and label the result.
        invocation = kind(step, call, tool, backend, edited=approval.is_edited)
        if writes:
            restoring.warn_of_plain_placeholders(run, call, step.place)
            # A write outlives a caller that is cancelled, so it takes its reservations along.
            write = Write(invocation, recheck, assessment.rate, reserved.pop_all(), totals)
            await step.shielded(write.perform)
        else:
            assessment.rate.keep()
            await totals.commit(ShareState.MADE)
            await invocation.read()


async def _finish(step: Step, refusal: ToolResult) -> None:
    # An approver, who saw the real values, may have quoted one in the reason for a rejection.
    output = await step.run.state.placeholders.conceal(refusal.output)
    step.finish(refusal.model_copy(update={"output": output}).model_dump(exclude_defaults=True))
