"""A run while this process holds it: its state, and the gate before every outside call."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from harnessweaver.contract.base import Json, JsonObject, format_duration
from harnessweaver.contract.clock import FakeClock
from harnessweaver.contract.durable import Claim, CommitAck, RunCommit
from harnessweaver.contract.enums import HookPoint, RunStatus, TraceKind
from harnessweaver.contract.envelope import Labels
from harnessweaver.contract.errors import (
    DeadlineExceeded,
    HarnessError,
    RunBlocked,
    StoreUnavailable,
)
from harnessweaver.contract.governance import (
    PAUSED_TENANT,
    TenantControls,
    paused_task,
    paused_tool,
)
from harnessweaver.contract.hooks import HookEvent
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.engine.controls import bus
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.controls.redaction import redact
from harnessweaver.engine.run.autosave import Autosave
from harnessweaver.engine.run.rehearsal import current_rehearsal
from harnessweaver.engine.state.halts import Cancelled, Released, as_harness_error
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.meter import Counted, Meter, tighter
from harnessweaver.engine.state.outages import try_again
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.engine.state.writer import Writer
from harnessweaver.support.jsonsafe import to_json

if TYPE_CHECKING:
    from harnessweaver.contract.approvals import ApprovalRequest
    from harnessweaver.engine.lifecycle.runtime import Runtime

_Result = TypeVar("_Result")
NOT_CHECKED: Any = object()


class Run:
    def __init__(self, runtime: Runtime, plan: Plan, claim: Claim, *, is_new: bool = False) -> None:
        record = claim.run.record
        self.runtime = runtime
        self.plan = plan
        self.stored = claim.run
        self.id = record.run_id
        self.is_new = is_new
        self.rehearsal = current_rehearsal.get() if runtime.rehearses_for else None
        self.seen_wakeups = claim.wakeups
        self.controls = TenantControls()
        self.progress = Progress.load(claim.run.progress)
        self.meter = Meter(self.progress)
        self.journal = Journal(claim.journal)
        self.timeline = Timeline(self.id, runtime.clock, claim.trace, claim.last_seq)
        self.writer = Writer(runtime.store, claim.fence, claim.run if is_new else None)
        self.autosave = Autosave()
        self.input = record.input
        self.output: Json = NOT_CHECKED
        self.requests = {stored.request.approval_id: stored for stored in claim.requests}
        # Opened since the claim. They are stored with the commit in which the run starts to wait.
        self.new_requests: list[StoredRequest] = []
        # What it waits for, its children's requests included.
        self.awaited: dict[str, ApprovalRequest] = {}
        # Fields of the next commit, beside the journal and the timeline.
        self.unsaved: JsonObject = {}
        # The calls of a model that named a tool it wasn't offered.
        self.unoffered: set[tuple[str, str]] = set()
        # Strings that an output guard kept from the reader, with what may be stored instead.
        self.withheld: dict[str, str] = {}
        self.owes_buffered_stream = False
        # An adapter's caller, who is shown streamed text as the guards release it.
        self.reader: Callable[[str], None] | None = None
        # Plain answers by their text, so that one which a handler returns can be repaired.
        self.answers: dict[str, tuple[ModelRequest, ModelResponse]] = {}
        # Once set, no further call starts, whatever a handler does with the exception.
        self.halt: HarnessError | None = Cancelled() if claim.cancel_requested else None
        self.alarm: asyncio.Timeout | None = None
        self.closed = False
        # Whether anyone has been told of this run but the caller who now awaits it.
        self.outlives_caller = not is_new
        # Only in its first stretch. Later the parent may be waiting, whoever advances the child.
        self.is_driven_by_parent = False
        # How this stretch ended.
        self.raised: BaseException | None = None
        self.result: RunResult | None = None
        self.hold: str | None = None
        self.was_woken = False
        self._calls = 0
        self._all_ended: asyncio.Event | None = None
        self._protected: set[asyncio.Task[Any]] = set()
        left, labels = self.progress.seconds_left, self.progress.labels
        self.env = record.envelope.with_clock(runtime.clock).model_copy(
            update={
                "budget": tighter(record.envelope.budget, plan.budget),
                "deadline": None if left is None else runtime.clock.now() + timedelta(seconds=left),
                "labels": Labels.model_validate(labels) if labels else record.envelope.labels,
            }
        )

    def stop(self, halt: HarnessError) -> HarnessError:
        """Make a halt final. The first one wins, and is returned for raising."""
        self.halt = self.halt or halt
        return self.halt

    def interrupt(self, halt: HarnessError) -> None:
        """Stop the run from outside its own task, in the middle of whatever it awaits."""
        self.stop(halt)
        if self.alarm is not None and not self.alarm.expired():
            self.alarm.reschedule(0)
        for task in self._protected:
            task.cancel()

    def check_not_halted(self) -> None:
        if self.halt is not None:
            raise self.halt

    def out_of_time(self) -> HarnessError:
        limit = format_duration(self.env.budget.deadline or timedelta(0))
        message = f"The run passed its deadline of {limit}. Raise the budget's deadline."
        return self.stop(DeadlineExceeded(message, code="deadline_exceeded"))

    def save_time_left(self) -> None:
        """The deadline stands still while no process holds the run."""
        if (left := self.env.remaining()) is not None:
            self.progress.seconds_left = round(left.total_seconds(), 3)

    def check_deadline(self) -> None:
        if self.env.deadline is not None and self.runtime.clock.now() >= self.env.deadline:
            raise self.out_of_time()

    async def admit(self, tool: str | None = None) -> None:
        """Take up what administrators have changed, and stop if the run may not go on now."""
        if (governed := self.runtime.governed) is not None:
            self._adopt(await self.patiently(lambda: governed.controls(self.env.tenant)))
            self._obey_switches(tool)
        if self.runtime.draining and self.stored.resumable:
            self.stop(Released())
        self.check_not_halted()
        self.check_deadline()

    def _adopt(self, controls: TenantControls) -> None:
        if controls is not self.controls:
            self.controls = controls
            plan = self.runtime.plans.get(controls.profiles, self.plan.name)
            if plan is not self.plan:
                budget = tighter(self.env.budget, plan.budget)
                self.plan, self.env = plan, self.env.model_copy(update={"budget": budget})
            versions = tuple(dict.fromkeys(self.stored.profiles + self.plan.spec.profile_versions))
            if versions != self.stored.profiles:
                self.unsaved["profiles"] = versions

    def _obey_switches(self, tool: str | None) -> None:
        if self.env.principal.id in self.controls.disabled_principals:
            message = "The principal that this run acts for has been disabled."
            raise self.stop(RunBlocked(message, code="principal_disabled"))
        if not self.controls.paused:
            return
        for key in (PAUSED_TENANT, paused_task(self.env.task or ""), paused_tool(tool or "")):
            if key in self.controls.paused:
                if self.stored.resumable:
                    raise self.stop(Released(key))
                raise RunBlocked(f"An administrator has paused {key}.", code="paused")

    def check_budget(self, call: Counted) -> None:
        if limit := self.meter.limit_in_the_way(self.env.budget, call):
            raise self.over_budget(limit)

    def over_budget(self, limit: str) -> RunBlocked:
        value = getattr(self.env.budget, limit)
        source = self.plan.spec.budget_source(self.plan.name, limit)
        reason = f"The run reached its budget: {limit} is {value:g}."
        return self.blocked(source, "budget_exceeded", reason, limit=limit)

    def blocked(self, source: str, code: str, reason: str, **details: Any) -> RunBlocked:
        """Put one of the runtime's own blocks on the timeline, and return it for raising."""
        about = self.plan.about(source)
        hook = HookPoint.TOOL_BEFORE if "step" in details else None
        said: JsonObject = {"outcome": "block", "hook": hook, "code": code, "reason": reason}
        self.timeline.add(TraceKind.OUTCOME, source, details, band=about.get("band"), **said)
        return RunBlocked(reason, code=code, **about, **details)

    async def fire(self, hook: HookPoint, event: HookEvent) -> bus.Fired:
        return await bus.fire(self, hook, event, self.plan.chains[hook])

    async def through(self, hook: HookPoint, event: HookEvent) -> Any:
        """The event as the hook's chain leaves it. Any outcome but Continue halts."""
        fired = await self.fire(hook, event)
        bus.halt_on(self, fired)
        return fired.event

    def label(self, *, untrusted: bool = False, private: bool = False, source: str = "") -> None:
        old = self.env.labels
        is_new_source = bool(source) and source not in old.sources
        if is_new_source or untrusted > old.untrusted_seen or private > old.private_seen:
            labels = Labels(
                data_class=old.data_class,
                untrusted_seen=old.untrusted_seen or untrusted,
                private_seen=old.private_seen or private,
                sources=(*old.sources, source) if is_new_source else old.sources,
            )
            self.env = self.env.model_copy(update={"labels": labels})
            self.progress.labels = labels.model_dump(mode="json", exclude_defaults=True)

    def label_result_of(self, tool: ToolInfo, *, untrusted: bool) -> None:
        private = any(access.startswith("pii") for access in tool.data_access)
        source = f"tool:{tool.name}" if untrusted or private else ""
        self.label(untrusted=untrusted, private=private, source=source)

    async def redacted(self, value: Json) -> Json:
        return await redact(value, self.plan.redactors, self.env)

    async def captured(self, value: Any) -> Json:
        """Content for the timeline and for spans: None, unless `capture_content` is on."""
        if not self.plan.captures:
            return None
        return await self.redacted(to_json(value))

    async def pause(self, seconds: float) -> None:
        if isinstance(self.runtime.clock, FakeClock):
            self.runtime.clock.advance(seconds)
        else:
            await asyncio.sleep(seconds)

    async def patiently(self, call: Callable[[], Awaitable[_Result]]) -> _Result:
        """For a call that is safe to repeat: a run in the shared database outlasts its outages."""
        try:
            return await call()
        except StoreUnavailable as error:
            if self.runtime.governed is None or not self.writer.holds_lease:
                raise
            return await try_again(call, error, self.runtime.store.lease_time)

    async def flush(self) -> None:
        """Commit all that is pending. Every outside call comes after this."""
        if (await self.commit(RunStatus.RUNNING)).cancel_requested:
            self.stop(Cancelled())
        self.check_not_halted()

    async def flush_results(self) -> None:
        """Before a call that is harmless to repeat, only earlier results are worth a commit."""
        if self.journal.pending:
            await self.flush()

    async def commit(self, status: RunStatus, **fields: Any) -> CommitAck:
        try:
            ack = await self.writer.write(lambda: self._collect(status, fields))
        except Exception as error:
            # Whatever else was wrong, what matters now is that nothing more can be stored.
            self.halt = self.writer.failure = as_harness_error(error, "The store")
            raise self.halt from error
        self.runtime.watchers.notify(self.id)
        return ack

    def _collect(self, status: RunStatus, fields: JsonObject) -> RunCommit:
        if status == RunStatus.RUNNING:
            self.save_time_left()
        change = RunCommit(
            run_id=self.id,
            fence=self.writer.fence,
            at=self.runtime.clock.now(),
            status=status,
            progress=self.progress.dump(),
            entries=self.journal.pending,
            events=self.timeline.pending,
            seen_wakeups=self.seen_wakeups,
            **self.unsaved,
            **fields,
        )
        self.journal.pending, self.timeline.pending, self.unsaved = [], [], {}
        return change

    def call_started(self) -> None:
        self._calls += 1

    def call_ended(self) -> None:
        self._calls -= 1
        if not self._calls and self._all_ended is not None:
            self._all_ended.set()

    async def protect(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Let work finish even if its caller is cancelled. Only `interrupt` cuts it short."""
        outcome: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(_report_to(outcome, work))
        self._protected.add(task)

        def forget(_: object) -> None:
            self._protected.discard(task)
            # Does nothing unless the task was interrupted before it could report.
            outcome.cancel()

        task.add_done_callback(forget)
        return await outcome

    async def close(self, *, patience: float | None) -> None:
        """Start no further call, and wait for those under way, so that their results are kept."""
        self.closed = True
        self.autosave.cancel()
        if self._protected:
            await asyncio.wait(self._protected)
        if self._calls:
            self._all_ended = asyncio.Event()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_ended.wait(), patience)


async def _report_to(outcome: asyncio.Future[_Result], work: Coroutine[Any, Any, _Result]) -> None:
    """Like `asyncio.shield`, but the caller goes on one turn of the event loop sooner."""
    try:
        result = await work
    except Exception as error:
        if not outcome.done():
            outcome.set_exception(error)
    else:
        if not outcome.done():
            outcome.set_result(result)
