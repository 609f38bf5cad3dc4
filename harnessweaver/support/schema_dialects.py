"""Schemas as servers really send them, rewritten as the JSON Schema that they mean.

Many mix in the forms of older drafts or of OpenAPI 3.0 without saying so.
"""

import re

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.schema_patterns import standard_pattern

LATEST_DRAFT = 2020
_DRAFT = re.compile(r"https?://json-schema\.org/draft(?:-0([467])|/(2019)-09)/schema#?")
HOLD_SCHEMAS = {
    *("additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if"),
    *("items", "not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems"),
    "unevaluatedProperties",
}
HOLD_NAMED_SCHEMAS = {
    *("$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties"),
    "properties",
}
_MAY_REFUSE_NULL = ("$ref", "allOf", "anyOf", "const", "not", "oneOf")
_ANNOTATIONS = {"description": str, "examples": list, "format": str, "title": str}


def draft_of(schema: Json) -> int:
    """4, 6, 7, 2019 or 2020."""
    declared = _DRAFT.fullmatch(str(schema.get("$schema"))) if isinstance(schema, dict) else None
    return int(declared[1] or declared[2]) if declared else LATEST_DRAFT


def standard_schema(schema: JsonObject) -> JsonObject:
    """A copy that is valid in the draft that the schema declares, or else in the latest."""
    draft = draft_of(schema)
    standard: JsonObject = _standard(schema, draft)
    if draft == LATEST_DRAFT and isinstance(standard, dict):
        # It may name a dialect that the validator would have to fetch, such as OpenAPI's.
        standard.pop("$schema", None)
    return standard


def _standard(written: Json, draft: int) -> Json:
    if isinstance(written, list):
        return [_standard(each, draft) for each in written]
    if not isinstance(written, dict):
        return written
    schema = {
        key: value
        for key, value in written.items()
        if isinstance(value, _ANNOTATIONS.get(key, object))
    }
    _gather_required(schema)
    for key, value in schema.items():
        if key in HOLD_SCHEMAS:
            schema[key] = _standard(value, draft)
        elif key in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            schema[key] = {name: _standard(each, draft) for name, each in value.items()}
    if isinstance(pattern := schema.get("pattern"), str):
        schema["pattern"] = standard_pattern(pattern)
    if isinstance(by_pattern := schema.get("patternProperties"), dict):
        schema["patternProperties"] = {standard_pattern(p): each for p, each in by_pattern.items()}
    if draft > 4:
        _use_numeric_bounds(schema)
    if draft == LATEST_DRAFT:
        _use_prefix_items(schema)
        if str(schema.get("$id")).startswith("#/"):
            del schema["$id"]
    if schema.pop("nullable", None) is True:
        _allow_null(schema)
    return schema


def _gather_required(schema: JsonObject) -> None:
    """Draft 3 put `required: true` on the property itself."""
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    names, properties = schema.get("required", []), schema.get("properties")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return
    marked = [
        name
        for name, each in (properties.items() if isinstance(properties, dict) else ())
        if isinstance(each, dict) and each.get("required") is True
    ]
    if names or marked:
        schema["required"] = list(dict.fromkeys(names + marked))


def _use_numeric_bounds(schema: JsonObject) -> None:
    """In draft 4, `exclusiveMinimum: true` changes the meaning of `minimum`."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _use_prefix_items(schema: JsonObject) -> None:
    """Before 2020, a list under `items` described a tuple."""
    if isinstance(schema.get("items"), list):
        if positions := schema.pop("items"):
            schema["prefixItems"] = positions
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")
    if isinstance(reference := schema.get("$ref"), str):
        schema["$ref"] = re.sub(r"/items(?=/[0-9]+(/|$))", "/prefixItems", reference)


def _allow_null(schema: JsonObject) -> None:
    if "type" in schema:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        schema["type"] = types if "null" in types else [*types, "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if others := {key: schema.pop(key) for key in _MAY_REFUSE_NULL if key in schema}:
        schema["anyOf"] = [others, {"type": "null"}]
