"""What would become of an unfinished run under other code, found by rehearsing a copy of it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from harnessweaver.contract.approvals import Answer, RequestKind
from harnessweaver.contract.clock import FakeClock
from harnessweaver.contract.durable import FIRST_FENCE, DurableStore, RunCommit, StoredRun
from harnessweaver.contract.enums import HookPoint, RunStatus, TraceKind
from harnessweaver.contract.envelope import Principal
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.ports import offline
from harnessweaver.contract.requests import RequestStatus, StoredRequest, Vote
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.threads import Placeholder, StoredThread
from harnessweaver.engine.controls.plans import NO_PROFILES
from harnessweaver.engine.lifecycle.obstacles import obstacle_to
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import current_scope
from harnessweaver.engine.state.rehearsal import current_rehearsal
from harnessweaver.engine.state.variables import setting
from harnessweaver.engine.waits.backstop import untaken_writes
from harnessweaver.engine.waits.kinds import KINDS
from harnessweaver.evals.standins import OUT_OF_SIGHT, StandIns
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.spec import EffectiveSpec

_SECONDS_PER_RUN = 30
_MOST_WAITS = 5
# The answer with which a run goes on. A request of any other kind is left to expire.
_GO_ON: dict[RequestKind, Answer] = {
    "approval": "approve",
    "unknown_outcome": "happened",
    "diverged": "retry",
    "question": "answer",
}
# By the type that a question asks for.
_BLANKS = {"string": "-", "boolean": True, "integer": 0, "number": 0, "array": [], "object": {}}
# These would tell middleware of answers, results and endings that never were.
_SILENCED = (
    HookPoint.APPROVAL_RESOLVED,
    HookPoint.TOOL_AFTER,
    HookPoint.RUN_ERROR,
    HookPoint.RUN_END,
)
# A person ended the run so, or didn't answer in time. No deploy has a part in it.
_DECIDED = ("approval_rejected", "approval_timeout", "diverged", "unknown_outcome")


@dataclass(frozen=True, slots=True)
class Forecast:
    outcome: Literal["goes_on", "diverges", "stops", "unclear"]
    why: str = ""


class _Scratch(MemoryStore):
    """Holds the copy of one run. It reads the real thread, as if the run's turn had come."""

    def start_afresh(self, real: DurableStore, run_id: str) -> None:
        # Or one run would use up the next one's rate limits.
        super().__init__()
        self._real, self._run_id = real, run_id
        self._placeholders: Sequence[Placeholder] = ()

    async def load_thread(
        self, thread_id: str, turns: int = 0, up_to: int | None = None
    ) -> StoredThread:
        thread = await self._real.load_thread(thread_id, turns, up_to)
        self._placeholders = self._placeholders or thread.placeholders
        return replace(thread, current_run_id=self._run_id, placeholders=self._placeholders)

    async def add_placeholders(
        self, run: StoredRun, known: int, new: Sequence[Placeholder]
    ) -> Sequence[Placeholder]:
        self._placeholders = (*self._placeholders, *new)
        return self._placeholders


class _Copies(Runtime):
    """Advances copies of runs, one at a time. It borrows the real runtime's providers."""

    def __init__(self, real: Runtime, spec: EffectiveSpec) -> None:
        self._scratch, self._clock = _Scratch(), FakeClock()
        super().__init__(spec, clock=self._clock, store=self._scratch, rehearses_for=real)
        for task in (None, *spec.tasks):
            self.plans.get(NO_PROFILES, task).chains.update(dict.fromkeys(_SILENCED, ()))
        self.latest_pass: dict[str, Run] = {}

    async def drive(self, run: Run, *, outlives_caller: bool) -> RunResult | None:
        self.latest_pass[run.id] = run
        return await super().drive(run, outlives_caller=outlives_caller)

    def start_afresh(self, real: Runtime, run_id: str) -> None:
        self._scratch.start_afresh(real.store, run_id)
        self.latest_pass.clear()
        self._clock.set(real.clock.now())

    def pass_time_until(self, moment: datetime) -> None:
        self._clock.set(max(moment, self._clock.now()))

    def has_untaken_writes(self, run_id: str) -> bool:
        """Until it has asked for every earlier write again, a run may yet diverge."""
        return any("retired" not in each.parts for each in untaken_writes(self.latest_pass[run_id]))


class Forecaster:
    """Reads from the runtime's store and never writes to it. It calls no model and no tool."""

    def __init__(self, real: Runtime) -> None:
        self._real = real
        self._by_spec: dict[int, _Copies] = {}

    async def forecast(self, run_id: str) -> Forecast | None:
        """None if the run has ended."""
        if (copy := await _copy_of(self._real.store, run_id)) is None:
            return None
        assert copy.create is not None
        for stored in copy.requests:
            if (obstacle := await obstacle_to(self._real, stored)) is not None:
                return Forecast("stops", obstacle)
        try:
            copies = self._copies_under(await self._real.spec_for(copy.create.record.tenant))
        except SpecError as error:
            return Forecast("stops", error.message)
        copies.start_afresh(self._real, run_id)
        await copies.store.commit(copy)
        stand_ins = StandIns()
        with setting({current_rehearsal: stand_ins, current_scope: None, offline: True}):
            try:
                async with asyncio.timeout(_SECONDS_PER_RUN):
                    return await _rehearse(copies, run_id, stand_ins)
            except TimeoutError:
                return Forecast(
                    "unclear", f"Its code was still at work after {_SECONDS_PER_RUN} s."
                )

    def _copies_under(self, spec: EffectiveSpec) -> _Copies:
        if id(spec) not in self._by_spec:
            self._by_spec[id(spec)] = _Copies(self._real, spec)
        return self._by_spec[id(spec)]


async def _copy_of(store: DurableStore, run_id: str) -> RunCommit | None:
    """The commit that makes the run again in another store, pending and with no hold."""
    before = await store.load_run(run_id)
    while before is not None and not before.record.status.is_terminal:
        requests, journal = await store.requests(run_id), await store.journal(run_id)
        events = await store.events_after(run_id, 0)
        run = await store.load_run(run_id)
        # A worker may have committed between the reads.
        if run is not None and run.progress == before.progress and run.record == before.record:
            return RunCommit(
                run_id,
                FIRST_FENCE,
                run.record.updated_at,
                RunStatus.PENDING,
                run.progress,
                create=replace(run, hold=None),
                entries=journal,
                events=events,
                requests=requests,
                release=True,
            )
        before = run
    return None


async def _rehearse(copies: _Copies, run_id: str, stand_ins: StandIns) -> Forecast:
    known = sum(each.trace is not None for each in await copies.store.events_after(run_id, 0))
    for _ in range(_MOST_WAITS):
        for stored in await copies.store.requests(run_id):
            if stored.is_open:
                if stored.request.kind == "timer" and stored.request.expires_at is not None:
                    copies.pass_time_until(stored.request.expires_at)
                stand_ins.were_used |= stored.request.kind in ("unknown_outcome", "question")
                await copies.store.save_request(_answered(stored))
        result = await copies.settle(run_id)
        for request in result.approvals:
            if request.kind == "diverged":
                return Forecast("diverges", f"{request.reason}.")
        # Where the write can't wait for a person, the run escalates instead.
        error = result.error if result.status == RunStatus.ESCALATED else None
        if error is not None and error.details.get("code") == "diverged":
            return Forecast("diverges", f"It would escalate: {error.message}")
        if result.status.is_terminal or not copies.has_untaken_writes(run_id):
            break
    if (why := _why_it_ended(result)) is not None and not stand_ins.were_used:
        failures = [each.source for each in result.trace[known:] if each.kind == TraceKind.FAILURE]
        if failures:
            return Forecast("unclear", f"{failures[0]} failed, perhaps for want of the network.")
        return Forecast("stops", why)
    is_certain = not stand_ins.were_used and result.status.is_terminal
    if not is_certain and copies.has_untaken_writes(run_id):
        why = "It needs the answer to a new call before it asks for all its earlier writes again."
        return Forecast("unclear", why)
    return Forecast("goes_on")


def _why_it_ended(result: RunResult) -> str | None:
    if result.error is None or result.error.details.get("code") in (*_DECIDED, OUT_OF_SIGHT):
        return None
    return f"It would end as {result.status}: {result.error.message}"


def _answered(stored: StoredRequest) -> StoredRequest:
    """The request as if everyone whom it requires had let the run go on."""
    kind, at = stored.request.kind, stored.request.requested_at
    changes = {"revision": stored.revision + 1, "resolved_at": at}
    if (answer := _GO_ON.get(kind)) is None:
        return stored.model_copy(update={**changes, "status": RequestStatus.EXPIRED})
    result = _BLANKS.get(str((stored.request.answer_schema or {}).get("type")))
    votes = tuple(
        Vote(
            approver=Principal(id=f"#{number}.{voter}"),
            decision=answer,
            at=at,
            result=result,
            counts_as=(requirement.role,) if requirement.role else (),
        )
        for number, requirement in enumerate(stored.requirements)
        for voter in range(requirement.quorum)
    )
    status = KINDS[kind].answers[answer]
    return stored.model_copy(update={**changes, "status": status, "votes": stored.votes + votes})
