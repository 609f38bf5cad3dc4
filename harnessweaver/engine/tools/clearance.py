"""Takes a tool call through `tool.before` and the governor, up to step 7: approval."""

from dataclasses import dataclass

from harnessweaver.contract.approvals import ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import HookPoint, TraceKind
from harnessweaver.contract.errors import RunBlocked
from harnessweaver.contract.hooks import ToolCallEvent
from harnessweaver.contract.requests import Demand, StoredRequest, Vote, unmet
from harnessweaver.contract.tools import ToolCall, ToolInfo, ToolResult
from harnessweaver.engine.controls.bus import SILENCE, Fired, halt_on
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.tools import governor
from harnessweaver.engine.tools.governor import Assessment
from harnessweaver.engine.waits import asking
from harnessweaver.support.jsonsafe import digest_of, to_json


@dataclass(slots=True)
class Cleared:
    """A call that may run now, with exactly these arguments."""

    call: ToolCall
    assessment: Assessment
    edited: bool = False


def call_digest(call: ToolCall) -> str:
    return digest_of(["tool", call.name, call.arguments])


def rate_token(slot: Slot) -> str:
    return f"{slot.run.id}:{slot.place}"


async def clear(slot: Slot, call: ToolCall, *, has_backend: bool) -> Cleared | ToolResult:
    """A ToolResult is what the model is told instead. Raises if the run halts or must wait."""
    run = slot.run
    if (call.id, call.name) in run.unoffered and call.name not in run.plan.task.tools:
        reason = f"The model called {governor.shown(call.name)}, which it was not offered."
        raise run.blocked("governor", "tool_not_offered", reason, step=1)
    if call.malformed:
        run.timeline.note("tool_error", {"place": slot.place}, reason="Malformed arguments")
        return _error(call, "MalformedArguments", "The arguments were not a complete JSON object.")
    asked = asking.requests_at(slot)
    if not asked:
        return await _clear_with(slot, call, has_backend=has_backend)
    last = asked[-1]
    decision = await asking.take_answer(slot, last)
    if decision is None or decision.decision == "reject":
        return _refused(slot, call, last, decision)
    edits = [vote.edited_args for each in asked for vote in each.votes if vote.decision == "edit"]
    if edits:
        call = call.model_copy(update={"arguments": edits[-1]})
    cleared = await _clear_with(slot, call, last, decision, has_backend=has_backend)
    if isinstance(cleared, Cleared):
        cleared.edited = bool(edits)
    return cleared


async def _clear_with(
    slot: Slot,
    proposed: ToolCall,
    last: StoredRequest | None = None,
    decision: ApprovalDecision | None = None,
    *,
    has_backend: bool,
) -> Cleared | ToolResult:
    run = slot.run
    is_edit = decision is not None and decision.decision == "edit"
    # Nobody but the editor has seen edited arguments, so middleware first judges them afresh.
    settled = last is not None and not is_edit and not unmet(last.demands, last.votes)
    call, fired = await _before(slot, proposed, decision if settled else None)
    if last is not None:
        _check_tool_is_unchanged(run, call, last)
    assessment = await governor.assess(run, call, rate_token(slot), has_backend=has_backend)
    try:
        demands = [*asking.demands_of(run, fired), *assessment.demands]
        votes: tuple[Vote, ...] = ()
        if last is not None and call_digest(call) == call_digest(_agreed_call(last)):
            votes = last.votes
        elif last is not None:
            # Middleware changed the call after it was approved; the approval doesn't stretch.
            demands = list({each.source: each for each in (*last.demands, *demands)}.values())
        if not unmet(demands, votes):
            halt_on(run, fired.once_approved)
            if is_edit:
                await _confirm_edit(slot, proposed, call, decision)
            if last is not None:
                _trace_step_seven(run, "continue", "approved", slot)
            return Cleared(call, assessment)
        if call_digest(call) in run.progress.rejected:
            await governor.give_back(run, assessment, rate_token(slot))
            return _error(call, "ApprovalRejected", "This call was rejected earlier in this run.")
        # Nobody is asked about a call that the run couldn't afford anyway.
        run.check_budget("tool_calls")
        for wish in assessment.demands:
            _trace_step_seven(run, "suspend", "approval_required", slot, wish)
        number = 0 if last is None else last.round + 1
        raise await asking.ask(
            slot, demands, votes=votes, call=call, tool=assessment.tool, round=number
        )
    except BaseException:
        await governor.give_back(run, assessment, rate_token(slot))
        raise


async def _before(
    slot: Slot, call: ToolCall, approval: ApprovalDecision | None
) -> tuple[ToolCall, Fired]:
    run = slot.run
    details = {"place": slot.place, "tool": governor.shown(call.name)}
    run.timeline.hook(
        HookPoint.TOOL_BEFORE, {**details, "content": await run.captured(call.arguments)}
    )
    if not run.plan.chains[HookPoint.TOOL_BEFORE]:
        return call, SILENCE
    known = run.plan.tools.get(call.name)
    event = ToolCallEvent(
        call=call.model_copy(deep=True),
        tool=known.info if known else ToolInfo(name=call.name),
        approval=approval,
    )
    fired = await run.fire(HookPoint.TOOL_BEFORE, event)
    if not fired.suspensions:
        halt_on(run, fired)
    left = fired.event.call
    call = ToolCall(id=call.id, name=left.name, arguments=to_json(left.arguments))
    return call, fired


async def _confirm_edit(
    slot: Slot, proposed: ToolCall, agreed: ToolCall, decision: ApprovalDecision | None
) -> None:
    """Show middleware the approval, as it is shown for a call that wasn't edited."""
    if slot.run.plan.chains[HookPoint.TOOL_BEFORE]:
        call, fired = await _before(slot, proposed, decision)
        halt_on(slot.run, fired.once_approved)
        if call_digest(call) != call_digest(agreed):
            reason = "Middleware changed the call after it was approved."
            raise slot.run.blocked("governor", "approval_mismatch", reason, step=7)


def _agreed_call(stored: StoredRequest) -> ToolCall:
    call, vote = stored.request.call, stored.votes[-1]
    assert call is not None
    if vote.decision == "edit":
        return call.model_copy(update={"arguments": vote.edited_args})
    return call


def _check_tool_is_unchanged(run: Run, call: ToolCall, stored: StoredRequest) -> None:
    tool = run.plan.tools.get(call.name)
    if tool is not None and tool.offer.input_schema != stored.input_schema:
        reason = (
            f"The schema of {tool.name} changed while the run waited, so the approval no longer "
            "covers the call. Start a new run."
        )
        raise run.stop(run.blocked("governor", "digest_mismatch", reason, step=1))


def _refused(
    slot: Slot, call: ToolCall, stored: StoredRequest, decision: ApprovalDecision | None
) -> ToolResult:
    run = slot.run
    halt = asking.refusal(run, stored, decision)
    if run.plan.approvals.on_reject == "block" or not isinstance(halt, RunBlocked):
        raise run.stop(halt)
    refused = {call_digest(call), call_digest(stored.request.call or call)}
    run.progress.rejected = tuple(sorted({*run.progress.rejected, *refused}))
    return _error(call, "ApprovalRejected", halt.message)


def _error(call: ToolCall, error: str, reason: str) -> ToolResult:
    output = {"error": error, "reason": reason}
    return ToolResult(call_id=call.id, output=output, is_error=True, untrusted=False)


def _trace_step_seven(
    run: Run, outcome: str, code: str, slot: Slot, wish: Demand | None = None
) -> None:
    about: JsonObject = {"band": wish.band, "reason": wish.reason} if wish else {}
    run.timeline.add(
        TraceKind.OUTCOME,
        wish.source if wish else "governor",
        {"step": 7, "place": slot.place},
        hook=HookPoint.TOOL_BEFORE,
        outcome=outcome,
        code=code,
        **about,
    )
