"""The Harness: a loaded app, as a program uses it."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeAlias, get_args

from pydantic import ValidationError

from harnessweaver.contract.approvals import Answer, ApprovalDecision
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.clock import Clock
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Budget, Labels, Principal, as_principal
from harnessweaver.contract.errors import (
    NotFound,
    StoreUnavailable,
    ValidationFailed,
)
from harnessweaver.contract.evals import OnlineSample, ReplayReport, SuiteResult
from harnessweaver.contract.runs import RunEvent, RunResult
from harnessweaver.contract.tools import ToolCall, ToolVerdict
from harnessweaver.engine.controls.plans import NO_PROFILES
from harnessweaver.engine.lifecycle import dryrun
from harnessweaver.engine.lifecycle.binding import Binding
from harnessweaver.engine.lifecycle.cancel import cancel_run
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.lifecycle.session import Session
from harnessweaver.engine.lifecycle.starting import Start
from harnessweaver.engine.state.results import read_result, require_run
from harnessweaver.spec import EffectiveSpec, load_spec
from harnessweaver.spec.checks.reach import check_reach

_Who: TypeAlias = Principal | str
_Limits: TypeAlias = Budget | Mapping[str, Any] | None

_SWEEP_SECONDS = 0.5
# How long closing waits for submitted runs. Those still going are then left pending.
_CLOSING_SECONDS = 10.0


def load(
    path: str | os.PathLike[str],
    *,
    env: str | None = None,
    profile_dirs: Sequence[str | os.PathLike[str]] = (),
    clock: Clock | None = None,
) -> "Harness":
    """Load the app that a `harness.yaml` describes."""
    return Harness(Runtime(load_spec(path, env=env, profile_dirs=profile_dirs), clock=clock))


class Harness:
    """Inside `async with`, requests also expire by themselves and notices are sent again."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._sweeper: asyncio.Task[None] | None = None

    @property
    def spec(self) -> EffectiveSpec:
        return self._runtime.spec

    @property
    def clock(self) -> Clock:
        return self._runtime.clock

    async def __aenter__(self) -> Self:
        self._sweeper = self._sweeper or self._runtime.spawn(self._keep_sweeping())
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Let submitted runs end or reach a wait, then close every provider."""
        if self._sweeper is not None:
            self._sweeper.cancel()
            self._sweeper = None
        if self._runtime.background:
            await asyncio.wait(self._runtime.background, timeout=_CLOSING_SECONDS)
        await self._runtime.aclose()

    async def run(
        self,
        task: str,
        input: Any = None,
        *,
        principal: _Who = "anonymous",
        tenant: str = "default",
        idempotency_key: str | None = None,
        budget: _Limits = None,
        attributes: Mapping[str, Any] | None = None,
        thread: str | None = None,
        end_user: str | None = None,
    ) -> RunResult:
        """Run a task until it ends or waits. Input that doesn't fit raises ValidationFailed."""
        start = Start(
            task, input, principal, tenant, idempotency_key, budget, attributes, thread, end_user
        )
        return await self._runtime.run(start)

    async def submit(
        self,
        task: str,
        input: Any = None,
        *,
        principal: _Who = "anonymous",
        tenant: str = "default",
        idempotency_key: str | None = None,
        budget: _Limits = None,
        attributes: Mapping[str, Any] | None = None,
        thread: str | None = None,
        end_user: str | None = None,
    ) -> str:
        """Store a run, start it in the background, and return its id."""
        run_id = await self._runtime.enqueue(
            task,
            input,
            principal=principal,
            tenant=tenant,
            idempotency_key=idempotency_key,
            budget=budget,
            attributes=attributes,
            thread=thread,
            end_user=end_user,
        )
        self._runtime.spawn(self._runtime.advance(run_id))
        return run_id

    async def stream(self, run_id: str) -> AsyncIterator[RunEvent]:
        """Every event of a run from its first, until it ends or waits."""
        runtime, seq = self._runtime, 0
        with runtime.watchers.watch(run_id) as changed:
            while True:
                # The status first: events that are committed with it are then read for certain.
                is_held_here = runtime.leases.task_of(run_id) is not None
                run = None if is_held_here else await require_run(runtime.store, run_id)
                events = await runtime.store.events_after(run_id, seq)
                for event in events:
                    seq = event.seq
                    yield event
                if events and run is not None:
                    # The reader may have answered a request meanwhile, so that status is stale.
                    continue
                if run is not None and await runtime.is_at_rest(run):
                    return
                await changed()

    async def result(self, run_id: str) -> RunResult:
        """The result, once the run ends or waits."""
        return await self._runtime.result(run_id)

    async def resume(self, run_id: str) -> RunResult:
        """Go on with a run that was answered elsewhere, expired, or lost its process."""
        runtime = self._runtime
        run = await require_run(runtime.store, run_id)
        is_elsewhere = (
            run.record.status != RunStatus.AWAITING_APPROVAL and not runtime.leases.task_of(run_id)
        )
        if is_elsewhere and (runtime.has_port_only_store or run.app != runtime.app):
            # Nothing here could take the run over, so waiting for it might never end.
            return await runtime.advance(run_id) or await read_result(runtime.store, run_id)
        for child in run.progress.get("waiting_children", ()):
            if await runtime.store.load_run(child):
                await self.resume(child)
        return await runtime.result(run_id)

    async def retry(self, run_id: str) -> RunResult:
        """Go on with a failed run from its journal. No finished call is made again."""
        await require_run(self._runtime.store, run_id)
        if not await self._runtime.store.reopen(run_id):
            raise ValidationFailed(
                f"Run {run_id} can't be retried. Only a failed run can, or one that a spend limit "
                "blocked, in a store that keeps journals, such as django.store or memory."
            )
        return await self._runtime.settle(run_id)

    async def cancel(self, run_id: str) -> RunResult:
        """Cancel a run and withdraw its requests. One that has ended stays as it is."""
        runtime = self._runtime
        if await cancel_run(runtime.store, run_id, now=self.clock.now(), runtime=runtime):
            result = await runtime.settle(run_id)
            run = await require_run(runtime.store, run_id)
            await runtime.advance_upwards(run.record.envelope.parent_run_id)
            return result
        return await read_result(runtime.store, run_id)

    async def approve(
        self,
        run_id: str,
        approval_id: str,
        decision: str = "approve",
        *,
        approver: _Who,
        edited_args: Mapping[str, Any] | None = None,
        reason: str | None = None,
        result: Any = None,
    ) -> RunResult:
        """Save an answer, then resume the run.

        An unknown outcome is answered with `happened` and the tool's `result`, `retry` or `stop`.
        A run that has diverged is answered with `retry`, `continue` or `stop`.
        A question is answered with `answer`, and the value as `result`.
        """
        answer = _decision(
            approval_id=approval_id,
            decision=decision,
            approver=as_principal(approver),
            edited_args=edited_args,
            reason=reason,
            result=result,
        )
        runtime = self._runtime
        try:
            return await runtime.answer(run_id, answer)
        except NotFound:
            # A run that waits with its child lists the child's requests as its own.
            listed = (await read_result(runtime.store, run_id, trace=False)).approvals
            owner = next((r.run_id for r in listed if r.approval_id == approval_id), run_id)
            if owner == run_id:
                raise
        await runtime.answer(owner, answer)
        return await runtime.settle(run_id)

    async def authorize(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        principal: _Who = "anonymous",
        tenant: str = "default",
        task: str | None = None,
        labels: Labels | Mapping[str, Any] | None = None,
        end_user: str | None = None,
        earlier: Sequence[ToolCall] = (),
    ) -> ToolVerdict:
        """What the governor would say to this call. Nothing runs and nothing is stored.

        Running totals count the `earlier` calls too, as if they had just been made.
        """
        start = Start(task, None, principal, tenant, end_user=end_user)
        seen = Labels.model_validate(labels or {})
        return await dryrun.authorize(self._runtime, start, tool, args or {}, seen, earlier)

    @asynccontextmanager
    async def session(
        self,
        task: str | None = None,
        *,
        principal: _Who = "anonymous",
        tenant: str = "default",
        budget: _Limits = None,
    ) -> AsyncIterator[Session]:
        """Govern your own code as one run. It can't wait: what needs a person escalates."""
        async with self._runtime.inline(Start(task, None, principal, tenant, budget=budget)) as ctx:
            yield ctx.session()

    def instrument(
        self,
        client: Any,
        *,
        task: str | None = None,
        principal: _Who = "anonymous",
        tenant: str = "default",
        adapter: str | None = None,
    ) -> Any:
        """A governed stand-in for a model client."""
        self._runtime.plans.get(NO_PROFILES, task)
        definition = self.spec.registry.adapter_for(client, adapter)
        check_reach(self.spec, definition, task)
        binding = Binding(self, task, as_principal(principal), tenant, self._runtime)
        return definition.build().bind(client, binding)

    def wrap(
        self,
        agent: Any,
        *,
        task: str | None = None,
        principal: _Who = "anonymous",
        tenant: str = "default",
        adapter: str | None = None,
    ) -> Any:
        """A governed stand-in for an agent."""
        return self.instrument(
            agent, task=task, principal=principal, tenant=tenant, adapter=adapter
        )

    async def evaluate(
        self,
        dataset: str | os.PathLike[str] | Mapping[str, Any],
        *,
        task: str | None = None,
        concurrency: int = 8,
        live_tools: bool = False,
    ) -> SuiteResult:
        """Run and grade a dataset's cases. No tool with side effects runs, unless `live_tools`."""
        from harnessweaver.evals.datasets import read_dataset
        from harnessweaver.evals.suites import run_suite

        cases = await asyncio.to_thread(read_dataset, dataset, self.spec, task)
        return await run_suite(self._runtime, cases, concurrency=concurrency, live_tools=live_tools)

    async def replay(self, run_id: str) -> ReplayReport:
        """Run a recorded run again under the current spec. Nothing outside is called."""
        from harnessweaver.evals.replay import Replayer, read_recording

        recording = await read_recording(self._runtime.store, run_id)
        spec = await self._runtime.spec_for(recording.run.record.tenant)
        return await Replayer(self._runtime, spec).replay(recording)

    async def samples(self, task: str | None = None) -> list[OnlineSample]:
        return list(await self._runtime.state.samples(task))

    def explain(self) -> Any:
        """Every value of the effective spec, with its origin."""
        return self.spec.explain()

    def hooks(self, task: str | None = None) -> dict[str, list[JsonObject]]:
        """The controls on each hook point, in the order in which they run."""
        return {
            hook.value: [
                {
                    "source": link.source,
                    "band": link.band.value,
                    "fail_mode": "open" if link.fails_open else "closed",
                }
                for link in links
            ]
            for hook, links in self._runtime.plans.get(NO_PROFILES, task).chains.items()
        }

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(StoreUnavailable):
                for run_id in await self._runtime.sweep():
                    self._runtime.spawn(self._runtime.advance_upwards(run_id))


def _decision(**fields: Any) -> ApprovalDecision:
    try:
        return ApprovalDecision(**fields)
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        choices = ", ".join(get_args(Answer))
        wanted = {"decision": f"one of {choices}", "edited_args": "a mapping of the arguments"}
        raise ValidationFailed(f"{name} must be {wanted.get(str(name), 'text')}.") from None
