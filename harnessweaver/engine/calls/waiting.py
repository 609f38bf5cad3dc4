"""The calls with which a handler waits of its own accord: for an answer, or for a time."""

from datetime import UTC, datetime, timedelta
from typing import Any

from harnessweaver.contract.base import Json, parse_duration
from harnessweaver.contract.errors import RunEscalated, ValidationFailed
from harnessweaver.contract.requests import Requirement
from harnessweaver.engine.calls import stages
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.engine.waits.question import Question
from harnessweaver.engine.waits.timer import Timer
from harnessweaver.engine.waits.wait import decision_on
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.jsonsafe import clean_text

MAX_QUESTION = 10_000


async def ask(scope: Scope, text: str, wanted: DataType, role: str | None, timeout: Any) -> Any:
    """The answer as the input guards left it."""
    if not isinstance(text, str) or not text.strip() or len(text) > MAX_QUESTION:
        raise ValidationFailed(f"ask() needs a question of 1 to {MAX_QUESTION:,} characters.")
    run, limit = scope.run, None if timeout is None else _duration(timeout, "ask()'s timeout")

    async def get_answer(step: Step) -> Json:
        if (recorded := step.rehearsed()) is not LIVE:
            return recorded
        asked, shown = run.requests.of(step.place, "question"), clean_text(text)
        if asked:
            if (decision := decision_on(run, asked[-1])) is None:
                message = "Nobody answered the question in time."
                approval_id = asked[-1].request.approval_id
                raise RunEscalated(message, code="approval_timeout", approval_id=approval_id)
            try:
                answer = wanted.check(decision.result)
            except ValidationFailed as misfit:
                # It fitted the schema, but a type's own validators run only here.
                shown += f"\n\nThe last answer was not accepted. {misfit.message}"
            else:
                return await stages.guard_arrival(run, answer)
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

    answer = await scope.once(call_of("question", "ask", text, wanted.schema, role), get_answer)
    run.controls.note_guarded(answer)
    return wanted.rebuild(answer)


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
