"""What a JSON Schema asks of a person, reduced to the few kinds of field that a form has."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.support.schema_fields import referenced

Kind: TypeAlias = Literal[
    "object", "list", "choice", "boolean", "number", "text", "date", "moment", "json"
]

_MAX_NESTING = 6
_PLAIN_KINDS: dict[str, Kind] = {
    "boolean": "boolean",
    "integer": "number",
    "number": "number",
    "string": "text",
}


@dataclass(frozen=True, slots=True)
class Shape:
    kind: Kind
    schema: JsonObject
    nullable: bool = False
    properties: dict[str, "Shape"] = field(default_factory=dict)
    item: "Shape | None" = None
    choices: tuple[Json, ...] = ()

    def requires(self, key: str) -> bool:
        required = self.schema.get("required")
        return isinstance(required, list) and key in required


def shape_of(schema: JsonObject) -> Shape:
    """Whatever no field can express, such as a union or a recursive type, is of kind json."""
    return _shape(schema, schema, ())


def _shape(schema: Json, root: JsonObject, ancestors: tuple[int, ...]) -> Shape:
    schema, nullable = _flattened(schema, root)
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(choices, list):
        listed = tuple(choice for choice in choices if choice is not None)
        return Shape("choice", schema, nullable or None in choices, choices=listed)
    declared = schema.get("type", "object" if "properties" in schema else None)
    inner = schema.get("properties" if declared == "object" else "items")
    if isinstance(inner, dict) and id(inner) not in ancestors and len(ancestors) < _MAX_NESTING:
        ancestors = (*ancestors, id(inner))
        if declared == "object":
            properties = {key: _shape(part, root, ancestors) for key, part in inner.items()}
            return Shape("object", schema, nullable, properties=properties)
        if declared == "array" and "prefixItems" not in schema:
            return Shape("list", schema, nullable, item=_shape(inner, root, ancestors))
    if declared == "string" and schema.get("format") in ("date", "date-time"):
        return Shape("date" if schema["format"] == "date" else "moment", schema, nullable)
    return Shape(_PLAIN_KINDS.get(str(declared), "json"), schema, nullable)


def _flattened(schema: Json, root: JsonObject) -> tuple[JsonObject, bool]:
    """Follow references and unwrap "this or null". Says whether null was allowed."""
    flat: JsonObject = dict(schema) if isinstance(schema, dict) else {}
    nullable = False
    for _ in range(_MAX_NESTING):
        if isinstance(reference := flat.pop("$ref", None), str):
            # A definition's title names its type, which says less than the property's own name.
            target = {k: v for k, v in referenced(reference, root).items() if k != "title"}
            flat = target | flat
            continue
        keyword = next((word for word in ("anyOf", "oneOf", "allOf") if word in flat), None)
        if keyword is None or "properties" in flat:
            break
        options = [option for option in flat.pop(keyword) if isinstance(option, dict)]
        others = [option for option in options if option.get("type") != "null"]
        nullable = nullable or len(others) < len(options)
        flat = _single_option(others) | flat
    if isinstance(types := flat.get("type"), list):
        nullable = nullable or "null" in types
        flat["type"] = _single_option([{"type": t} for t in types if t != "null"]).get("type")
    return flat, nullable


def _single_option(options: list[JsonObject]) -> JsonObject:
    if len(options) == 1:
        return options[0]
    if options and all("const" in option for option in options):
        return {"enum": [option["const"] for option in options]}
    # Pydantic describes a Decimal as a number or a string.
    if [option.get("type") for option in options] == ["number", "string"]:
        return options[0]
    return {}
