"""A turn's tool calls: they are made in order, and those that need a person ask at once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from harnessweaver.contract.errors import RunEscalated, RunSuspended
from harnessweaver.contract.running import ToolBackend
from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.run.step import Scope, Step
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.tools.approvals import call_digest
from harnessweaver.engine.tools.gate import make_call
from harnessweaver.support.jsonsafe import to_json

# The part of a call's record that keeps its name and arguments for the history of a conversation.
FOR_HISTORY = "for_history"


async def call_tools(
    scope: Scope, calls: Sequence[ToolCall], backend: ToolBackend | None = None
) -> list[ToolResult]:
    finished: dict[Step, ToolResult] = {}
    try:
        for call in calls:
            step, call = _step_for(scope, call)
            result = await step.complete(partial(make_call, proposed=call, backend=backend))
            finished[step] = ToolResult.model_validate({**result, "call_id": call.id})
            if scope.run.state.progress.is_in_order and not step.is_nested:
                await _keep_for_history(step, call)
            if "child_escalated" in step.record.parts:
                message = f"A run that {call.name} started needs a person, and a tool can't wait."
                raise scope.run.state.stop(RunEscalated(message, code="approval_required"))
    except (RunSuspended, asyncio.CancelledError) as error:
        if not isinstance(error, asyncio.CancelledError):
            for later in calls[len(finished) + 1 :]:
                await ask_ahead(scope, later, backend)
        # The caller gets none of the turn's results, so it will ask for all of them again.
        for step in reversed(finished):
            step.give_back()
        raise
    return list(finished.values())


async def _keep_for_history(step: Step, call: ToolCall) -> None:
    run, arguments = step.run, call.arguments
    if FOR_HISTORY in step.record.parts:
        return
    if (call.id, call.name) not in run.calls.turns:
        # A handler's own arguments have passed no guard, and may hold the input's secrets.
        has_secrets = bool(run.state.progress.withheld_input)
        arguments = {} if has_secrets else await run.controls.redacted(arguments)
    step.add_part(FOR_HISTORY, FOR_HISTORY, {"name": call.name, "arguments": arguments})


async def ask_ahead(scope: Scope, call: ToolCall, backend: ToolBackend | None) -> None:
    """Open a later call's request now, though the call itself waits for its turn."""
    if scope.run.host.has_port_only_store:
        return
    step, call = _step_for(scope, call)
    if not step.record.is_finished:
        with suppress(RunSuspended), step.running(asks_ahead=True):
            await make_call(step, call, backend, only_asks=True)


def _step_for(scope: Scope, call: ToolCall) -> tuple[Step, ToolCall]:
    """The digest is of the call as it was proposed, before middleware and edits."""
    plain = call.model_copy(update={"arguments": to_json(call.arguments)})
    return Step(scope, Call("tool", call_digest(plain))), plain
