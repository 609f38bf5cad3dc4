"""Steps 8 and 9 of the governor: call a tool once, then sanitize, cut and label its result."""

import asyncio
import json
import time
from dataclasses import dataclass, field
from typing import Self

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import SpecError, ToolError
from harnessweaver.contract.hooks import ToolResultEvent
from harnessweaver.contract.running import ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.controls.redaction import builtin_guard, redact
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import CodeExited, describe, is_leaked_cancellation
from harnessweaver.engine.state.meter import Use
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.engine.state.writes import idempotency_key
from harnessweaver.engine.tools.messages import message_in, message_of, shown_message
from harnessweaver.engine.tools.transports import (
    Delivery,
    Transport,
    UnknownOutcome,
    build_transport,
)
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.timeouts import within

_SANITIZERS = {"pii_redact": "pii.regex", "strip_instructions": "injection.heuristic"}
_MOST_BYTES_PER_CHARACTER = 4


def transport_of(plan: Plan, tool: Tool) -> Transport:
    stand_in = plan.components.overrides.tools.get(tool.name)
    return plan.components.for_tool(
        tool.name, lambda: build_transport(tool.manifest, plan.spec, handler=stand_in)
    )


async def sanitized(run: Run, tool: Tool, output: Json) -> Json:
    for name in tool.rules.output.sanitize:
        guard = builtin_guard(run.plan.spec, run.plan.components, _SANITIZERS[name])
        output = await redact(output, [guard], run.env)
    return output


@dataclass
class Invocation:
    step: Step
    call: ToolCall
    tool: Tool
    backend: ToolBackend | None
    edited: bool = False
    started: float = field(default_factory=time.perf_counter)

    @classmethod
    def resumed(cls, step: Step, proposed: ToolCall, backend: ToolBackend | None) -> Self:
        """A write that was under way, with the arguments that the gate let through then."""
        intent = step.record.value_of(f"start{step.record.open_attempts[0].number}") or {}
        call = proposed.model_copy(update=intent.get("call", {}))
        tool = step.run.plan.tools.get(call.name) or Tool.without_manifest(call.name)
        return cls(step, call, tool, backend, edited=intent.get("edited", False))

    @property
    def key(self) -> str:
        return idempotency_key(self.step.run.id, self.step.record)

    @property
    def is_idempotent(self) -> bool:
        if self.tool.rules.idempotent:
            return True
        return self.backend is None and transport_of(self.step.run.plan, self.tool).takes_key

    async def read(self) -> None:
        """Make a call that changes nothing, and so may be repeated if it is cut short."""
        await self.step.run.writer.flush()
        fault_point("tool.before")
        try:
            output = await self.attempt(Delivery())
        except Exception as error:
            self.step.run.state.check_not_halted()
            await self.fail(error)
        else:
            fault_point("tool.after")
            await self.succeed(output)

    async def attempt(self, delivery: Delivery) -> Json:
        """Raises what the tool raises, or TimeoutError."""
        run = self.step.run
        self.started = time.perf_counter()
        if (output := self._rehearsed()) is not LIVE:
            return to_json(output)
        with run.host.telemetry.tool(self.call, self.tool.info) as span:
            if self.backend is not None:
                calling = self.backend(to_json(self.call.arguments))
            else:
                transport = transport_of(run.plan, self.tool)
                calling = transport.call(self.call.arguments, self.key, run.env, delivery=delivery)
            try:
                output = to_json(await within(self.tool.rules.timeout.total_seconds(), calling))
            except (SystemExit, asyncio.CancelledError) as error:
                if not (isinstance(error, SystemExit) or is_leaked_cancellation(error)):
                    raise
                raise run.state.stop(CodeExited(error, f"The tool {self.tool.name}")) from None
            span.finish(await run.controls.captured(output))
        return output

    def _rehearsed(self) -> Json:
        state, record = self.step.run.state, self.step.record
        if state.rehearsal is None:
            return LIVE
        # Nothing says what a tool without a manifest does.
        may_write = bool(record.attempts) or self.tool.name not in self.step.run.plan.tools
        return state.rehearsal.tool_output(
            state, record, self.call, may_write=may_write, edited=self.edited
        )

    async def fail(self, error: BaseException) -> None:
        """The model learns the exception's type, and any message that the tool meant for it."""
        run, message = self.step.run, message_of(error)
        kind = "TimeoutError" if isinstance(error, TimeoutError) else type(error).__name__
        reason = kind if isinstance(error, ToolError | UnknownOutcome) else describe(error)
        if isinstance(error, SpecError):
            reason = error.message
        told: JsonObject = {"error": kind}
        flags = {"untrusted": False}
        if message:
            told["message"], flags = await self._prepared(message)
        try:
            result = await self._through_hook(told, is_error=True, **flags)
            # The timeline is shown the message only as the guards have left it.
            if shown := await shown_message(run, message_in(result.output)):
                reason = f"{reason}: {shown}"
        finally:
            details = {"place": self.step.place, "tool": self.tool.name}
            run.timeline.note("tool_error", details, reason=reason)
        self.step.finish(result.model_dump(exclude_defaults=True))

    async def succeed(self, output: Json) -> None:
        output, flags = await self._prepared(output)
        result = await self._through_hook(output, **flags)
        self.step.finish(result.model_dump(exclude_defaults=True))

    async def _prepared(self, output: Json) -> tuple[Json, dict[str, bool]]:
        """Sanitizes, cuts and labels what the tool said, and gives the result's flags with it."""
        run, rules = self.step.run, self.tool.rules.output
        output = await run.controls.from_outside(output, own=self.call.arguments)
        output = await sanitized(run, self.tool, output)
        output, truncated = _cut(output, run.plan.tool_output_limit(rules.max_bytes))
        untrusted = rules.label == "untrusted"
        run.state.label_result_of(self.tool.info, untrusted=untrusted)
        return output, {"untrusted": untrusted, "truncated": truncated}

    async def _through_hook(self, output: Json, **flags: bool) -> ToolResult:
        """The result as `tool.after` leaves it."""
        run = self.step.run
        arguments = await run.state.placeholders.conceal(self.call.arguments)
        edited_args = arguments if self.edited else None
        result = ToolResult(call_id=self.call.id, output=output, edited_args=edited_args, **flags)
        details = {
            "place": self.step.place,
            "tool": self.tool.name,
            "duration_ms": round((time.perf_counter() - self.started) * 1000, 1),
            "is_error": result.is_error,
            "truncated": result.truncated,
        }
        traced = run.timeline.hook(HookPoint.TOOL_AFTER, details)
        try:
            if run.plan.chains[HookPoint.TOOL_AFTER]:
                call = self.call
                if arguments is not call.arguments:
                    call = call.model_copy(update={"arguments": arguments})
                event = ToolResultEvent(call=call, tool=self.tool.info, result=result)
                left = await run.controls.through(HookPoint.TOOL_AFTER, event)
                if left is not event:
                    changes = {"call_id": self.call.id, "output": to_json(left.result.output)}
                    result = left.result.model_copy(update=changes)
                    run.state.label(untrusted=result.untrusted)
            run.timeline.add_content(traced, await run.controls.captured(result.output))
        finally:
            # Until now it has counted against the budget as a call under way.
            run.state.meter.charge(Use(tool_calls=1))
        return result


def _cut(output: Json, limit: int) -> tuple[Json, bool]:
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    if len(text) * _MOST_BYTES_PER_CHARACTER <= limit or len(encoded := text.encode()) <= limit:
        return output, False
    return encoded[:limit].decode(errors="ignore"), True
