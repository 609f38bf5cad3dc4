"""The real runtime, with stand-ins for whatever lies outside it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from harnessweaver.contract.clock import Clock, FakeClock
from harnessweaver.contract.ports import Decider, ModelProvider
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.harness import Harness
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.spec import EffectiveSpec, load_spec, spec_from_mapping
from harnessweaver.testing.cassette import Cassette
from harnessweaver.testing.fakes import FakeTool

SpecSource = Mapping[str, Any] | str | os.PathLike[str] | EffectiveSpec | None


def harness_for_test(
    spec: SpecSource = None,
    *,
    model: ModelProvider | None = None,
    tools: Iterable[FakeTool] | Mapping[str, Any] = (),
    deciders: Mapping[str, Decider] | None = None,
    clock: Clock | None = None,
    plugins: Iterable[Plugin] = (),
    env: str | None = None,
) -> Harness:
    """A harness that is offline and on a FakeClock. Use it with or without `async with`."""
    fakes, deciders = _fakes(tools), dict(deciders or {})
    extras: dict[str, Any] = {"plugins": tuple(plugins), "deciders": tuple(deciders)}
    bare = [fake.manifest() for fake in fakes]
    if isinstance(spec, str | os.PathLike):
        spec = load_spec(spec, env=env, tools=bare, **extras)
    elif not isinstance(spec, EffectiveSpec):
        spec = spec_from_mapping(spec or {}, env=env, tools=bare, **extras)
    # The spec had to be loaded first, to learn which fakes replace a tool that has a manifest. That
    # manifest still governs the fake.
    manifests = [fake.manifest(spec.file_manifests.get(fake.name)) for fake in fakes]
    if manifests or any(extras.values()):
        spec = spec.with_extras(tools=manifests, **extras)
    own_model = spec.models.selection
    if isinstance(model, Cassette) and model.recording and model.provider is None and own_model:
        model.provider = spec.build("ModelProvider", own_model)
    handlers = {fake.name: fake.handler() for fake in fakes}
    overrides = Overrides(model=model, tools=handlers, deciders=deciders, offline=True)
    return Harness(Runtime(spec, clock=clock or FakeClock(), overrides=overrides))


def _fakes(tools: Iterable[FakeTool] | Mapping[str, Any]) -> list[FakeTool]:
    if not isinstance(tools, Mapping):
        return list(tools)
    return [
        tool if isinstance(tool, FakeTool) else FakeTool(name, tool) for name, tool in tools.items()
    ]
