"""Tools with side effects: the intent is committed first, and a retry is never blind."""

from __future__ import annotations

import asyncio
import time
from typing import Literal

from harnessweaver.contract.base import JsonObject, format_duration
from harnessweaver.contract.errors import RunBlocked, ToolError
from harnessweaver.contract.requests import Demand
from harnessweaver.contract.running import ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.tools import governor
from harnessweaver.engine.tools.clearance import rate_token
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.engine.waits import asking

MAX_AUTOMATIC_ATTEMPTS = 3
_RETRY_PAUSE_SECONDS = 0.25
_CRASH = "was cut short when its process stopped"


class OutcomeUnknown(Exception):
    """What the model is told of, under `on_error: tell_model`, when a crash left no exception."""


def attempts_at(slot: Slot) -> list[int]:
    """The numbers of the attempts that may have reached the outside world."""
    return [n for n in range(_intents_at(slot)) if slot.part(f"unstarted{n}") is None]


def _intents_at(slot: Slot) -> int:
    count = 0
    while slot.part(f"start{count}"):
        count += 1
    return count


def interrupted(slot: Slot, call: ToolCall, backend: ToolBackend | None) -> Invocation:
    """The call that was under way, with the arguments that were cleared for it then."""
    intent = slot.part(f"start{attempts_at(slot)[0]}")
    changes = (intent.value if intent else None) or {}
    call = call.model_copy(update=changes.get("call", {}))
    tool = slot.run.plan.tools.get(call.name) or Tool.without_manifest(call.name)
    return Invocation(slot, call, tool, backend, edited=changes.get("edited", False))


class SideEffect:
    def __init__(self, invocation: Invocation, proposed: ToolCall) -> None:
        self._invocation = invocation
        self._proposed = proposed
        self._slot = invocation.slot
        self._run = invocation.slot.run
        self._error: BaseException = OutcomeUnknown()

    async def perform(self) -> ToolResult:
        result = None if attempts_at(self._slot) else await self._attempt(is_certain=True)
        while result is None:
            result = await self._settle_unknown(attempts_at(self._slot))
        return result

    async def _attempt(self, *, is_certain: bool) -> ToolResult | None:
        """None if the outcome is unknown. `is_certain`: no earlier attempt can have succeeded."""
        number = await self._commit_intent()
        fault_point("effect.before")
        try:
            output = await self._invocation.attempt()
        except asyncio.CancelledError:
            await self._mark_unknown(number, "was cancelled while it ran")
            raise
        except Exception as error:
            fault_point("effect.after")
            if error is self._run.halt and self._run.rehearsal is not None:
                await self._note("not_started")
                raise
            if isinstance(error, ToolError) and is_certain:
                await self._note("failed")
                return await self._invocation.failed(error)
            self._error = error
            await self._mark_unknown(number, self._why(error))
            return None
        fault_point("effect.after")
        await self._note("done")
        return await self._invocation.succeeded(output)

    async def _commit_intent(self) -> int:
        slot, invocation = self._slot, self._invocation
        number = _intents_at(slot)
        changes: JsonObject = {"edited": True} if invocation.edited else {}
        if invocation.call is not self._proposed and invocation.call != self._proposed:
            changes["call"] = invocation.call.model_dump(include={"name", "arguments"})
        slot.record_part(f"start{number}", "intent", changes or None)
        try:
            began = time.monotonic()
            await self._run.flush()
            # A process that stood still for this long may have been taken over since the commit.
            if time.monotonic() - began >= self._run.runtime.store.lease_time.total_seconds():
                await self._run.flush()
        except BaseException:
            slot.record_part(f"unstarted{number}", "unstarted")
            if self._run.writer.failure is None:
                await self._note("not_started")
                if not attempts_at(slot):
                    store = self._run.runtime.store
                    await self._run.patiently(lambda: store.release_rate(rate_token(slot)))
            raise
        return number

    async def _settle_unknown(self, attempts: list[int]) -> ToolResult | None:
        slot, invocation, number = self._slot, self._invocation, attempts[-1]
        if slot.part(f"unknown{number}") is None:
            await self._mark_unknown(number, _CRASH)
        asked = [r for r in asking.requests_at(slot, "unknown_outcome") if r.round == number]
        if asked:
            decision = await asking.take_answer(slot, asked[-1])
            if decision is None:
                raise self._run.stop(asking.refusal(self._run, asked[-1], None))
            if decision.decision == "happened":
                await self._note("done")
                return await invocation.succeeded(decision.result)
            if decision.decision == "stop":
                message = (
                    f"{decision.approver.id} stopped the run, because it is not known whether "
                    f"{invocation.tool.name} went through."
                )
                raise self._run.stop(RunBlocked(message, code="outcome_unknown"))
            await self._check_again()
            return await self._attempt(is_certain=True)
        if len(attempts) < MAX_AUTOMATIC_ATTEMPTS and await self._may_retry():
            await self._run.pause(_RETRY_PAUSE_SECONDS * (len(attempts) - 1))
            return await self._attempt(is_certain=False)
        if invocation.tool.rules.on_error == "tell_model":
            return await invocation.failed(self._error)
        halt = await asking.ask(
            slot,
            [self._demand(number)],
            call=invocation.call,
            tool=invocation.tool,
            kind="unknown_outcome",
            round=number,
            idempotency_key=invocation.key,
        )
        # A run that can't wait must not be able to shrug this off and pay again.
        raise halt if slot.can_wait else self._run.stop(halt)

    async def _may_retry(self) -> bool:
        invocation = self._invocation
        known = invocation.backend is not None or invocation.call.name in self._run.plan.tools
        if not (known and invocation.is_idempotent):
            return False
        try:
            await self._check_again()
        except RunBlocked:
            self._run.check_not_halted()
            return False
        return True

    async def _check_again(self) -> None:
        call, has_backend = self._invocation.call, self._invocation.backend is not None
        await self._run.admit(call.name)
        await governor.check_rules(self._run, call, has_backend=has_backend)

    def _demand(self, number: int) -> Demand:
        """Whoever had to approve the call, or would have for a larger one, says what happened."""
        tool, mark = self._invocation.tool, self._slot.part(f"unknown{number}")
        approvals = [stored.request for stored in asking.requests_at(self._slot)]
        roles = [request.approver_role for request in approvals[:1]]
        roles.append(tool.rules.approval.approver_role if tool.rules.approval else None)
        reason = (
            f"{tool.name} {mark.value if mark else _CRASH}, so it is not known whether it went "
            "through. The first attempt may still be alive: check before running it again"
        )
        role = next(filter(None, roles), None)
        wish = asking.demand(self._run, "governor", reason, role)
        return wish.model_copy(update={"quorum": 1})

    def _why(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return (
                f"timed out (its limit is {format_duration(self._invocation.tool.rules.timeout)})"
            )
        return f"raised {describe(error)}"

    async def _mark_unknown(self, number: int, why: str) -> None:
        self._slot.record_part(f"unknown{number}", "unknown", why)
        await self._note("unknown", reason=f"{self._invocation.tool.name} {why}")

    async def _note(
        self, outcome: Literal["done", "failed", "unknown", "not_started"], **fields: str
    ) -> None:
        invocation = self._invocation
        details = {
            "place": self._slot.place,
            "tool": invocation.tool.name,
            "key": invocation.key,
            "arguments": await self._run.redacted(invocation.call.arguments),
            "outcome": outcome,
        }
        self._run.timeline.note("side_effect", details, source="runtime", **fields)
