"""Evident short forms, turned into the one form that the model takes."""

from typing import Any, get_args, get_origin

from harnessweaver.contract.base import Json
from harnessweaver.spec.model.sections import Evals, ValidationRule
from harnessweaver.spec.model.shape import is_item_list, model_at, selector_at, type_at
from harnessweaver.support.problems import KeyPath
from harnessweaver.support.yamlfiles import Document

_KEYS_OF_AN_ITEM = ("id", "use", "when", "per")
_SYNONYMS: dict[str, dict[Json, str]] = {
    "approval_by_risk": {
        **dict.fromkeys((True, "always", "require_approval"), "required"),
        **dict.fromkeys((False, "never", "not_required", "optional", "auto"), "none"),
    },
    "trifecta": {False: "off", "allow": "off", "deny": "block"},
}


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def with_text_version(document: Document) -> Document:
    """`version: 1.10` is the text 1.10, not a number."""
    metadata = document.value.get("metadata")
    if not isinstance(metadata, dict) or type(metadata.get("version")) not in (int, float):
        return document
    version = document.spellings.get(("metadata", "version"), str(metadata["version"]))
    return document.with_value({**document.value, "metadata": {**metadata, "version": version}})


def respell(path: KeyPath, value: Json, written: str | None) -> Json:
    """The long form of a value at `path`. `written` is how the file spells a number."""
    kind = type_at(path)
    if is_item_list(path):
        is_one_item = isinstance(value, dict) and not value.keys().isdisjoint(_KEYS_OF_AN_ITEM)
        return [value] if is_one_item else as_list(value)
    if isinstance(value, str):
        if selector := selector_at(path):
            return {selector: value}
        if model_at(path) is ValidationRule:
            return {"when": value}
        if get_origin(kind) is tuple or (kind is None and model_at(path[:-1]) is Evals):
            return [value]
    if kind is str and isinstance(value, bool | int | float):
        return written or str(value).lower()
    if get_origin(kind) is tuple and get_args(kind)[0] is str and isinstance(value, list):
        return [str(item) if type(item) is int else item for item in value]
    if path[0] == "tools" and len(path) > 1 and isinstance(value, str | bool):
        return _SYNONYMS.get(str(path[1]), {}).get(value, value)
    return value
