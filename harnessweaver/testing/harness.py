"""The real runtime, with stand-ins for whatever lies outside it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from harnessweaver.contract.clock import Clock, FakeClock
from harnessweaver.contract.ports import Decider, ModelProvider
from harnessweaver.engine.components import Overrides
from harnessweaver.engine.runtime import Runtime
from harnessweaver.harness import Harness
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.spec import EffectiveSpec, load_spec, spec_from_mapping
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
    fakes = _fakes(tools)
    extras: dict[str, Any] = {
        "plugins": tuple(plugins),
        "tools": tuple(fake.manifest() for fake in fakes),
    }
    if isinstance(spec, str | os.PathLike):
        spec = load_spec(spec, env=env, **extras)
    elif not isinstance(spec, EffectiveSpec):
        spec = spec_from_mapping(spec or {}, env=env, **extras)
    overrides = Overrides(
        model=model, tools={fake.name: fake.handler() for fake in fakes}, deciders=deciders or {}
    )
    return Harness(Runtime(spec, clock=clock or FakeClock(), overrides=overrides))


def _fakes(tools: Iterable[FakeTool] | Mapping[str, Any]) -> list[FakeTool]:
    if not isinstance(tools, Mapping):
        return list(tools)
    return [
        tool if isinstance(tool, FakeTool) else FakeTool(name, tool) for name, tool in tools.items()
    ]
