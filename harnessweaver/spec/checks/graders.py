"""How a grader is written: `name`, `{name: settings}`, or `{name: value}` for its SHORTHAND."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.plugins.decorators import Definition
from harnessweaver.spec.model.sections import Selection
from harnessweaver.spec.model.settings import configure, settings_known_to
from harnessweaver.support.problems import Problem, format_path

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec


def grader_selections(spec: EffectiveSpec, entry: str | JsonObject) -> list[Selection]:
    if isinstance(entry, dict) and isinstance(entry.get("use"), str):
        return [Selection.model_validate(entry)]
    if not entry:
        raise SpecError("This grader has no name.")
    selections = []
    for use, given in ({entry: None} if isinstance(entry, str) else entry).items():
        definition = spec.definition("Evaluator", use)
        shorthand = getattr(definition.config, "SHORTHAND", None)
        fields = settings_known_to(definition)
        # A mapping usually holds the grader's settings. It is the value of the shorthand setting
        # only if none of its keys is a setting, and the shorthand setting takes a mapping.
        if isinstance(given, dict) and (
            not given or given.keys() & fields or not _takes_mapping(definition, shorthand)
        ):
            settings = given
        elif given is None or (given is True and shorthand is None):
            settings = {}
        elif shorthand is not None:
            settings = {shorthand: given}
        else:
            raise SpecError(f"The grader {use} takes no lone value. Give it a mapping, or nothing.")
        selections.append(Selection.model_validate({**settings, "use": use}))
    return selections


def _takes_mapping(definition: Definition, setting: str | None) -> bool:
    if setting is None or definition.config is None:
        return False
    annotation: Any = definition.config.model_fields[setting].annotation
    try:
        TypeAdapter(annotation).validate_python({})
    except ValidationError as error:
        return any(problem["type"] == "missing" for problem in error.errors())
    return True


def check_grader(spec: EffectiveSpec, entry: str | JsonObject) -> list[Definition]:
    """Raises SpecError for an unknown grader, or for settings that it doesn't take."""
    return [_checked(spec, selection) for selection in grader_selections(spec, entry)]


def _checked(spec: EffectiveSpec, selection: Selection) -> Definition:
    definition = spec.definition("Evaluator", selection.use)
    try:
        configure(
            definition,
            selection,
            spec.base_dir,
            lambda path, message: Problem(message, key=format_path((selection.use, *path))),
        )
    except SpecError as error:
        # The new error has no list of problems, so the caller can add the file and line to it.
        raise SpecError(error.message.replace("\n", " ")) from None
    return definition
