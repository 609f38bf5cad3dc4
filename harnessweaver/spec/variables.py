"""The environment variables that a spec names, in settings whose keys end in `_env`."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from harnessweaver.contract.base import JsonObject
from harnessweaver.spec.effective import EffectiveSpec
from harnessweaver.spec.model.selections import choices_in
from harnessweaver.spec.model.shape import show_path
from harnessweaver.support.jsonsafe import strings_in


class Variable(NamedTuple):
    name: str
    # Where the spec names it, such as `tools[refund]`.
    place: str

    @property
    def is_set(self) -> bool:
        return bool(os.environ.get(self.name, "").strip())


def variables_of(spec: EffectiveSpec) -> Iterator[Variable]:
    for path, _, selection in choices_in(spec.sections):
        yield from _named_in(show_path(path), selection.settings)
    for name, manifest in spec.manifests.items():
        if (tool := manifest.spec).enabled:
            secrets = {"headers_env": (tool.mcp or tool).headers_env, "query_env": tool.query_env}
            yield from _named_in(f"tools[{name}]", secrets)


def _named_in(place: str, settings: JsonObject) -> Iterator[Variable]:
    for key, value in settings.items():
        if key.endswith("_env"):
            names = list(value.values()) if isinstance(value, dict) else value
            yield from (Variable(name, place) for name in strings_in(names))
