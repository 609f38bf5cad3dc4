"""One stretch of a run, from taking its lease to giving it up."""

import asyncio
import contextvars
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import HarnessError, ValidationFailed
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import offline
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.services import current_services
from harnessweaver.engine.calls import modelcalls
from harnessweaver.engine.calls.stages import admit_input
from harnessweaver.engine.lifecycle.context import Context, current_context
from harnessweaver.engine.lifecycle.ending import conclude
from harnessweaver.engine.run.run import NOT_CHECKED, Run
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.halts import Cancelled, Released
from harnessweaver.engine.state.journal import enclosing_slot
from harnessweaver.engine.state.variables import setting
from harnessweaver.spec.model.sections import Selection
from harnessweaver.support.jsonsafe import to_json


class RunServices:
    """What the providers that a run calls may borrow from it."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def context_ids(self) -> frozenset[str]:
        return frozenset(self._run.progress.context_ids)

    async def generate(self, request: ModelRequest) -> ModelResponse:
        run = self._run
        request = modelcalls.resolved(run, request)
        response = await modelcalls.send(run, request, modelcalls.answerer(run, None))
        answer = response.model_dump(exclude_defaults=True)
        recording.keep(run, "aside", answer, recording.question_digest(request))
        return response

    def provider(self, port: str, use: str, settings: JsonObject | None = None) -> Any:
        selection = Selection.model_validate({**(settings or {}), "use": use})
        return self._run.plan.components.get(self._run.plan.spec, port, selection)


def serving(run: Run, context: Context | None = None) -> AbstractContextManager[None]:
    """A block in which providers find this run's services."""
    return setting(
        {
            current_services: RunServices(run),
            current_context: context,
            enclosing_slot: None,
            offline: offline.get() or run.plan.components.overrides.offline,
        }
    )


@asynccontextmanager
async def stretch(run: Run) -> AsyncIterator[Context]:
    """However the block ends, the run is concluded, and `run.result` says how."""
    context = Context(run)
    runtime = run.runtime
    with (
        runtime.leases.holding(run),
        serving(run, context),
        runtime.telemetry.run(run.env, run.progress.traceparent) as span,
    ):
        if span.traceparent is not None:
            run.progress.traceparent = span.traceparent
            run.env = run.env.model_copy(update={"trace_id": span.trace_id})
        _note_start(run)
        left = run.env.remaining()
        alarm = asyncio.timeout(None)
        try:
            async with alarm:
                if left is not None:
                    # A cancelled timer lingers in the loop with its context, which holds the run.
                    when = asyncio.get_running_loop().time() + left.total_seconds()
                    contextvars.Context().run(alarm.reschedule, when)
                run.alarm = alarm
                try:
                    yield context
                finally:
                    run.alarm = None
        except BaseException as error:
            if not alarm.expired() and not isinstance(error, Exception):
                # Whoever awaited the run has gone. A run that was acknowledged must go on later.
                run.interrupt(Released() if run.outlives_caller else Cancelled())
                with suppress(HarnessError):
                    await conclude(run, None)
                raise
            run.raised = run.out_of_time() if alarm.expired() else error
        run.result = await conclude(run, run.raised)
        span.finish(run.result)


def _note_start(run: Run) -> None:
    if run.progress.started_at is None:
        run.progress.started_at = run.runtime.clock.now().isoformat()
    elif run.stored.record.status == RunStatus.RUNNING and not run.is_new:
        run.timeline.note("recovered", reason="The process that held this run stopped")
    run.timeline.event("status", RunStatus.RUNNING)


async def drive(run: Run) -> RunResult:
    """Execute the task's runner from its top, or its resume point, against the journal."""
    async with stretch(run) as context:
        await _execute(run, context)
    assert run.result is not None
    return run.result


async def _execute(run: Run, context: Context) -> None:
    await run.admit()
    await admit_input(run)
    returned = await run.plan.runner.execute(
        context, to_json(run.input), context.take_resume_point()
    )
    run.check_not_halted()
    is_checked = run.output is not NOT_CHECKED and to_json(returned) == run.output
    if not run.awaited and not is_checked:
        await _release(context, returned)


async def _release(context: Context, output: Any, attempt: int = 0) -> None:
    """The output stage, for a runner that left it to us. Only a model's own words are repaired."""
    source = context.run.answers.get(output) if isinstance(output, str) else None
    try:
        await context.check_output(output, attempt=attempt, may_repair=source is not None)
    except ValidationFailed as rejection:
        if source is None:
            raise
        request, response = source
        messages = (*request.messages, *response.repair_turn(rejection.message))
        repaired = await context.generate(request.model_copy(update={"messages": messages}))
        await _release(context, repaired.text, attempt + 1)


@asynccontextmanager
async def inline(run: Run, *, has_input: bool = False) -> AsyncIterator[Context]:
    """A run around the caller's own code. It is recorded, and what stops it is raised."""
    async with stretch(run) as context:
        await run.admit()
        await admit_input(run, has_input=has_input)
        await run.flush()
        yield context
    if run.result is not None and not run.result.ok:
        raise run.raised or run.halt or Cancelled()
