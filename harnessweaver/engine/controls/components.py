"""The providers that a harness has built. Every tenant's spec shares them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.ports import ModelProvider
from harnessweaver.engine.state.halts import describe
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Selection
from harnessweaver.support.jsonsafe import digest_of, to_json

_Component = TypeVar("_Component")

# The scope of what the server adds by itself, which an app's `plugins.allow` doesn't limit.
FOR_HOST = "<host>"


@dataclass(frozen=True)
class Overrides:
    """Stand-ins that a test puts in the place of what the spec names."""

    model: ModelProvider | None = None
    tools: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    deciders: Mapping[str, Any] = field(default_factory=dict)
    offline: bool = False


class Components:
    def __init__(self, overrides: Overrides) -> None:
        self.overrides = overrides
        self._built: dict[tuple[str, ...], Any] = {}

    def get(self, spec: EffectiveSpec, kind: str, selection: Selection, scope: str = "") -> Any:
        """Equal selections share an instance, unless their `scope` tells them apart."""
        key = (kind, selection.use, scope, digest_of(to_json(selection.settings)))
        if key not in self._built:
            self._built[key] = spec.build(kind, selection, for_host=scope == FOR_HOST)
        return self._built[key]

    def model(self, spec: EffectiveSpec) -> ModelProvider:
        if self.overrides.model is not None:
            return self.overrides.model
        if (selection := spec.models.selection) is None:
            raise SpecError(
                "The spec names no model provider. Set models.provider, for example to "
                "openai.chat, anthropic.messages or scripted."
            )
        provider: ModelProvider = self.get(spec, "ModelProvider", selection)
        return provider

    def for_tool(self, name: str, build: Callable[[], _Component]) -> _Component:
        """A tool's transport, built on first use."""
        key = ("tool", name)
        if key not in self._built:
            self._built[key] = build()
        transport: _Component = self._built[key]
        return transport

    async def aclose(self) -> None:
        """Close whatever can be closed, last built first. One failure doesn't stop the rest."""
        for component in reversed(list(self._built.values())):
            try:
                if inspect.isawaitable(closing := getattr(component, "aclose", lambda: None)()):
                    await closing
            except Exception as error:
                describe(error)
