"""Step 7 of the governor: an approval covers one call, with exactly those arguments, once.

The `tool.before` hook is fired from here too, since middleware is shown the approval.
"""

from functools import partial

from harnessweaver.contract.approvals import ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import HookPoint, TraceKind
from harnessweaver.contract.hooks import ToolCallEvent
from harnessweaver.contract.requests import Requirement, StoredRequest, Vote, unmet
from harnessweaver.contract.tools import ToolCall, ToolInfo, ToolResult
from harnessweaver.engine.controls.bus import NO_OBJECTION, Fired
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.tools.governor import SOURCE, not_run, shown
from harnessweaver.engine.tools.restoring import take_in_edit
from harnessweaver.engine.tools.schema_changes import why_not_covered
from harnessweaver.engine.tools.totals import CallTotals
from harnessweaver.engine.waits.approval import Approval
from harnessweaver.engine.waits.requirements import Asking
from harnessweaver.engine.waits.wait import decision_on
from harnessweaver.support.jsonsafe import digest_of, to_json


def call_digest(call: ToolCall) -> str:
    return digest_of(["tool", call.name, call.arguments])


class CallApproval:
    """What people have said about one call. Making it raises while a request is still open."""

    def __init__(self, step: Step, proposed: ToolCall, totals: CallTotals) -> None:
        self._step = step
        self._totals = totals
        self._run = step.run
        asked = step.run.requests.of(step.place, "approval")
        self._last = asked[-1] if asked else None
        self._decision = decision_on(step.run, self._last) if self._last else None
        edits = [v.edited_args for each in asked for v in each.votes if v.decision == "edit"]
        self.is_edited = bool(edits)
        # The call as it was proposed, or as an approver last edited it.
        self._call = proposed.model_copy(update={"arguments": edits[-1]}) if edits else proposed
        self._fired = NO_OBJECTION
        self._edits = [partial(take_in_edit, proposed, edited or {}) for edited in edits]

    async def take_in_edits(self) -> None:
        for take_in in self._edits:
            await self._step.run.state.placeholders.assigning(take_in)

    def refusal(self) -> ToolResult | None:
        """What the model is told if the call was rejected, or if nobody answered in time."""
        run, last = self._run, self._last
        if last is None or (halt := Approval.refusal(run, last, self._decision)) is None:
            return None
        if Approval.verdict(run, last, self._decision) is not None:
            raise run.state.stop(halt)
        refused = {self._step.record.digest, call_digest(last.request.call or self._call)}
        run.state.progress.rejected = tuple(sorted({*run.state.progress.rejected, *refused}))
        return not_run(self._call, "ApprovalRejected", halt.message)

    async def fire_tool_before(self) -> ToolCall:
        """The call as middleware leaves it."""
        last = self._last
        # Nobody but the editor has seen edited arguments, so middleware first judges them afresh.
        is_settled = last and not self._is_an_edit and not unmet(last.requirements, last.votes)
        call, self._fired = await self._fire(self._decision if is_settled else None)
        tool = self._run.plan.tools.get(call.name)
        if last and tool and (why := why_not_covered(tool, last.input_schema, call.arguments)):
            halt = self._run.controls.blocked(SOURCE, "digest_mismatch", why, step=1)
            raise self._run.state.stop(halt)
        return call

    def is_needed(self, by_governor: list[Requirement]) -> bool:
        return bool(by_governor or self._fired.suspensions or self._last)

    async def obtain(
        self, call: ToolCall, tool: Tool, by_governor: list[Requirement]
    ) -> ToolResult | None:
        """None if the call may run. Otherwise ask, or return what the model is told instead."""
        run, last = self._run, self._last
        by_governor = [*by_governor, *self._totals.requirements]
        requirements = [*Asking(run, tool, call).required_by(self._fired), *by_governor]
        votes: tuple[Vote, ...] = ()
        if last is not None and call_digest(call) == call_digest(_agreed_call(last)):
            votes = self._totals.votes_that_stand(last)
        elif last is not None:
            # Middleware changed the call after it was approved, so all must be asked again.
            asking = {each.source for each in requirements}
            earlier = (each for each in last.requirements if each.source not in asking)
            requirements[:0] = [each.model_copy(update={"escalated": False}) for each in earlier]
        if not unmet(requirements, votes):
            run.controls.halt_on(self._fired.once_approved)
            if self._is_an_edit:
                await self._confirm_edit(call)
            if last is not None:
                self._trace("continue", "approved", **_rules_if_changed(last, requirements))
            return None
        if call_digest(call) in run.state.progress.rejected:
            return not_run(call, "ApprovalRejected", "This call was rejected earlier in this run.")
        # Nobody is asked about a call that the run couldn't afford anyway.
        run.controls.check_budget("tool_calls")
        for requirement in {each.source: each for each in by_governor}.values():
            self._trace("suspend", "approval_required", requirement)
        number = 0 if last is None else last.round + 1
        wait = Approval(
            requirements=requirements,
            votes=votes,
            call=call,
            tool=tool,
            round=number,
            totals=self._totals.readings,
        )
        raise await wait.begin(self._step)

    @property
    def _is_an_edit(self) -> bool:
        return self._decision is not None and self._decision.decision == "edit"

    async def _fire(self, approval: ApprovalDecision | None) -> tuple[ToolCall, Fired]:
        run, call = self._run, self._call
        content = await run.controls.captured(call.arguments)
        details = {"place": self._step.place, "tool": shown(call.name), "content": content}
        run.timeline.hook(HookPoint.TOOL_BEFORE, details)
        if not run.plan.chains[HookPoint.TOOL_BEFORE]:
            return call, NO_OBJECTION
        known = run.plan.tools.get(call.name)
        event = ToolCallEvent(
            call=call.model_copy(deep=True),
            tool=known.info if known else ToolInfo(name=call.name),
            approval=approval,
        )
        fired = await run.controls.fire(HookPoint.TOOL_BEFORE, event)
        if not fired.suspensions:
            run.controls.halt_on(fired)
        left = fired.event.call
        return ToolCall(id=call.id, name=left.name, arguments=to_json(left.arguments)), fired

    async def _confirm_edit(self, agreed: ToolCall) -> None:
        """Show middleware the approval, as it is shown for a call that wasn't edited."""
        if self._run.plan.chains[HookPoint.TOOL_BEFORE]:
            call, fired = await self._fire(self._decision)
            self._run.controls.halt_on(fired.once_approved)
            if call_digest(call) != call_digest(agreed):
                reason = "Middleware changed the call after it was approved."
                raise self._run.controls.blocked(SOURCE, "approval_mismatch", reason, step=7)

    def _trace(
        self, outcome: str, code: str, asker: Requirement | None = None, **details: object
    ) -> None:
        about: JsonObject = {"band": asker.band, "reason": asker.reason} if asker else {}
        self._run.timeline.add(
            TraceKind.OUTCOME,
            asker.source if asker else SOURCE,
            {"step": 7, "place": self._step.place, **details},
            hook=HookPoint.TOOL_BEFORE,
            outcome=outcome,
            code=code,
            **about,
        )


def _rules_if_changed(asked: StoredRequest, met: list[Requirement]) -> JsonObject:
    """After an edit or a new profile, the votes may have met other rules than the request names.

    The auditors' export reads these, and running the call again takes them.
    """
    if [(r.key, r.quorum) for r in met] == [(r.key, r.quorum) for r in asked.requirements]:
        return {}
    return {"rules": [each.model_dump(mode="json", exclude={"reason"}) for each in met]}


def _agreed_call(stored: StoredRequest) -> ToolCall:
    call, vote = stored.request.call, stored.votes[-1]
    assert call is not None
    if vote.decision == "edit":
        return call.model_copy(update={"arguments": vote.edited_args})
    return call
