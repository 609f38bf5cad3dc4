"""What the providers that a run calls may borrow from it."""

from contextlib import AbstractContextManager
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import offline
from harnessweaver.contract.services import current_services
from harnessweaver.engine.calls import models
from harnessweaver.engine.run.logs import log_fields
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, current_scope
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.branches import current_branch
from harnessweaver.engine.state.variables import setting
from harnessweaver.spec.model.sections import Selection


class RunServices:
    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def context_ids(self) -> frozenset[str]:
        return frozenset(self._run.state.progress.context_ids)

    @property
    def log_fields(self) -> JsonObject:
        return log_fields(self._run.host.app, self._run.env)

    async def generate(self, request: ModelRequest) -> ModelResponse:
        run = self._run
        request = models.resolved(run, request)
        response = await models.send(run, request, models.answerer(run, None))
        answer = response.model_dump(exclude_defaults=True)
        recording.keep(run.state, "aside", answer, recording.question_digest(request))
        return response

    def provider(self, port: str, use: str, settings: JsonObject | None = None) -> Any:
        selection = Selection.model_validate({**(settings or {}), "use": use})
        return self._run.plan.components.get(self._run.plan.spec, port, selection)


def current_log_fields() -> JsonObject:
    """The ids of the run whose code is executing, if any is."""
    services = current_services.get()
    return services.log_fields if isinstance(services, RunServices) else {}


def serving(run: Run, scope: Scope | None = None) -> AbstractContextManager[None]:
    """A block in which providers find this run's services."""
    return setting(
        {
            current_services: RunServices(run),
            current_scope: scope,
            current_branch: None,
            offline: offline.get() or run.plan.components.overrides.offline,
        }
    )
