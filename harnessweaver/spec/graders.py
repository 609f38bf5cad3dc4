"""How a grader is written: `name`, `{name: settings}`, or `{name: value}` for its SHORTHAND."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec.model import Selection

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec


def grader_selections(spec: EffectiveSpec, entry: str | JsonObject) -> list[Selection]:
    if isinstance(entry, dict) and isinstance(entry.get("use"), str):
        return [Selection.model_validate(entry)]
    selections = []
    for use, given in ({entry: None} if isinstance(entry, str) else entry).items():
        config = spec.definition("Evaluator", use).config
        shorthand = getattr(config, "SHORTHAND", None)
        fields = config.model_fields.keys() if config else set()
        # A mapping is the settings, unless none of its keys is one: then it is the lone value.
        if isinstance(given, dict) and (shorthand is None or not given or given.keys() & fields):
            settings = given
        elif given is None:
            settings = {}
        elif shorthand is not None:
            settings = {shorthand: given}
        else:
            raise SpecError(f"The grader {use} takes no lone value. Give it a mapping, or nothing.")
        selections.append(Selection.model_validate({**settings, "use": use}))
    return selections
