"""The input and output stages."""

import json
from dataclasses import replace
from typing import Any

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
from harnessweaver.engine.calls.streaming import publish
from harnessweaver.engine.controls.bus import Fired, fire, halt_on
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.slot import Slot
from harnessweaver.engine.waits import asking
from harnessweaver.support.jsonsafe import as_text, digest_of, to_json


async def admit_input(run: Run, *, has_input: bool = True) -> None:
    """Fire run.start and the input stage, once in a run's life."""
    if run.progress.admitted:
        return
    value = run.input
    try:
        run.timeline.hook(HookPoint.RUN_START)
        if run.plan.chains[HookPoint.RUN_START]:
            event = RunStartEvent(task=run.env.task, input=to_json(value))
            value = to_json((await run.through(HookPoint.RUN_START, event)).input)
        if has_input:
            value = await guard_input(run, value)
    except RunInterrupted:
        run.unsaved["input"] = (await run.redacted(value),)
        raise
    if value != run.input:
        run.input = value
        run.unsaved["input"] = (value,)
    run.progress.admitted = True


async def guard_input(run: Run, value: Json) -> Json:
    run.timeline.hook(HookPoint.INPUT_BEFORE)
    if not run.plan.chains[HookPoint.INPUT_BEFORE]:
        return value
    return to_json((await run.through(HookPoint.INPUT_BEFORE, InputEvent(input=value))).input)


async def guard_only(run: Run, stage: str, value: Json) -> Json:
    """Apply a stage's guards to a value that has no event of that stage, so no middleware runs."""
    links = [
        replace(guard, stage="input").link() for guard in run.plan.guards if guard.stage == stage
    ]
    run.timeline.hook(STAGE_HOOKS[stage])
    fired = await fire(run, STAGE_HOOKS[stage], InputEvent(input=value), links)
    halt_on(run, fired)
    return fired.event.input


def output_digest(attempt: int) -> str:
    # Not of the content: what a person approved is released, even if a handler that runs again
    # from its top words it differently.
    return digest_of(["output", attempt])


async def check_output(slot: Slot, output: Any, attempt: int, *, may_repair: bool) -> Json:
    run = slot.run
    if not slot.done:
        with slot:
            run.autosave.outputs_in_check += 1
            try:
                verdict = await _judge_output(slot, to_json(output), attempt, may_repair=may_repair)
            finally:
                run.autosave.outputs_in_check -= 1
            slot.record("output", verdict)
            if "output" in verdict and run.owes_buffered_stream:
                publish(run, as_text(verdict["output"]), finish_reason="stop")
    verdict = slot.replay()
    if "repair" in verdict:
        raise ValidationFailed(verdict["repair"])
    run.output, run.owes_buffered_stream = verdict["output"], False
    return to_json(run.output)


async def emit_output(run: Run, event: OutputEvent) -> Fired:
    """The output stage for a runner that fires it itself. What passes isn't checked again."""
    run.autosave.outputs_in_check += 1
    try:
        fired = await run.fire(HookPoint.OUTPUT_BEFORE, event)
    finally:
        run.autosave.outputs_in_check -= 1
    if isinstance(fired.outcome, Continue):
        output = to_json(fired.event.output)
        if run.owes_buffered_stream:
            publish(run, as_text(output), finish_reason="stop")
        run.output, run.owes_buffered_stream = output, False
    return fired


async def _judge_output(slot: Slot, output: Json, attempt: int, *, may_repair: bool) -> Json:
    run = slot.run
    asked = asking.requests_at(slot)
    last = asked[-1] if asked else None
    approval = None
    if last is not None:
        decision = await asking.take_answer(slot, last)
        if decision is None or decision.decision == "reject":
            raise run.stop(asking.refusal(run, last, decision))
        output = last.output
        approval = None if unmet(last.demands, last.votes) else decision
    run.timeline.hook(HookPoint.OUTPUT_BEFORE)
    if not run.plan.chains[HookPoint.OUTPUT_BEFORE]:
        return {"output": output}
    schema_name = run.plan.output_type.name if run.plan.output_type else None
    event = OutputEvent(output=output, attempt=attempt, schema_name=schema_name, approval=approval)
    fired = await run.fire(HookPoint.OUTPUT_BEFORE, event)
    output = to_json(fired.event.output)
    demands, votes = asking.demands_of(run, fired), last.votes if last else ()
    if unmet(demands, votes):
        raise await asking.ask(
            slot,
            demands,
            votes=votes,
            hook=HookPoint.OUTPUT_BEFORE,
            output=output,
            round=len(asked),
        )
    objection = fired.once_approved
    if isinstance(objection.outcome, Retry):
        reason = str(objection.outcome.reason)
        request_repair(run, reason, attempt if may_repair else None, objection.source)
        return {"repair": reason}
    halt_on(run, objection)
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


def withhold_from_journal(run: Run) -> None:
    """What an output guard kept from the reader isn't stored as the model's answer either."""
    if not run.withheld:
        return

    def scrubbed(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: scrubbed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [scrubbed(item) for item in value]
        if isinstance(value, str):
            for raw, cleaned in run.withheld.items():
                value = value.replace(raw, cleaned)
                for ascii_only in (True, False):
                    quoted = (json.dumps(text, ensure_ascii=ascii_only) for text in (raw, cleaned))
                    value = value.replace(*quoted)
        return value

    for index, entry in enumerate(run.journal.pending):
        if entry.kind == "model":
            answer = {k: scrubbed(entry.value[k]) for k in ("text", "output") if k in entry.value}
            run.journal.pending[index] = replace(entry, value=entry.value | answer)
