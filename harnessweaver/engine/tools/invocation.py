"""Step 8 and step 9 of the governor: call a tool once, then sanitize, cut and label its result."""

import json
import time
from dataclasses import dataclass, field

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import SpecError, ToolError
from harnessweaver.contract.hooks import ToolResultEvent
from harnessweaver.contract.running import ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.redaction import builtin_guard, redact
from harnessweaver.engine.run.rehearsal import LIVE
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.state.unsettled import idempotency_key
from harnessweaver.engine.tools.transports import Transport
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.timeouts import within

_SANITIZERS = {"pii_redact": "pii.regex", "strip_instructions": "injection.heuristic"}
_MOST_BYTES_PER_CHARACTER = 4


@dataclass
class Invocation:
    slot: Slot
    call: ToolCall
    tool: Tool
    backend: ToolBackend | None
    edited: bool = False
    started: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        self.key = idempotency_key(self.slot.run.id, self.slot.place)

    @property
    def transport(self) -> Transport:
        plan = self.slot.run.plan
        return plan.components.transport(plan.spec, self.tool.manifest)

    @property
    def is_idempotent(self) -> bool:
        return self.tool.rules.idempotent or (self.backend is None and self.transport.takes_key)

    async def attempt(self) -> Json:
        """Raises what the tool raises, or TimeoutError."""
        run = self.slot.run
        self.started = time.perf_counter()
        if run.rehearsal is not None and (output := run.rehearsal.tool_output(self)) is not LIVE:
            return to_json(output)
        with run.runtime.telemetry.tool(self.call, self.tool.info) as span:
            if self.backend is not None:
                calling = self.backend(to_json(self.call.arguments))
            else:
                calling = self.transport.call(self.call.arguments, self.key, run.env)
            output = to_json(await within(self.tool.rules.timeout.total_seconds(), calling))
            span.finish(await run.captured(output))
        return output

    async def failed(self, error: BaseException) -> ToolResult:
        """The model learns the exception's type. Its text may hold anything, so it isn't told."""
        kind = "TimeoutError" if isinstance(error, TimeoutError) else type(error).__name__
        reason = kind if isinstance(error, ToolError) else describe(error)
        if isinstance(error, SpecError):
            reason = error.message
        details = {"place": self.slot.place, "tool": self.tool.name}
        self.slot.run.timeline.note("tool_error", details, reason=reason)
        return await self._after({"error": kind}, is_error=True, untrusted=False)

    async def succeeded(self, output: Json) -> ToolResult:
        run, rules = self.slot.run, self.tool.rules.output
        for name in rules.sanitize:
            guard = builtin_guard(run.plan.spec, run.plan.components, _SANITIZERS[name])
            output = await redact(output, [guard], run.env)
        limit = run.plan.tool_output_limit(rules.max_bytes)
        output, truncated = _cut(output, limit)
        untrusted = rules.label == "untrusted"
        run.label_result_of(self.tool.info, untrusted=untrusted)
        return await self._after(output, untrusted=untrusted, truncated=truncated)

    async def _after(self, output: Json, **flags: bool) -> ToolResult:
        run = self.slot.run
        edited_args = self.call.arguments if self.edited else None
        result = ToolResult(call_id=self.call.id, output=output, edited_args=edited_args, **flags)
        details = {
            "place": self.slot.place,
            "tool": self.tool.name,
            "duration_ms": round((time.perf_counter() - self.started) * 1000, 1),
            "is_error": result.is_error,
            "truncated": result.truncated,
        }
        run.progress.tool_calls += 1
        traced = run.timeline.hook(HookPoint.TOOL_AFTER, details)
        if run.plan.chains[HookPoint.TOOL_AFTER]:
            event = ToolResultEvent(call=self.call, tool=self.tool.info, result=result)
            left = await run.through(HookPoint.TOOL_AFTER, event)
            if left is not event:
                changes = {"call_id": self.call.id, "output": to_json(left.result.output)}
                result = left.result.model_copy(update=changes)
                run.label(untrusted=result.untrusted)
        run.timeline.add_content(traced, await run.captured(result.output))
        return result


def _cut(output: Json, limit: int) -> tuple[Json, bool]:
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    if len(text) * _MOST_BYTES_PER_CHARACTER <= limit or len(encoded := text.encode()) <= limit:
        return output, False
    return encoded[:limit].decode(errors="ignore"), True
