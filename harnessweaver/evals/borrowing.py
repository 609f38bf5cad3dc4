"""What a grader or a routing stage may borrow when it is called outside any run."""

from contextlib import AbstractContextManager
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import offline
from harnessweaver.contract.services import current_services
from harnessweaver.engine.controls.components import Components
from harnessweaver.engine.state.variables import setting
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Selection


def lending(spec: EffectiveSpec, components: Components) -> AbstractContextManager[None]:
    """A block in which `services()` works."""
    is_offline = offline.get() or components.overrides.offline
    return setting({current_services: _Services(spec, components), offline: is_offline})


class _Services:
    context_ids: frozenset[str] = frozenset()

    def __init__(self, spec: EffectiveSpec, components: Components) -> None:
        self._spec = spec
        self._components = components

    def provider(self, port: str, use: str, settings: JsonObject | None = None) -> Any:
        selection = Selection.model_validate({**(settings or {}), "use": use})
        return self._components.get(self._spec, port, selection)

    async def generate(self, request: ModelRequest) -> ModelResponse:
        models = self._spec.models
        name = request.model or request.alias or models.default
        named = request.model_copy(update={"model": name and models.aliases.get(name, name)})
        return await self._components.model(self._spec).generate(named, Envelope.new())
