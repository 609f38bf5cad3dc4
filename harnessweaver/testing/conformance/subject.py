"""The contribution that is being checked, and how it is found and built."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ValidationError

from harnessweaver.contract.errors import SpecError
from harnessweaver.plugins.decorators import ProviderDef, definition_of
from harnessweaver.plugins.names import BUILTIN_NAMESPACE
from harnessweaver.plugins.plugin import Contribution, Plugin
from harnessweaver.support.problems import suggest
from harnessweaver.support.references import import_reference

# Planted in everything that a subject is given, and then looked for in logs and spans.
CANARY = "canary-zebrafinch-quartz"

Call: TypeAlias = Callable[[], Awaitable[Any]]
Check: TypeAlias = Callable[["Subject"], Awaitable[None]]


class NotChecked(Exception):
    """The check can't be made here. The message says why."""


def expect(condition: object, promise: str) -> None:
    """Unlike `assert`, this stays on under `python -O`."""
    if not condition:
        raise AssertionError(promise)


def expect_type(value: object, kind: type, method: str) -> None:
    found = type(value).__name__
    expect(isinstance(value, kind), f"{method} must return {kind.__name__}, not {found}.")


def find_plugin(target: str) -> Plugin:
    """An installed plugin by its namespace, or any plugin by `module:attribute`."""
    installed = entry_points(group="harnessweaver.plugins")
    if ":" not in target and target not in installed.names:
        raise SpecError(
            f"No installed plugin has the namespace {target!r}.{suggest(target, installed.names)} "
            "For one that isn't installed, give module:attribute."
        )
    plugin = import_reference(target) if ":" in target else installed[target].load()
    if not isinstance(plugin, Plugin):
        raise SpecError(f"{target} is a {type(plugin).__name__}, not a harnessweaver.Plugin.")
    return plugin


@dataclass
class Subject:
    target: str
    plugin: Plugin
    contribution: Contribution
    # Where relative paths in its settings lead.
    folder: Path

    @property
    def name(self) -> str:
        return self.contribution.name

    @property
    def kind(self) -> str:
        """A port's name, or middleware, runner or adapter."""
        return self.contribution.port or self.contribution.kind

    @property
    def definition(self) -> Any:
        return definition_of(self.contribution.item)

    @property
    def provider(self) -> ProviderDef | None:
        return self.definition if isinstance(self.definition, ProviderDef) else None

    @property
    def plugins(self) -> list[Plugin]:
        """What a spec must be given in order to name the subject."""
        return [] if self.plugin.namespace == BUILTIN_NAMESPACE else [self.plugin]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Made once, so that every instance is built alike even if `sample` is a function."""
        sample = self.definition.sample
        sample = sample() if callable(sample) else sample
        if isinstance(sample, BaseModel):
            return sample.model_dump(by_alias=True, exclude_unset=True)
        return dict(sample or {})

    def build(self, **changes: Any) -> Any:
        model = self.definition.config
        if model is None:
            return self.definition.build()
        try:
            context = {"base_dir": self.folder}
            config = model.model_validate({**self.settings, **changes}, context=context)
        except ValidationError as error:
            wrong = ", ".join(".".join(map(str, e["loc"])) or e["msg"] for e in error.errors())
            raise AssertionError(
                f"Its settings are missing or wrong: {wrong}. Give working ones as sample={{...}}."
            ) from None
        return self.definition.build(config)

    @asynccontextmanager
    async def built(self, **changes: Any) -> AsyncIterator[Any]:
        instance = self.build(**changes)
        try:
            yield instance
        finally:
            if inspect.isawaitable(closing := getattr(instance, "aclose", lambda: None)()):
                await closing
