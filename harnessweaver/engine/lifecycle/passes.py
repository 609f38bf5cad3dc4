"""One pass of a run: it takes the lease, runs the code from its top, and gives the lease up."""

import asyncio
import contextvars
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import HarnessError, ValidationFailed
from harnessweaver.engine.calls import models, stages
from harnessweaver.engine.lifecycle import family, threads
from harnessweaver.engine.lifecycle.context import Context
from harnessweaver.engine.lifecycle.ending import Ending, conclude
from harnessweaver.engine.lifecycle.retrying import take_up_retry
from harnessweaver.engine.lifecycle.services import serving
from harnessweaver.engine.lifecycle.standstill import StandstillWatch
from harnessweaver.engine.lifecycle.unsettled import withdraw_questions
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope
from harnessweaver.engine.state.branches import start_root
from harnessweaver.engine.state.halts import Cancelled, Released
from harnessweaver.engine.waits.kinds import take_up_answers
from harnessweaver.support.jsonsafe import to_json


class Pass:
    def __init__(self, run: Run, *, outlives_caller: bool = False) -> None:
        self._run = run
        # Whether anyone has been told of the run but the caller who now awaits it.
        self._outlives_caller = outlives_caller
        self._raised: BaseException | None = None
        self._ending: Ending | None = None

    async def drive(self) -> Ending:
        """Execute the task's runner from its top, or its resume point, against the journal."""
        async with self._holding(is_inline=False) as scope:
            code = start_root(self._run.calls.root, _execute(scope))
            await StandstillWatch(self._run, code).await_code()
        assert self._ending is not None
        return self._ending

    @asynccontextmanager
    async def inline(self, *, has_input: bool) -> AsyncIterator[Context]:
        """A run around the caller's own code. It is recorded, and what stops it is raised."""
        run = self._run
        async with self._holding(is_inline=True) as scope:
            await run.admit()
            await threads.take_turn(run)
            await stages.admit_input(run, has_input=has_input)
            await run.writer.flush()
            yield Context(scope)
        if self._ending is not None and not self._ending.result.ok:
            raise self._raised or run.state.halt or Cancelled()

    @asynccontextmanager
    async def _holding(self, *, is_inline: bool) -> AsyncIterator[Scope]:
        """However the block ends, the run is concluded."""
        run, state, task = self._run, self._run.state, asyncio.current_task()
        assert task is not None
        scope, cancellations = Scope(run), task.cancelling()
        with (
            run.host.leases.holding(run),
            serving(run, scope),
            run.host.telemetry.run(run.env, state.progress.traceparent) as span,
        ):
            if span.traceparent is not None:
                state.progress.traceparent = span.traceparent
                state.env = state.env.model_copy(update={"trace_id": span.trace_id})
            _note_start(run)
            alarm = asyncio.timeout(None)
            try:
                async with alarm:
                    _set(alarm, run)
                    try:
                        yield scope
                    finally:
                        run.calls.alarm = None
            except BaseException as error:
                # A CancelledError that nobody sent to this task came from the task's own code.
                is_callers = is_inline or task.cancelling() > cancellations
                if isinstance(error, KeyboardInterrupt) or (is_callers and _is_exit(error)):
                    await self._conclude_without_caller(None)
                    raise
                self._raised = state.out_of_time() if alarm.expired() else error
            self._ending = await self._conclude()
            span.finish(self._ending.result)
            run.host.telemetry.outcome(run.env, self._ending.result)

    async def _conclude(self) -> Ending:
        concluding = asyncio.create_task(conclude(self._run, self._raised))
        try:
            return await asyncio.shield(concluding)
        except asyncio.CancelledError:
            await self._conclude_without_caller(concluding)
            raise

    async def _conclude_without_caller(self, concluding: asyncio.Task[Ending] | None) -> None:
        """Whoever awaited the run has gone. One that was acknowledged must go on later.

        The last commit is made however often the caller is cancelled, or the lease would stay.
        """
        self._run.interrupt(Released() if self._outlives_caller else Cancelled())
        self._run.writer.patience.is_endless = False
        concluding = concluding or asyncio.create_task(conclude(self._run, None))
        while not concluding.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([concluding])
        with suppress(HarnessError):
            concluding.result()


def _is_exit(error: BaseException) -> bool:
    return isinstance(error, asyncio.CancelledError) or not isinstance(error, Exception)


def _set(alarm: asyncio.Timeout, run: Run) -> None:
    run.calls.alarm = alarm
    if (left := run.env.remaining()) is not None:
        when = asyncio.get_running_loop().time() + left.total_seconds()
        # A cancelled timer lingers in the loop with its context, which would keep the run alive.
        contextvars.Context().run(alarm.reschedule, when)


def _note_start(run: Run) -> None:
    progress = run.state.progress
    # A holder that never got as far as a commit leaves no sign but the count.
    was_taken_over = run.crashes not in (0, progress.crashes)
    progress.crashes = run.crashes
    if progress.started_at is None:
        progress.started_at = run.host.clock.now().isoformat()
    elif run.state.stored.record.status == RunStatus.RUNNING:
        was_taken_over = True
    if was_taken_over:
        reason = "The process that held this run stopped, or some code blocked the event loop there"
        run.timeline.note("recovered", reason=reason)
        run.host.telemetry.taken_over()
    run.timeline.event("status", RunStatus.RUNNING)


async def _execute(scope: Scope) -> None:
    run, state, context = scope.run, scope.run.state, Context(scope)
    await run.admit()
    await threads.take_turn(run)
    await stages.admit_input(run)
    take_up_retry(state)
    await withdraw_questions(run)
    await take_up_answers(run)
    await family.rejoin(run)
    returned = await run.plan.runner.execute(
        context, to_json(state.input), context.take_resume_point()
    )
    state.check_not_halted()
    is_checked = state.output.is_released and to_json(returned) == state.output.value
    if not (run.is_suspended or is_checked):
        await _release(scope, returned)


async def _release(scope: Scope, output: Any, attempt: int = 0) -> None:
    """The output stage, for a runner that left it to us. Only a model's own words are repaired."""
    source = scope.run.state.output.sources.get(output) if isinstance(output, str) else None
    try:
        await stages.check_output(scope, output, attempt, may_repair=source is not None)
    except ValidationFailed as rejection:
        if source is None:
            raise
        request, response = source
        messages = (*request.messages, *response.repair_turn(rejection.message))
        repaired = await models.generate(scope, request.model_copy(update={"messages": messages}))
        await _release(scope, repaired.text, attempt + 1)
