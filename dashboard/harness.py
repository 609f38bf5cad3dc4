"""The governed harness, for a project's own views. Whatever this module exports is public."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager
from typing import Any, get_args

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest

from dashboard.approvals import services as approvals
from dashboard.core.database import in_database
from dashboard.core.served import runtime_for, runtimes, serve_apps
from dashboard.governance.loading import load_served_spec
from dashboard.runs import services, tasks
from dashboard.runs.following import follow
from dashboard.runs.listing import find_run
from dashboard.runs.reading import sight_after
from dashboard.store import shared_store
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver import Budget, Harness, RunEvent, RunResult, Session, ToolVerdict
from harnessweaver.contract.approvals import Answer
from harnessweaver.contract.base import JsonObject
from harnessweaver.engine import Runtime, read_result
from harnessweaver.errors import ValidationFailed

__all__ = ["ActorRequest", "RequestHarness", "harness_for", "serving", "signed_in"]


def harness_for(request: HttpRequest, app: str | None = None) -> "RequestHarness":
    """The served apps, as the request's principal may use them.

    `app` is needed only where several apps have a task of the same name.
    """
    actor = getattr(request, "actor", None)
    if not isinstance(actor, Actor):
        raise ImproperlyConfigured(
            "harness_for() needs to know who is calling. Put @signed_in from dashboard.harness on "
            "the view, or mount the route on the dashboard's API."
        )
    return RequestHarness(actor, app)


@contextmanager
def serving(*specs: str | os.PathLike[str], env: str | None = None) -> Iterator[None]:
    """For a project's tests: load these apps as `harnessweaver serve` would."""
    before, store = list(runtimes().values()), shared_store()
    store.forget_controls()
    serve_apps(Runtime(load_served_spec(spec, env), store=store) for spec in specs)
    try:
        yield
    finally:
        serve_apps(before)


class RequestHarness:
    """No method takes a principal or a tenant, and each checks what the API's route checks."""

    def __init__(self, actor: Actor, app: str | None) -> None:
        self._actor = actor
        self._app = app

    async def run(
        self,
        task: str,
        input: Any = None,
        *,
        idempotency_key: str | None = None,
        budget: Budget | Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        thread: str | None = None,
        end_user: str | None = None,
    ) -> RunResult:
        """Run a task until it ends or waits. It goes on if the visitor leaves."""
        run_id = await self.submit(
            task,
            input,
            idempotency_key=idempotency_key,
            budget=budget,
            attributes=attributes,
            thread=thread,
            end_user=end_user,
        )
        return await self.result(run_id)

    async def submit(
        self,
        task: str,
        input: Any = None,
        *,
        idempotency_key: str | None = None,
        budget: Budget | Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        thread: str | None = None,
        end_user: str | None = None,
    ) -> str:
        """Queue a run, and return its id once it is durable."""
        return await tasks.start_run(
            self._actor,
            task,
            input,
            app=self._app,
            idempotency_key=idempotency_key,
            budget=budget,
            attributes=attributes,
            thread=thread,
            end_user=end_user,
        )

    async def result(self, run_id: str) -> RunResult:
        """The result once the run ends or waits; at once, if its app isn't served here."""
        run = await in_database(find_run, self._actor, run_id)
        if (runtime := runtime_for(run.app)) is None:
            result = await read_result(shared_store(), run_id)
        else:
            # Django cancels a view whose visitor has left, which must not cut a payment short.
            result = await asyncio.shield(runtime.spawn(runtime.settle(run_id)))
        return (await sight_after(self._actor, run, result)).result(run, result)

    async def stream(self, run_id: str) -> AsyncIterator[RunEvent]:
        """Every event from the first, until the run ends or waits, or access to it is lost."""
        await in_database(find_run, self._actor, run_id)
        async with aclosing(follow(self._actor, run_id, 0, through_waits=False)) as batches:
            async for events in batches:
                for event in events:
                    yield event

    async def cancel(self, run_id: str) -> RunResult:
        await services.cancel(self._actor, run_id)
        return await self.result(run_id)

    async def retry(self, run_id: str) -> RunResult:
        await in_database(services.retry, self._actor, run_id)
        return await self.result(run_id)

    async def approve(
        self,
        approval_id: str,
        decision: Answer = "approve",
        *,
        edited_args: JsonObject | None = None,
        reason: str | None = None,
        result: Any = None,
    ) -> str:
        """Save an answer. Returns only the status, because `approve` does not grant `view`."""
        if decision not in get_args(Answer):
            raise ValidationFailed(f"decision must be one of {', '.join(get_args(Answer))}.")
        stored = await approvals.answer(
            self._actor,
            approval_id,
            decision,
            edited_args=edited_args,
            reason=reason,
            result=result,
        )
        return stored.status.value

    async def authorize(
        self, tool: str, args: Mapping[str, Any] | None = None, *, task: str
    ) -> ToolVerdict:
        """What the governor would say to this call in a run of the task."""
        return await self._harness_of(task).authorize(
            tool, args, principal=self._actor.principal, tenant=self._actor.tenant, task=task
        )

    def session(
        self, task: str, *, budget: Budget | Mapping[str, Any] | None = None
    ) -> AbstractAsyncContextManager[Session]:
        """Govern the view's own code as one run of the task."""
        return self._harness_of(task).session(
            task, principal=self._actor.principal, tenant=self._actor.tenant, budget=budget
        )

    def _harness_of(self, task: str) -> Harness:
        return Harness(tasks.startable_task(self._actor, task, self._app).runtime)
