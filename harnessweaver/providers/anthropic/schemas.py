"""Which output schemas Anthropic can enforce. Any other is asked for in the system message."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from harnessweaver.kit import Json, JsonObject

_MAX_UNIONS = 16
_MAX_OPTIONAL_FIELDS = 24


def has_free_keys(schema: JsonObject) -> bool:
    """The API closes every object, so a free-form mapping could only ever come back empty."""
    return any(
        node.get("type") == "object" and not node.get("properties") for node in _nodes(schema)
    )


def fits_strict_limits(schema: JsonObject) -> bool:
    """Fields under `$defs` are counted too: falling back costs little, and a refusal the run."""
    unions = optional = 0
    for node in _nodes(schema):
        for name, field in node.get("properties", {}).items():
            optional += name not in node.get("required", ())
            unions += "anyOf" in field or isinstance(field.get("type"), list)
    return unions <= _MAX_UNIONS and optional <= _MAX_OPTIONAL_FIELDS and _refs_are_plain(schema)


def _refs_are_plain(schema: JsonObject) -> bool:
    """Every `$ref` names a definition, and no definition leads back to itself."""
    definitions = {f"#/$defs/{name}": value for name, value in schema.get("$defs", {}).items()}
    try:
        TopologicalSorter({ref: _refs(value) for ref, value in definitions.items()}).prepare()
    except CycleError:
        return False
    return _refs(schema) <= definitions.keys()


def _refs(schema: JsonObject) -> set[str]:
    return {node["$ref"] for node in _nodes(schema) if "$ref" in node}


def _nodes(schema: Json) -> Iterator[JsonObject]:
    """The schema, and every schema inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    named = [each for key in ("properties", "$defs") for each in schema.get(key, {}).values()]
    listed = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    for inner in (*named, *listed, schema.get("items")):
        yield from _nodes(inner)
