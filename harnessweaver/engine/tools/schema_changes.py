"""Whether an approval still covers its call after a deploy has changed the tool's schema."""

from urllib.parse import unquote

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.engine.controls.catalogue import Tool

# These say which other fields an object may or must have, or only hold what references point to.
_ABOUT_OTHER_FIELDS = {"properties", "required", "additionalProperties", "$defs", "definitions"}
_ABOUT_THE_WHOLE = {"title", "description", "examples", "$schema", "$id", "$comment"}
_ALTERNATIVES = ("allOf", "anyOf", "oneOf")


def why_not_covered(tool: Tool, approved_under: JsonObject | None, arguments: Json) -> str | None:
    """None if the arguments are still valid, and each is defined as the approver saw it."""
    old, new = approved_under, tool.offer.input_schema
    if old is None or old == new:
        return None
    changed = f"The schema of {tool.name} changed while the run waited"
    if tool.rules.definition_digest is not None:
        return (
            f"{changed}, and its definition is pinned, so the approval no longer covers the call."
        )
    if tool.schema.errors(arguments):
        return f"{changed}, and the call's arguments no longer fit it."
    if _definitions_in(old, arguments) != _definitions_in(new, arguments):
        return f"{changed}, and it now defines the call's arguments differently."
    return None


def _definitions_in(root: JsonObject, arguments: Json) -> Json:
    about_fields = {key: value for key, value in root.items() if key not in _ABOUT_THE_WHOLE}
    return _applied_to(arguments, about_fields, root, ())


def _applied_to(value: Json, schema: Json, root: JsonObject, followed: tuple[str, ...]) -> Json:
    """The part of a schema that bears on a value. `followed` guards against reference cycles."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: each for key, each in schema.items() if key not in _ABOUT_OTHER_FIELDS}
    reference = kept.get("$ref")
    if isinstance(reference, str) and reference.startswith("#") and reference not in followed:
        target = _resolve(reference, root)
        kept["$ref"] = _applied_to(value, target, root, (*followed, reference))
    for keyword in kept.keys() & _ALTERNATIVES:
        kept[keyword] = [_applied_to(value, each, root, followed) for each in kept[keyword]]
    if isinstance(value, dict):
        named, other = schema.get("properties", {}), schema.get("additionalProperties", True)
        kept["properties"] = {
            name: _applied_to(item, named.get(name, other), root, ())
            for name, item in value.items()
        }
    elif isinstance(value, list) and isinstance(items := kept.get("items"), dict):
        kept["items"] = [_applied_to(item, items, root, ()) for item in value]
    return kept


def _resolve(reference: str, root: Json) -> Json:
    """A reference that isn't a plain path gives the whole schema, so that any change counts."""
    target = root
    for name in unquote(reference).split("/")[1:]:
        name = name.replace("~1", "/").replace("~0", "~")
        if not isinstance(target, dict) or name not in target:
            return [root]
        target = target[name]
    return target if reference.startswith("#/") or reference == "#" else [root]
