"""The calls with which a handler waits of its own accord: for an answer, or for a time."""

from datetime import UTC, datetime, timedelta
from typing import Any

from harnessweaver.contract.base import Json, parse_duration
from harnessweaver.contract.errors import RunEscalated, ValidationFailed
from harnessweaver.contract.requests import Requirement, StoredRequest
from harnessweaver.engine.calls import stages
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.engine.waits.question import Question
from harnessweaver.engine.waits.timer import Timer
from harnessweaver.engine.waits.wait import decision_on
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.jsonsafe import clean_text, to_json

MAX_QUESTION = 10_000


async def ask(scope: Scope, text: str, wanted: DataType, role: str | None, timeout: Any) -> Any:
    """The answer as the input guards left it."""
    if not isinstance(text, str) or not text.strip() or len(text) > MAX_QUESTION:
        raise ValidationFailed(f"ask() needs a question of 1 to {MAX_QUESTION:,} characters.")
    if not isinstance(role, str | None):
        raise ValidationFailed('ask() takes the name of one role, such as role="finance".')
    run, limit = scope.run, None if timeout is None else _duration(timeout, "ask()'s timeout")

    async def get_answer(step: Step) -> Json:
        if (recorded := step.rehearsed()) is not LIVE:
            return recorded
        asked, shown = run.requests.of(step.place, "question"), clean_text(text)
        if asked:
            try:
                return await _guarded_answer(run, asked[-1], wanted)
            except _NotAccepted as refusal:
                shown += f"\n\nThe last answer was not accepted. {refusal}"
        # A reason goes to channels and stays on the timeline, so it is the redacted text.
        reason = str(await run.controls.redacted(shown))
        question = Question(
            requirements=[Requirement(source="ask", reason=reason, role=role or None)],
            text=shown,
            answer_schema=wanted.schema,
            timeout=limit,
            round=len(asked),
        )
        raise await question.begin(step)

    async def make(step: Step) -> None:
        step.finish(answer := await get_answer(step))
        await _forget_typed_answers(step, answer)

    step = Step(scope, call_of("question", "ask", text, wanted.schema, role))
    answer = to_json(await step.complete(make))
    run.controls.note_guarded(answer)
    return wanted.rebuild(answer)


class _NotAccepted(Exception):
    """The question is asked again, with this message."""


async def _guarded_answer(run: Run, asked: StoredRequest, wanted: DataType) -> Json:
    if (decision := decision_on(run, asked)) is None:
        message, approval_id = "Nobody answered the question in time.", asked.request.approval_id
        raise RunEscalated(message, code="approval_timeout", approval_id=approval_id)
    if asked.request.question is None:
        # The end of a run takes both texts out of its requests, and this run has been retried.
        raise _NotAccepted("The run failed before it could use it.")
    try:
        # It fitted the schema, but a type's own validators run only here.
        typed = wanted.check(decision.result)
    except ValidationFailed as error:
        raise _NotAccepted(error.message) from None
    guarded = await stages.guard_arrival(run, typed)
    try:
        wanted.rebuild(guarded)
    except ValidationFailed:
        raise _NotAccepted("The input guards redacted it, and what was left doesn't fit.") from None
    return guarded


async def _forget_typed_answers(step: Step, guarded: Json) -> None:
    """A run may go on for months, and its requests must not keep what the guards took out."""
    run, revised = step.run, []
    asked = run.requests.of(step.place, "question")
    for stored in asked:
        kept = guarded if stored is asked[-1] else None
        if any(vote.result != kept for vote in stored.votes):
            votes = tuple(vote.model_copy(update={"result": kept}) for vote in stored.votes)
            revised.append(stored.model_copy(update={"votes": votes}))
            run.requests.replace(revised[-1])
    if revised:
        await run.writer.flush(requests=revised)


async def sleep(scope: Scope, duration: Any, until: datetime | None) -> None:
    if (duration is None) == (until is None):
        raise ValidationFailed('sleep() needs a duration such as "2d", or until=, and not both.')
    if until is not None and (not isinstance(until, datetime) or until.utcoffset() is None):
        raise ValidationFailed("sleep(until=…) needs a datetime with a time zone.")
    run, span = scope.run, timedelta() if until else _duration(duration, "sleep()'s duration")
    moment = until and until.astimezone(UTC)

    async def wake(step: Step) -> None:
        now = run.host.clock.now()
        wakes_at = moment or now.astimezone(UTC) + span
        if begun := run.requests.of(step.place, "timer"):
            decision_on(run, begun[-1])
        # An eval or a replay skips the sleep, since nothing would move its clock.
        elif wakes_at > now and run.state.rehearsal is None:
            reason = f"Sleeping until {wakes_at:%Y-%m-%d %H:%M:%S} UTC"
            timer = Timer(requirements=[Requirement(source="sleep", reason=reason)], until=wakes_at)
            raise await timer.begin(step)

    await scope.once(call_of("timer", "sleep", span.total_seconds(), moment), wake)


def _duration(value: Any, what: str) -> timedelta:
    try:
        return parse_duration(value)
    except ValueError as error:
        raise ValidationFailed(f"{what} can't be used: {error}.") from None
