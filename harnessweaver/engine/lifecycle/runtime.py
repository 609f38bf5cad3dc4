"""One loaded app: what starts, advances and answers its runs, for a script or for a server."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from harnessweaver.contract.approvals import ApprovalDecision
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.durable import MOST_CRASHES, Claim, LeaseLost, RunCommit, StoredRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Budget, Labels, Principal
from harnessweaver.contract.errors import AlreadyAnswered, HarnessError, NotFound, SpecError
from harnessweaver.contract.ports import StateStore, offline
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.threads import THREAD_HOLD
from harnessweaver.engine.controls.components import Overrides
from harnessweaver.engine.controls.plans import NO_PROFILES
from harnessweaver.engine.lifecycle import children, family
from harnessweaver.engine.lifecycle.answering import checked_content
from harnessweaver.engine.lifecycle.cancel import cancel_run, end_without_app
from harnessweaver.engine.lifecycle.context import Context
from harnessweaver.engine.lifecycle.culprits import crash_loop
from harnessweaver.engine.lifecycle.passes import Pass
from harnessweaver.engine.lifecycle.starting import Start, create, new_run
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.run.run import Opener, Run
from harnessweaver.engine.run.step import current_scope
from harnessweaver.engine.state.halts import Released, describe, session_died
from harnessweaver.engine.state.results import (
    read_result,
    require_run,
    result_as_read,
    run_ahead_of,
)
from harnessweaver.engine.waits import answers
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Selection
from harnessweaver.support.blocking import on_loop

_DRAIN_POLL_SECONDS = 0.02
# After the grace of a drain, how long interrupted runs get to store that they were.
_LAST_COMMIT_SECONDS = 5.0


class Runtime(Host):
    def __init__(
        self,
        spec: EffectiveSpec,
        *,
        clock: Clock | None = None,
        store: StateStore | None = None,
        channels: Sequence[Selection] = (),
        overrides: Overrides | None = None,
        rehearses_for: Host | None = None,
    ) -> None:
        super().__init__(
            spec,
            clock=clock,
            store=store,
            channels=channels,
            overrides=overrides,
            rehearses_for=rehearses_for,
        )
        self.background: set[asyncio.Task[Any]] = set()
        if (observability := spec.observability).configure_sdk and rehearses_for is None:
            self.components.get(spec, "Telemetry", observability).configure(
                service_name=observability.service_name or self.app,
                exporter=observability.exporter,
                endpoint=observability.endpoint,
            )
        # A control that can't be built is an error of loading, not of the first run.
        for task in (None, *spec.tasks):
            self.plans.get(NO_PROFILES, task)
        if self.plans.get(NO_PROFILES, None).totals:
            _ = self.totals

    async def run(self, start: Start) -> RunResult:
        if (scope := children.calling_scope()) is not None:
            return await on_loop(scope.run.calls.loop, children.run_child(self, scope, start))
        return await self.run_new(await new_run(self, start))

    async def run_new(self, run: Run, *, outlives_caller: bool = False) -> RunResult:
        if run.state.progress.is_in_order:
            return await self._run_in_turn(run)
        # With a key the run is stored before it does anything, so that only one of them does.
        if run.env.idempotency_key is not None:
            owner = await create(run, RunStatus.RUNNING)
            if owner != run.id:
                return await self.settle(owner)
            outlives_caller = run.state.stored.resumable
        return await self.drive(run, outlives_caller=outlives_caller) or await self.settle(run.id)

    async def _run_in_turn(self, run: Run) -> RunResult:
        """A turn is stored before it does anything, since that gives it its place in the order."""
        try:
            return await self.settle(await create(run, RunStatus.PENDING))
        except asyncio.CancelledError:
            # Nobody else knows of it, and left pending it would run before the next turn.
            if run.env.idempotency_key is None:
                with suppress(HarnessError):
                    await cancel_run(self.store, run.id, now=self.clock.now(), runtime=self)
            raise

    async def enqueue(
        self,
        task: str,
        input: Any = None,
        *,
        principal: Principal | str = "anonymous",
        tenant: str = "default",
        idempotency_key: str | None = None,
        budget: Budget | Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        thread: str | None = None,
        end_user: str | None = None,
        trigger: str | None = None,
        labels: Labels | None = None,
    ) -> str:
        """Store a pending run. It is durable when this returns, and nothing has started."""
        start = Start(
            task,
            input,
            principal,
            tenant,
            idempotency_key,
            budget,
            attributes,
            thread,
            end_user,
            trigger,
            labels,
        )
        if (scope := children.calling_scope()) is not None:
            return await on_loop(scope.run.calls.loop, children.submit_child(self, scope, start))
        return await create(await new_run(self, start), RunStatus.PENDING)

    @asynccontextmanager
    async def inline(self, start: Start, *, has_input: bool = False) -> AsyncIterator[Context]:
        outer = children.calling_scope()
        parent = outer.run if outer else None
        host = children.host_of_child(self, parent) if parent else self
        run = await new_run(host, start, parent=parent, resumable=False, checks_input=False)
        if outer is not None and outer.run.state.stored.resumable:
            outer.run.state.check_not_halted()
            run.opener = Opener(outer, outer.run.calls.branch())
        try:
            async with Pass(run).inline(has_input=has_input) as context:
                yield context
        finally:
            if parent is not None:
                family.absorb(parent, run.id, run.state.progress, is_final=True)

    async def advance(self, run_id: str) -> RunResult | None:
        claim = None if self.draining else await self.store.acquire(run_id)
        return None if claim is None else await self.go_on(claim)

    async def go_on(self, claim: Claim) -> RunResult | None:
        record = claim.run.record
        if claim.run.app != self.app:
            at, state = self.clock.now(), claim.run.progress
            await self.store.commit(
                RunCommit(record.run_id, claim.fence, at, RunStatus.PENDING, state, release=True)
            )
            return None
        if claim.crashes > MOST_CRASHES:
            # Even failing it ended the process, so its last hooks are left out this time.
            await end_without_app(self.store, claim, crash_loop(claim.crashes), self.clock.now())
            return await read_result(self.store, record.run_id)
        problem: HarnessError | None = None
        try:
            plan = await self.plan_for(record.tenant, record.task)
        except (NotFound, SpecError) as error:
            plan, problem = self.plans.get(NO_PROFILES, None), error
        if claim.crashes == MOST_CRASHES:
            problem = crash_loop(claim.crashes)
        if not claim.run.resumable:
            problem = session_died()
        run = Run(self, plan, claim)
        run.state.halt = run.state.halt or problem
        return await self.drive(run, outlives_caller=True)

    async def drive(self, run: Run, *, outlives_caller: bool) -> RunResult | None:
        """Make passes of a run that is ours. None if another process has taken it over."""
        try:
            ending = await Pass(run, outlives_caller=outlives_caller).drive()
        except LeaseLost:
            return None
        return await self.advance(run.id) if ending.goes_again else ending.result

    async def cancel_child(self, run_id: str) -> None:
        await cancel_run(self.store, run_id, now=self.clock.now(), runtime=self, spare_writes=True)

    async def settle(self, run_id: str) -> RunResult:
        with self.watchers.watch(run_id) as changed:
            while True:
                holder, caller = self.leases.task_of(run_id), current_scope.get()
                # A run's own code would wait for itself for ever.
                if holder is not None and caller is not None and caller.run.id == run_id:
                    return await read_result(self.store, run_id)
                if holder is None:
                    stored = await require_run(self.store, run_id)
                    if stored.record.status == RunStatus.AWAITING_APPROVAL:
                        if not await self._expire_due(run_id):
                            return await result_as_read(self.store, stored)
                    elif self.draining or await self.is_at_rest(stored):
                        return await result_as_read(self.store, stored)
                    result = await self.advance(run_id) if stored.app == self.app else None
                    # A turn that was retried has only taken its new place in the thread.
                    if result and not (stored.thread_id and result.status == RunStatus.PENDING):
                        return result
                await changed()

    async def result(self, run_id: str) -> RunResult:
        """`settle`, for a caller who may end its process as soon as it has the result."""
        result = await self.settle(run_id)
        # A parent that this has woken is now in this process's memory, and nowhere else.
        if self.has_port_only_store and (stored := await self.store.load_run(run_id)):
            await self.advance_upwards(stored.record.envelope.parent_run_id)
        return result

    async def is_at_rest(self, stored: StoredRun) -> bool:
        """Whether a run has ended, or only a person or the time can move it.

        A turn is as the one ahead of it is. If that was left pending, it is taken up here.
        """
        if stored.hold != THREAD_HOLD:
            is_going = stored.record.status in (RunStatus.PENDING, RunStatus.RUNNING)
            return not is_going or stored.hold is not None
        ahead_id = await run_ahead_of(self.store, stored)
        if ahead_id is None or (ahead := await self.store.load_run(ahead_id)) is None:
            return False
        if ahead.record.status == RunStatus.AWAITING_APPROVAL:
            return not await self._expire_due(ahead_id)
        if ahead.app == self.app and ahead.hold is None and not self.leases.task_of(ahead_id):
            self.spawn(self.advance(ahead_id))
        return ahead.hold not in (None, THREAD_HOLD)

    async def _expire_due(self, run_id: str) -> bool:
        """Bring a waiting run's requests up to the present. True if that woke it."""
        now, woken = self.clock.now(), False
        for stored in await self.store.requests(run_id):
            if stored.is_due(now):
                updated = await answers.pass_time(self.store, stored, now)
                woken |= updated is None or not updated.is_open
        return woken

    async def answer(self, run_id: str, decision: ApprovalDecision) -> RunResult:
        """Save an answer, then advance its run here, and the parents that waited with it."""
        try:
            saved, claim = await answers.save_answer(
                self.store,
                run_id,
                decision,
                now=self.clock.now(),
                check_content=partial(checked_content, self.store, self),
                acquire_for=None if self.draining else self.app,
            )
        except AlreadyAnswered as refusal:
            # This answer may be what found the request expired, and so woke its run.
            if refusal.details["status"] == "expired":
                await self.advance_upwards(run_id)
            raise
        if saved.is_open and saved.request.stage:
            # The next stage's people are told now, since a script may end before any sweep.
            notices = await self.store.claim_notices(self.app, self.clock.now())
            await self.outbox.redeliver(self.store, notices)
        result = (claim and await self.go_on(claim)) or await self.result(run_id)
        await self.advance_upwards(claim.run.record.envelope.parent_run_id if claim else None)
        return result

    async def advance_upwards(self, run_id: str | None) -> None:
        """Advance a run that was woken, then each of its ancestors that this wakes in turn."""
        while run_id is not None and (run := await self.store.load_run(run_id)):
            if run.app == self.app:
                await self.advance(run_id)
            run_id = run.record.envelope.parent_run_id

    async def sweep(self) -> list[str]:
        """Expire and escalate what is due, and deliver the outbox. Returns the runs it woke."""
        now = self.clock.now()
        woken = await answers.sweep_requests(self.store, now, self.app)
        if notices := await self.store.claim_notices(self.app, now):
            # A channel that is down must not hold up the next sweep.
            self.spawn(self.outbox.redeliver(self.store, notices))
        return woken

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        context = contextvars.Context()
        context.run(offline.set, offline.get() or self.components.overrides.offline)
        task = asyncio.create_task(work, context=context)
        self.background.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self.background.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            describe(error)

    async def drain(self, grace_seconds: float) -> None:
        """Let calls under way finish, start no others, and leave the runs pending."""
        self.draining = True
        await self._until_idle(grace_seconds)
        for run in list(self.leases.active):
            if run.state.stored.resumable:
                self.leases.interrupt(run.id, Released())
        await self._until_idle(_LAST_COMMIT_SECONDS)

    async def _until_idle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.leases.active:  # noqa: ASYNC110 (they may be in other event loops)
                    await asyncio.sleep(_DRAIN_POLL_SECONDS)

    async def aclose(self) -> None:
        tasks = [task for task in self.background if task.get_loop() is asyncio.get_running_loop()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.components.aclose()
