"""The tasks that this process serves, and starting one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from dashboard.core.served import runtimes
from dashboard.tenancy.access import Action, Actor, allows, require
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.envelope import Budget
from harnessweaver.errors import NotFound, ValidationFailed
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import Task
from harnessweaver.support.jsonsafe import strings_in
from harnessweaver.support.withheld import STARS

if TYPE_CHECKING:
    from harnessweaver.engine import Runtime

GATEWAY_RUNNER = "django.gateway"


@dataclass(frozen=True, slots=True)
class ServedTask:
    runtime: "Runtime"
    name: str

    @property
    def app(self) -> str:
        return self.runtime.app

    @property
    def definition(self) -> Task:
        return self.runtime.spec.tasks[self.name]

    @property
    def is_gateway(self) -> bool:
        return self.definition.runner.use == GATEWAY_RUNNER

    @property
    def input_schema(self) -> JsonObject | None:
        declared = self.runtime.spec.input_type(self.name)
        return declared.schema if declared else None

    def input_errors(self, input: Any) -> list[JsonObject]:
        """What the input's type objects to, for an input that is already known to be incomplete."""
        try:
            if declared := self.runtime.spec.input_type(self.name):
                declared.accept(input)
        except ValidationFailed as error:
            return list(error.details["errors"])
        except Exception:
            # The app's own validator may trip over a part that is missing.
            return []
        return []

    def repeatable_part(self, earlier: Json) -> Json:
        """What a form may offer again of a run's stored input.

        That leaves out a secret's stars, and a value that a validator would convert a second time.
        """
        again = earlier
        # A guard may have left something that the type refuses. The form will say so.
        with suppress(Exception):
            if declared := self.runtime.spec.input_type(self.name):
                again, _ = declared.accept(earlier)

        def repeats(before: Json, after: Json) -> bool:
            return before == after and STARS not in strings_in(before)

        if isinstance(earlier, dict) and isinstance(again, dict):
            return {key: value for key, value in earlier.items() if repeats(value, again.get(key))}
        return earlier if repeats(earlier, again) else None

    @property
    def output_schema(self) -> JsonObject | None:
        declared = self.runtime.spec.output_type(self.name)
        return declared.schema if declared else None

    @property
    def tools(self) -> list[ToolManifest]:
        manifests = self.runtime.spec.manifests
        return [manifests[name] for name in self.definition.tools if name in manifests]


def served_tasks(name: str | None = None, app: str | None = None) -> list[ServedTask]:
    return [
        ServedTask(runtime, task)
        for runtime in runtimes().values()
        for task in runtime.spec.tasks
        if name in (None, task) and app in (None, runtime.app)
    ]


def serves_gateway() -> bool:
    return any(task.is_gateway for task in served_tasks())


def startable_tasks(actor: Actor) -> list[ServedTask]:
    return [task for task in served_tasks() if allows(actor, Action.RUN, task.name)]


def startable_task(actor: Actor, name: str, app: str | None = None) -> ServedTask:
    matches = served_tasks(name, app)
    if not matches:
        raise NotFound("No served app has a task of that name. The list of tasks shows them.")
    require(actor, Action.RUN, name)
    if len(matches) > 1:
        apps = ", ".join(task.app for task in matches)
        problem = {"path": ["app"], "message": f"must be one of {apps}"}
        raise ValidationFailed(f"Several apps have the task {name}. Name one.", errors=[problem])
    return matches[0]


async def start_run(
    actor: Actor,
    task: str,
    input: Any,
    *,
    app: str | None = None,
    idempotency_key: str | None = None,
    budget: Budget | Mapping[str, Any] | None = None,
    attributes: Mapping[str, Any] | None = None,
    thread: str | None = None,
    end_user: str | None = None,
) -> str:
    """Returns the run's id once the run is durable."""
    return await startable_task(actor, task, app).runtime.enqueue(
        task,
        input,
        principal=actor.principal,
        tenant=actor.tenant,
        budget=budget,
        attributes=attributes,
        thread=thread,
        end_user=end_user,
        idempotency_key=key_of(actor, idempotency_key),
    )


def key_of(actor: Actor, idempotency_key: str | None) -> str | None:
    """The store's keys span a tenant. One principal's must not find another's run."""
    return f"{quote(actor.id, safe='')}/{idempotency_key}" if idempotency_key else None
