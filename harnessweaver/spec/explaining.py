"""An effective spec as a list of values, each with its origin."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel

from harnessweaver.contract.base import Json, format_duration
from harnessweaver.spec.assembly import Assembly
from harnessweaver.spec.layering.layers import Origin
from harnessweaver.spec.layering.locks import lock_on
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import Sections
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.problems import KeyPath


@dataclass(frozen=True)
class Setting:
    path: str
    value: Json
    # None for a default.
    origin: Origin | None
    locked_by: Origin | None
    bounds: tuple[str, ...]


def settings_of(sections: Sections, assembly: Assembly) -> list[Setting]:
    settings = []
    for path, value in _leaves(sections, ()):
        mark = assembly.tree.marks.get(path)
        lock = lock_on(path, assembly.locks)
        if mark is None and lock is None and value in (None, (), {}):
            continue
        bounds = [b for b in assembly.bounds if any(shape.covers(p, path) for p in b.patterns())]
        settings.append(
            Setting(
                shape.show_path(path),
                format_duration(value) if isinstance(value, timedelta) else to_json(value),
                mark.origin if mark else None,
                lock.mark.origin if lock else None,
                tuple(map(str, bounds)),
            )
        )
    return settings


def explain(name: str, assembly: Assembly, settings: list[Setting]) -> str:
    report = assembly.level
    lines = [f"{name} is at level {report.level}."]
    lines += [f"{level} needs {'; '.join(needs)}." for level, needs in report.missing.items()]
    lines += ["", "Layers, later over earlier:"]
    lines += [f"  {layer.document.name} ({layer.kind})" for layer in assembly.layers]
    lines.append("")
    for setting in settings:
        notes = [str(setting.origin or "default"), *setting.bounds]
        if setting.locked_by:
            notes.append(f"locked by {setting.locked_by}")
        assignment = f"{setting.path}: {json.dumps(setting.value, ensure_ascii=False)}"
        lines.append(f"{assignment:<60}  # {'; '.join(notes)}")
    return "\n".join(lines)


def _leaves(value: Json, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    if isinstance(value, BaseModel):
        value = {
            key: item for key, item in value if key != "id" or not shape.field_at((*path, key))
        }
    elif shape.is_item_list(path):
        value = {item.id: item for item in value}
    if not isinstance(value, dict) or shape.is_atomic(path):
        yield path, value
        return
    for key, item in value.items():
        yield from _leaves(item, (*path, str(key)))
