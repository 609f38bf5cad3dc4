"""What a JSON Schema says of one value: the types that it may have, and its fields."""

from collections.abc import Iterator
from dataclasses import dataclass

from harnessweaver.contract.base import Json, JsonObject

_MOST_STEPS = 6
_COMBINATIONS = ("anyOf", "oneOf", "allOf")
_TYPE_NAMES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def type_of(value: Json) -> str | None:
    """JSON Schema's name for a value's type. Every number is a `number`, and null has none."""
    return _TYPE_NAMES.get(type(value))


def referenced(reference: str, root: JsonObject) -> JsonObject:
    start, *steps = reference.split("/")
    target: Json = root if start == "#" else None
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else {}


@dataclass(frozen=True, slots=True)
class SchemaField:
    schema: Json
    root: JsonObject
    is_required: bool = True

    @classmethod
    def of(cls, schema: JsonObject) -> "SchemaField":
        return cls(schema, schema)

    def _parts(self) -> list[JsonObject]:
        return list(_parts_of(self.schema, self.root, _MOST_STEPS))

    @property
    def types(self) -> frozenset[str]:
        """Without null. Empty if the schema doesn't say."""
        found = {type_of(choice) for choice in self.choices}
        for part in self._parts():
            declared = part.get("type", "object" if "properties" in part else [])
            found.update(declared if isinstance(declared, list) else [declared])
        return frozenset("number" if t == "integer" else t for t in found if t and t != "null")

    @property
    def choices(self) -> tuple[Json, ...]:
        """The only values that it may have besides null, if the schema lists them."""
        found: list[Json] = []
        parts = self._parts()
        for part in parts:
            listed = [part["const"]] if "const" in part else part.get("enum")
            if listed is not None:
                found += [choice for choice in listed if choice is not None]
            elif part is not parts[0] and part.get("type") not in (None, "null"):
                return ()
        return tuple(found)

    @property
    def fields(self) -> dict[str, "SchemaField"]:
        parts = self._parts()
        required = {name for p in parts if isinstance(r := p.get("required"), list) for name in r}
        return {
            name: SchemaField(schema, self.root, self.is_required and name in required)
            for part in parts
            for name, schema in part.get("properties", {}).items()
        }

    @property
    def is_open(self) -> bool:
        """Whether it is meant to hold fields that the schema doesn't name."""
        if self.types and "object" not in self.types:
            return False
        parts = self._parts()
        extras = ("additionalProperties", "patternProperties")
        if any(part.get(key, False) not in (False, None) for part in parts for key in extras):
            return True
        return not any("properties" in part for part in parts)


def _parts_of(schema: Json, root: JsonObject, steps: int) -> Iterator[JsonObject]:
    """The schema, and each that it refers to or combines."""
    if not isinstance(schema, dict) or not steps:
        return
    yield schema
    if isinstance(reference := schema.get("$ref"), str):
        yield from _parts_of(referenced(reference, root), root, steps - 1)
    for keyword in _COMBINATIONS:
        for option in schema.get(keyword, ()):
            yield from _parts_of(option, root, steps - 1)
