"""Turns OpenAPI's schemas into plain JSON Schema, each tool's complete in itself."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from harnessweaver.cli.openapi.document import Document
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.schema_dialects import HOLD_NAMED_SCHEMAS, HOLD_SCHEMAS, standard_schema

# In some APIs every schema leads to every other. A model is sent a tool's whole schema on each
# call, so references are followed only this many deep, and until the schema is this long.
MAX_REFERENCE_DEPTH = 6
MAX_SCHEMA_CHARACTERS = 40_000
# A definition that is this short, and refers to no other, is repeated wherever it is used.
_SHORT_CHARACTERS = 400
_MAX_MERGED_PARTS = 200

_ANNOTATIONS = frozenset(["title", "description", "default", "deprecated", "format", "nullable"])
_CONSTRAINTS = frozenset(
    """type enum const required dependentRequired pattern multipleOf minimum maximum
    exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems uniqueItems minContains
    maxContains minProperties maxProperties contentEncoding contentMediaType $ref""".split()  # noqa: SIM905
)
# A definition is copied only where it is used, so a schema's own list of them is left behind.
_KEYWORDS = (_ANNOTATIONS | _CONSTRAINTS | HOLD_SCHEMAS | HOLD_NAMED_SCHEMAS) - {
    "$defs",
    "definitions",
}
# Where the parts of an allOf disagree on one of these, the last part's stands.
_LAST_STANDS = _ANNOTATIONS | {"additionalProperties"}


class _Definition(NamedTuple):
    schema: Json
    length: int
    references: list[str]


class Schemas:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._definitions: dict[str, _Definition] = {}

    def merged(self, schema: Json) -> JsonObject:
        """One schema in place of a `$ref` or the parts of an `allOf`, still as OpenAPI has it."""
        parts: list[JsonObject] = []
        self._collect_parts(schema, parts, set())
        whole: JsonObject = {}
        for part in parts:
            for key, value in part.items():
                _merge_keyword(whole, key, value)
        return whole

    def converted(self, schema: Json) -> Json:
        """With only what bears on a request. Its references still point into the document."""
        if not isinstance(schema, dict):
            return schema if isinstance(schema, bool) else {}
        plain = {
            key: value
            for key, value in schema.items()
            if key in _KEYWORDS and (value is not None or key in ("const", "default"))
        }
        _mend_spellings(plain)
        self._drop_read_only(plain)
        # The server picks a branch by the discriminator, so the branches are free to overlap.
        if "discriminator" in schema and "oneOf" in plain and "anyOf" not in plain:
            plain["anyOf"] = plain.pop("oneOf")
        plain = _map_subschemas(plain, self.converted)
        for part in reversed(_listed(plain.pop("allOf", None))):
            plain = _combined(part, plain)
        return plain

    def bundled(self, root: JsonObject) -> tuple[JsonObject, bool]:
        """Plain JSON Schema with what `root` refers to inside it, and whether it all fitted."""
        kept, uses = self._within_limits(root)
        names: dict[str, str] = {}
        shared: JsonObject = {}

        def inlined(schema: Json) -> Json:
            if not isinstance(schema, dict):
                return schema
            schema = _map_subschemas(schema, inlined)
            if (reference := schema.pop("$ref", None)) is None:
                return schema
            definition = self._definition(reference)
            if reference not in kept:
                return _combined(_only_type(definition.schema), schema)
            is_short = definition.length <= _SHORT_CHARACTERS and not definition.references
            # A cycle is entered from outside and from within, so it always has a shared definition.
            if uses[reference] == 1 or is_short:
                return _combined(inlined(definition.schema), schema)
            if reference not in names:
                names[reference] = _definition_name(reference, set(names.values()))
                pending.append(reference)
            return {"$ref": f"#/$defs/{names[reference]}", **schema}

        pending: list[str] = []
        bundle = inlined(root)
        while pending:
            reference = pending.pop(0)
            shared[names[reference]] = inlined(self._definition(reference).schema)
        if shared:
            bundle["$defs"] = shared
        return standard_schema(bundle), len(kept) == len(uses)

    def _within_limits(self, root: JsonObject) -> tuple[set[str], Counter[str]]:
        """The references to follow, nearest first, and how often each one is used."""
        kept: set[str] = set()
        uses: Counter[str] = Counter()
        length = len(json.dumps(root))
        queue = deque((reference, 1) for reference in _references(root))
        while queue:
            reference, depth = queue.popleft()
            uses[reference] += 1
            definition = self._definition(reference)
            fits = length + definition.length <= MAX_SCHEMA_CHARACTERS
            if uses[reference] == 1 and depth <= MAX_REFERENCE_DEPTH and fits:
                kept.add(reference)
                length += definition.length
                queue.extend((inner, depth + 1) for inner in definition.references)
        return kept, uses

    def _definition(self, reference: str) -> _Definition:
        if reference not in self._definitions:
            schema = self.converted(self.merged({"$ref": reference}))
            definition = _Definition(schema, len(json.dumps(schema)), _references(schema))
            self._definitions[reference] = definition
        return self._definitions[reference]

    def _collect_parts(self, schema: Json, parts: list[JsonObject], followed: set[str]) -> None:
        if not isinstance(schema, dict):
            return
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
        for choice in ("oneOf", "anyOf"):
            # A parent that lists its children has nothing to add to the child that extends it.
            if not followed.isdisjoint(_own_references(own.get(choice))):
                del own[choice]
        for reference in set(_own_references([schema])) - followed:
            followed.add(reference)
            if len(followed) > _MAX_MERGED_PARTS:
                raise SpecError(f"A schema extends more than {_MAX_MERGED_PARTS} others.")
            self._collect_parts(self._document.target(reference), parts, followed)
        for part in _listed(schema.get("allOf")):
            self._collect_parts(part, parts, followed)
        parts.append(own)

    def _drop_read_only(self, schema: JsonObject) -> None:
        """Such a property is the server's to set, and is required only in its responses."""
        if not isinstance(properties := schema.get("properties"), dict):
            return
        names = [name for name in properties if self.merged(properties[name]).get("readOnly")]
        schema["properties"] = {name: properties[name] for name in properties if name not in names}
        if isinstance(schema.get("required"), list):
            schema["required"] = [name for name in schema["required"] if name not in names]


def _merge_keyword(whole: JsonObject, key: str, value: Json) -> None:
    earlier = whole.get(key)
    if earlier is None or earlier == value or key in _LAST_STANDS or key not in _KEYWORDS:
        whole[key] = value
    elif key == "properties" and isinstance(earlier, dict) and isinstance(value, dict):
        both = {
            name: {"allOf": [earlier[name], value[name]]}
            for name in value
            if earlier.get(name, value[name]) != value[name]
        }
        whole[key] = earlier | value | both
    elif key == "required":
        whole[key] = [*_listed(earlier), *_listed(value)]
    else:
        whole["allOf"] = [*whole.get("allOf", ()), {key: value}]


def _mend_spellings(schema: JsonObject) -> None:
    """Mends what documents commonly get wrong, mostly by leaving out YAML's quotes."""
    if not isinstance(schema.get("$ref", ""), str):
        raise SpecError("A $ref must be text. In YAML, put it in quotes.")
    if schema.get("type") == "file":
        schema |= {"type": "string", "format": "binary"}
    if isinstance(schema.get("type"), list):
        schema["type"] = [name or "null" for name in schema["type"]]
    if isinstance(schema.get("required"), list):
        schema["required"] = list(dict.fromkeys(map(str, schema["required"])))
    if schema.get("type") == "string" and isinstance(choices := schema.get("enum"), list):
        schema["enum"] = [json.dumps(each) if isinstance(each, int) else each for each in choices]


def _combined(inner: Json, outer: JsonObject) -> JsonObject:
    """A schema that holds where both do. The outer one's annotations stand."""
    if isinstance(inner, dict):
        shared = inner.keys() & outer.keys() - _ANNOTATIONS
        if all(inner[key] == outer[key] for key in shared):
            return inner | outer
    return {**outer, "allOf": [inner, *outer.get("allOf", ())]}


def _only_type(schema: JsonObject) -> JsonObject:
    return {key: schema[key] for key in ("type", "nullable") if key in schema}


def _map_subschemas(schema: JsonObject, change: Callable[[Json], Json]) -> JsonObject:
    def each(part: Json) -> Json:
        if isinstance(part, list):
            # Under `dependencies`, a list holds names and not schemas.
            return [item if isinstance(item, str) else change(item) for item in part]
        return change(part)

    copy = dict(schema)
    for key, value in schema.items():
        if key in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: each(part) for name, part in value.items()}
        elif key in HOLD_SCHEMAS:
            copy[key] = each(value)
    return copy


def _references(schema: Json) -> list[str]:
    """Every reference in a schema, at any depth."""
    found = _own_references([schema])
    if isinstance(schema, dict):
        _map_subschemas(schema, lambda part: found.extend(_references(part)))
    return found


def _own_references(schemas: Json) -> list[str]:
    references = (each.get("$ref") for each in _listed(schemas) if isinstance(each, dict))
    return [reference for reference in references if isinstance(reference, str)]


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _definition_name(reference: str, taken: set[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", reference.rstrip("#").rpartition("/")[2])
    return name if name not in taken else f"{name}_{len(taken)}"
