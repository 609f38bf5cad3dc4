"""Step 8 for a tool that writes: its intent is committed first, and a retry is never blind."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack

from harnessweaver.contract.base import JsonObject, format_duration
from harnessweaver.contract.errors import RunBlocked, ToolError
from harnessweaver.contract.requests import StoredRequest, Vote, unmet
from harnessweaver.contract.tools import ToolCall
from harnessweaver.contract.totals import ShareState
from harnessweaver.engine.controls.masks import for_the_timeline
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import CodeExited, describe
from harnessweaver.engine.state.records import Attempt, Outcome
from harnessweaver.engine.state.writes import CUT_SHORT, note_write
from harnessweaver.engine.tools import transports
from harnessweaver.engine.tools.handover import Handover
from harnessweaver.engine.tools.invocation import Invocation
from harnessweaver.engine.tools.messages import shown_without_result
from harnessweaver.engine.tools.rates import Reservation
from harnessweaver.engine.tools.totals import CallTotals
from harnessweaver.engine.waits.requirements import required_to_repeat
from harnessweaver.engine.waits.unknown import UnknownOutcome
from harnessweaver.engine.waits.wait import decision_on

MAX_AUTOMATIC_ATTEMPTS = 3
_RETRY_PAUSE_SECONDS = 0.25


class OutcomeUnknown(Exception):
    """What the model is told of, under `on_error: tell_model`, when a crash left no exception."""


class Write:
    def __init__(
        self,
        invocation: Invocation,
        recheck: Callable[[ToolCall], Awaitable[object]],
        rate: Reservation | None = None,
        reserved: AsyncExitStack | None = None,
        totals: CallTotals | None = None,
    ) -> None:
        self._invocation = invocation
        self._step = invocation.step
        self._run = invocation.step.run
        self._record = invocation.step.record
        self._recheck = recheck
        self._rate = rate or Reservation()
        self._reserved = reserved or AsyncExitStack()
        self._totals = totals or CallTotals.of(invocation.step)
        self._error: BaseException = OutcomeUnknown()

    async def perform(self) -> None:
        """Give the step its result, or raise if the run halts or a person must decide."""
        async with self._reserved, self._totals:
            if not self._record.open_attempts:
                await self._attempt(is_certain=True)
            while not self._record.is_finished:
                await self._settle_unknown(self._record.open_attempts[-1])

    async def _attempt(self, *, is_certain: bool) -> None:
        """`is_certain` means that no earlier attempt can have succeeded."""
        invocation, delivery = self._invocation, transports.Delivery()
        await self._commit_intent()
        fault_point("effect.before")
        try:
            with self._run.calls.attempt_at(self._record):
                output = await invocation.attempt(delivery)
        except asyncio.CancelledError:
            outcome = Outcome.UNKNOWN if delivery.started else Outcome.NOT_STARTED
            await self._settle(outcome, "was cancelled while it ran" if delivery.started else None)
            raise
        except Exception as error:
            fault_point("effect.after")
            self._error = error
            if error is self._run.state.halt and self._run.state.rehearsal is not None:
                await self._settle(Outcome.NOT_STARTED)
                raise
            if is_certain and (isinstance(error, ToolError) or not delivery.started):
                await self._settle(Outcome.FAILED if delivery.started else Outcome.NOT_STARTED)
                await invocation.fail(error)
                return
            said = await shown_without_result(self._run, error)
            await self._settle(Outcome.UNKNOWN, self._why(error), said)
            if isinstance(error, CodeExited):
                raise
        else:
            fault_point("effect.after")
            await self._settle(Outcome.DONE)
            await invocation.succeed(output)

    async def _commit_intent(self) -> None:
        invocation, run = self._invocation, self._run
        call = invocation.call.model_dump(include={"name", "arguments"})
        intent: JsonObject = {"key": invocation.key, "call": call}
        self._step.start_attempt(intent | {"edited": True} if invocation.edited else intent)
        self._totals.mark(ShareState.STARTED)
        run.state.progress.repeats = 0
        try:
            began = time.monotonic()
            await run.writer.flush()
            # A process that stood still for this long may have been taken over since the commit.
            if time.monotonic() - began >= run.host.store.lease_time.total_seconds():
                await run.writer.flush()
        except BaseException:
            await self._settle(Outcome.NOT_STARTED)
            raise

    async def _settle(self, outcome: Outcome, why: str | None = None, said: str = "") -> None:
        """Journal how the latest attempt ended, and put it on the timeline.

        What the tool `said` is kept out of `why`, which goes on to requests and their notices.
        """
        run, call = self._run, self._invocation.call
        run.state.journal.settle_attempt(self._record, outcome, why)
        if outcome is not Outcome.NOT_STARTED:
            self._rate.keep()
        # A call that is handed to a client counts, but we never learn that it was made.
        if outcome is Outcome.DONE and not isinstance(self._invocation, Handover):
            self._totals.mark(ShareState.MADE)
        elif outcome is Outcome.FAILED or not self._record.open_attempts:
            self._totals.mark(ShareState.GIVEN_BACK)
        arguments = await run.controls.redacted(call.arguments)
        kept = await run.mask(call.arguments, arguments)
        schema = self._invocation.tool.offer.input_schema
        details = {"tool": call.name, **for_the_timeline(arguments, kept, schema)}
        if run.host.governed:
            details["profiles"] = list(run.plan.spec.profile_versions)
        details["outcome"] = outcome.value
        if isinstance(self._invocation, Handover):
            details["for_client"] = True
        reason = why and f"{call.name} {why}"
        if said:
            reason = f"{reason}: {said}"
        note_write(run.timeline, "side_effect", self._record, reason, **details)

    async def _settle_unknown(self, attempt: Attempt) -> None:
        run, invocation, tried = self._run, self._invocation, len(self._record.open_attempts)
        if attempt.outcome is not Outcome.UNKNOWN:
            await self._settle(Outcome.UNKNOWN, CUT_SHORT)
        requests = run.requests.of(self._step.place, "unknown_outcome")
        if asked := [each for each in requests if each.round == attempt.number]:
            decision = decision_on(run, asked[-1])
            if (halt := UnknownOutcome.verdict(run, asked[-1], decision)) is not None:
                raise run.state.stop(halt)
            if decision is not None and decision.decision == "happened":
                await invocation.succeed(decision.result)
            elif unmet(required_to_repeat(run, self._step.place, ""), asked[-1].votes):
                # The request took fewer people than the write did: its store closes a request with
                # each vote, or an earlier release opened it.
                raise await self._same_question(asked[-1]).begin(self._step)
            elif await self._check_again(asked[-1]):
                await self._attempt(is_certain=True)
            else:
                raise await self._question_of_totals(asked[-1]).begin(self._step)
        elif tried < MAX_AUTOMATIC_ATTEMPTS and await self._may_retry():
            await run.host.pause(_RETRY_PAUSE_SECONDS * (tried - 1))
            await self._attempt(is_certain=False)
        elif invocation.tool.rules.on_error == "tell_model":
            await invocation.fail(self._error)
        else:
            halt = await self._question().begin(self._step)
            # A run that can't wait must not be able to shrug this off and pay again.
            raise halt if self._step.can_wait else run.state.stop(halt)

    async def _may_retry(self) -> bool:
        invocation = self._invocation
        known = invocation.backend is not None or invocation.call.name in self._run.plan.tools
        if not (known and invocation.is_idempotent):
            return False
        try:
            return await self._check_again()
        except RunBlocked:
            self._run.state.check_not_halted()
            return False

    async def _check_again(self, *answered: StoredRequest) -> bool:
        """False if another attempt would go over a running total, and nobody has agreed to that."""
        run, invocation = self._run, self._invocation
        await run.admit(invocation.call.name)
        await self._recheck(invocation.call)
        await self._totals.read(invocation.tool, invocation.call)
        approval = run.requests.of(self._step.place, "approval")[-1:]
        return await self._totals.reserve_if_agreed([*answered, *approval])

    def _same_question(self, answered: StoredRequest) -> UnknownOutcome:
        question = self._question(answered.votes)
        if answered.request.totals:
            question.requirements, question.totals = answered.requirements, answered.request.totals
        return question

    def _question_of_totals(self, answered: StoredRequest) -> UnknownOutcome:
        totals, question = self._totals, self._question()
        asking = {each.source for each in totals.requirements}
        others = [each for each in question.requirements if each.source not in asking]
        question.requirements = [*others, *totals.requirements]
        question.votes, question.totals = totals.votes_that_stand(answered), totals.readings
        return question

    def _question(self, votes: Sequence[Vote] = ()) -> UnknownOutcome:
        invocation = self._invocation
        question = UnknownOutcome.about(self._run, self._record, invocation.call, invocation.tool)
        question.votes = votes
        return question

    def _why(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            limit = format_duration(self._invocation.tool.rules.timeout)
            return f"timed out (its limit is {limit})"
        if isinstance(error, transports.UnknownOutcome):
            return str(error)
        return f"raised {describe(error)}"
