"""A provider's settings, checked against its config model."""

from collections.abc import Callable, Collection
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ValidationError

from harnessweaver.contract.base import JsonObject
from harnessweaver.plugins.decorators import Definition
from harnessweaver.spec.model.sections import Selection
from harnessweaver.spec.model.shape import accepts_none
from harnessweaver.support.problems import KeyPath, Problem, nearest, problems_of, refusal, suggest

# Keys of a section that also reach a provider whose config has them.
_OFFERED = {"export_interval", "max_retries", "service_name"}


def settings_known_to(definition: Definition) -> set[str]:
    known: set[str] = set()
    for name, field in definition.config.model_fields.items() if definition.config else ():
        alias = field.validation_alias
        aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
        known |= {name, *(each for each in aliases if isinstance(each, str))}
    return known


def configure(
    definition: Definition,
    selection: Selection,
    base_dir: Path,
    place: Callable[[KeyPath, str], Problem],
    section_keys: Collection[str] = (),
) -> BaseModel | None:
    """The provider's config. `place` says where a mistake at a path among the settings is."""
    model = definition.config
    settings = _given(model, selection)
    problems = [place((key,), text) for key, text in _unknown(definition, selection, section_keys)]
    config = None
    if model is not None:
        try:
            config = model.model_validate(settings, context={"base_dir": base_dir})
        except ValidationError as error:
            found = problems_of(error, model, settings, section_keys)
            problems += [place(path, text) for path, text in found]
    if problems:
        raise refusal(problems)
    return config


def _given(model: type[BaseModel] | None, selection: Selection) -> JsonObject:
    """The settings less those that null unset, plus the section's keys that the model requires."""
    fields = model.model_fields if model else {}
    required = {name for name, field in fields.items() if field.is_required()}
    wanted = required | (fields.keys() & _OFFERED)
    shared = {key: getattr(selection, key) for key in wanted & selection.model_fields_set}
    return shared | {
        key: value
        for key, value in selection.settings.items()
        if value is not None or (key in fields and accepts_none(fields[key]))
    }


def _unknown(
    definition: Definition, selection: Selection, section_keys: Collection[str]
) -> list[tuple[str, str]]:
    """The unknown keys that the provider's config model would silently ignore.

    In a spec they are errors.
    """
    model = definition.config
    extra = model.model_config.get("extra") if model else None
    if extra in ("allow", "forbid"):
        return []
    valid = {*settings_known_to(definition), *section_keys}
    given = selection.model_extra or {}
    unknown = [key for key, value in given.items() if key not in valid and value is not None]
    # If the config model ignores or renames other keys on purpose, only likely typos are reported.
    if model and (extra == "ignore" or _rewrites_keys(model)):
        unknown = [key for key in unknown if nearest(key, valid, cutoff=0.75)]
    return [(key, f"unknown key {key!r}.{suggest(key, valid)}") for key in unknown]


def _rewrites_keys(model: type[BaseModel]) -> bool:
    validators = model.__pydantic_decorators__.model_validators.values()
    return any(validator.info.mode != "after" for validator in validators)
