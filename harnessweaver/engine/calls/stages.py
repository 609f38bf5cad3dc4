"""The input and output stages."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import (
    RunBlocked,
    RunEscalated,
    RunInterrupted,
    ValidationFailed,
)
from harnessweaver.contract.hooks import (
    STAGE_HOOKS,
    Continue,
    InputEvent,
    OutputEvent,
    Retry,
    RunStartEvent,
)
from harnessweaver.contract.requests import unmet
from harnessweaver.contract.threads import ThreadMode
from harnessweaver.engine.controls.bus import Fired, fire
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step, call_of, in_hook
from harnessweaver.engine.state.matching import likeness
from harnessweaver.engine.state.records import CallRecord, Origin
from harnessweaver.engine.waits.approval import Approval
from harnessweaver.engine.waits.requirements import Asking
from harnessweaver.engine.waits.wait import decision_on
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.withheld import Withheld, completed


async def admit_input(run: Run, *, has_input: bool = True) -> None:
    """Fire run.start and the input stage, once in a run's life."""
    state = run.state
    if state.progress.admitted:
        run.controls.note_guarded(state.input)
        return
    # A child run has been given the values of the placeholders that its parent passes it.
    is_inherited = bool(run.env.parent_run_id) and run.env.thread is None
    value = await from_caller(run, state.input, is_inherited=is_inherited)
    try:
        with in_hook(run, "admission"):
            run.timeline.hook(HookPoint.RUN_START)
            if run.plan.chains[HookPoint.RUN_START]:
                event = RunStartEvent(task=run.env.task, input=to_json(value))
                value = to_json((await run.controls.through(HookPoint.RUN_START, event)).input)
            if has_input:
                value = await _guard_input(run, value)
            await _guard_withheld(run)
    except RunInterrupted:
        run.writer.unsaved["input"] = (await run.controls.redacted(value),)
        raise
    if value != state.input:
        state.input = value
        run.writer.unsaved["input"] = (value,)
    state.progress.admitted = True
    run.controls.note_guarded(value)


async def from_caller(run: Run, value: Json, *, is_inherited: bool = False) -> Json:
    """A caller that keeps a thread's history itself may send the thread's placeholders back."""
    is_sent_back = run.state.progress.thread_mode == ThreadMode.LABELS_AND_PLACEHOLDERS
    known = run.state.placeholders.named_in(value) if is_inherited or is_sent_back else []
    return await run.controls.from_outside(value, own=[entry.placeholder for entry in known])


async def _guard_withheld(run: Run) -> None:
    """An excluded field reaches the handler, so it passes the guards. No guard sees a secret."""
    parts = [Withheld(*part) for part in run.state.progress.withheld_input]
    if values := [part.value for part in parts if not part.is_secret]:
        values = await run.controls.from_outside(values)
        guarded = iter(await through_guards(run, "input", values))
        parts = [part if part.is_secret else part._replace(value=next(guarded)) for part in parts]
        run.state.progress.withheld_input = tuple(to_json(parts))


def complete_input(run: Run, value: Json) -> Json:
    withheld = run.state.progress.withheld_input
    return completed(value, (Withheld(*part) for part in withheld)) if withheld else value


def is_admitted(run: Run, value: Json) -> bool:
    """Whether this is the task's input, which passed its stage before the runner began."""
    return run.state.stored.resumable and value in (
        run.state.input,
        complete_input(run, run.state.input),
    )


async def check_input(scope: Scope, value: Any) -> Json:
    value = to_json(value)
    if is_admitted(scope.run, value):
        return value
    run = scope.run

    async def guard(step: Step) -> Json:
        return await _guard_input(run, await run.controls.from_handler(value))

    guarded = await scope.once(call_of("input", "input", value), guard)
    run.controls.note_guarded(guarded)
    return guarded


async def guard_arrival(run: Run, value: Json) -> Json:
    """The input stage, for what a person gives a run that is under way."""
    return await _guard_input(run, await run.controls.from_outside(value))


async def _guard_input(run: Run, value: Json) -> Json:
    run.timeline.hook(HookPoint.INPUT_BEFORE)
    if not run.plan.chains[HookPoint.INPUT_BEFORE]:
        return value
    event = await run.controls.through(HookPoint.INPUT_BEFORE, InputEvent(input=value))
    return to_json(event.input)


async def guard_only(scope: Scope, stage: str, content: Any) -> Json:
    """Apply a stage's guards to a value that has no event of that stage, so no middleware runs."""
    run = scope.run

    async def guard(step: Step) -> Json:
        run.timeline.hook(STAGE_HOOKS[stage])
        value = to_json(content)
        if stage in ("context", "tool_result"):
            value = await run.controls.from_handler(value)
        return await through_guards(run, stage, value)

    guarded = await scope.once(call_of("guarded", "guard", stage, content), guard)
    run.controls.note_guarded(guarded)
    return guarded


async def through_guards(run: Run, stage: str, content: Json) -> Json:
    links = [g.link(event_of="input") for g in run.plan.guards if g.stage == stage]
    fired = await fire(run.state, STAGE_HOOKS[stage], InputEvent(input=content), links)
    run.controls.halt_on(fired)
    return fired.event.input


async def check_output(
    scope: Scope, output: Any, attempt: int = 0, *, may_repair: bool = True, is_final: bool = True
) -> Json:
    """The output as its stage leaves it. Raises ValidationFailed while a repair is allowed."""
    state, kind = scope.run.state, scope.run.plan.output_type
    is_instance = isinstance(output, BaseModel) and kind is not None and type(output) is kind.python
    if kind is not None and is_instance:
        output = kind.check(output)
        state.output.converted.append(output)
    output = to_json(output)

    async def judge(step: Step) -> Json:
        with state.output.checking():
            verdict = await _judge_output(step, output, attempt, may_repair=may_repair)
        if "output" in verdict:
            state.output.publish_buffered(verdict["output"])
        return verdict

    call = call_of("output", "output", attempt, output, format_1=("output", attempt))
    verdict = await scope.once(replace(call, stands_for=partial(_was_asked_about, is_final)), judge)
    if "repair" in verdict:
        raise ValidationFailed(verdict["repair"])
    state.output.release(verdict["output"])
    return to_json(verdict["output"])


def _was_asked_about(is_final: bool, record: CallRecord, scope: str, origin: Origin) -> bool:
    """What a person approved is released, even if a later pass words the output differently."""
    is_asked_output = record.origin.kind == "output" and "asked" in record.parts
    return is_asked_output and (is_final or all(likeness(record, scope, origin)))


async def emit_output(run: Run, event: OutputEvent) -> Fired:
    """The output stage for a runner that fires it itself. What passes isn't checked again."""
    output = run.state.output
    with output.checking():
        fired = await run.controls.fire(HookPoint.OUTPUT_BEFORE, event)
    if isinstance(fired.outcome, Continue):
        value = to_json(fired.event.output)
        output.publish_buffered(value)
        output.release(value)
    return fired


async def _judge_output(step: Step, output: Json, attempt: int, *, may_repair: bool) -> Json:
    run = step.run
    asked = run.requests.of(step.place, "approval")
    last = asked[-1] if asked else None
    approval = None
    if last is not None:
        decision = decision_on(run, last)
        if (halt := Approval.verdict(run, last, decision)) is not None:
            raise run.state.stop(halt)
        output = last.output
        run.state.output.converted.append(output)
        approval = None if unmet(last.requirements, last.votes) else decision
    output = await run.state.placeholders.conceal(output)
    run.timeline.hook(HookPoint.OUTPUT_BEFORE)
    if not run.plan.chains[HookPoint.OUTPUT_BEFORE]:
        return {"output": output}
    schema_name = run.plan.output_type.name if run.plan.output_type else None
    event = OutputEvent(output=output, attempt=attempt, schema_name=schema_name, approval=approval)
    fired = await run.controls.fire(HookPoint.OUTPUT_BEFORE, event)
    output = to_json(fired.event.output)
    requirements, votes = Asking(run).required_by(fired), last.votes if last else ()
    if unmet(requirements, votes):
        wait = Approval(requirements=requirements, votes=votes, output=output, round=len(asked))
        raise await wait.begin(step)
    objection = fired.once_approved
    if isinstance(objection.outcome, Retry):
        reason = str(objection.outcome.reason)
        request_repair(run, reason, attempt if may_repair else None, objection.source)
        return {"repair": reason}
    run.controls.halt_on(objection)
    return {"output": output}


def request_repair(run: Run, reason: str, attempt: int | None, source: str | None) -> None:
    """Note that the answer is asked for again, or halt if it can't be: `attempt` is None."""
    validation = run.plan.spec.validation
    if attempt is not None and attempt < validation.max_repairs:
        run.timeline.note("repair", {"attempt": attempt + 1}, reason=reason)
        return
    halt = RunEscalated if validation.on_failure == "escalate" else RunBlocked
    message = f"The answer was not accepted: {reason}"
    raise halt(message, code="validation_failed", **run.plan.about(source))
