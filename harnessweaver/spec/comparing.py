"""What differs between two effective specs."""

from collections.abc import Iterator
from dataclasses import dataclass

from harnessweaver.contract.base import Json
from harnessweaver.spec.effective import EffectiveSpec
from harnessweaver.spec.model.shape import show_path
from harnessweaver.support.jsonsafe import digest_of, to_json


@dataclass(frozen=True)
class Difference:
    """A side is None where the value is unset."""

    path: str
    before: Json
    after: Json
    # Where the later value was written, or else the earlier one.
    origin: str | None


def compare(before: EffectiveSpec, after: EffectiveSpec) -> list[Difference]:
    """Settings, locks, bounds, manifests, prompts and the tasks' schemas, by path."""
    old, new = dict(_facts(before)), dict(_facts(after))
    differences = []
    for path in old | new:
        if old.get(path) != new.get(path):
            origin = after.origin(path) or before.origin(path)
            where = str(origin) if origin else None
            differences.append(Difference(path, old.get(path), new.get(path), where))
    return differences


def _facts(spec: EffectiveSpec) -> Iterator[tuple[str, Json]]:
    yield "level", spec.level.level.value
    for setting in spec.settings():
        yield setting.path, setting.value
    for lock in spec.assembly.locks:
        if lock.because is None:
            yield f"lock on {show_path(lock.pattern)}", True
    bounds: dict[str, list[str]] = {}
    for bound in spec.assembly.bounds:
        bounds.setdefault(f"bound on {show_path(bound.pattern)}", []).append(bound.wording)
    yield from ((path, " and ".join(wordings)) for path, wordings in bounds.items())
    for name, manifest in spec.manifests.items():
        yield f"tools[{name}].version", manifest.metadata.version
        for key, value in manifest.spec:
            yield f"tools[{name}].{key}", None if value in ((), {}) else to_json(value)
    for name, task in spec.tasks.items():
        if task.prompt:
            yield f"text of the prompt {task.prompt}", digest_of(spec.prompt(task.prompt).text)
        for key, kind in (("input", spec.input_type(name)), ("output", spec.output_type(name))):
            if kind and kind.python:
                yield f"schema of tasks.{name}.{key}", digest_of(kind.schema)
