"""JSON Schemas for editors. They describe one layer, so they require little and allow null."""

from typing import Any

from pydantic import BaseModel

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.spec.layering.layers import PROFILE_ONLY, Header
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import Sections

KINDS = ("harness", "profile", "tool")

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_NUMBER_OR_TEXT = {"type": ["string", "number", "null"]}


def json_schema(kind: str) -> JsonObject:
    """The schema of a spec or overlay (`harness`), a `profile` or a `tool` manifest."""
    schema = _tool_schema() if kind == "tool" else _layer_schema(kind)
    for definition in schema["$defs"].values():
        if "version" in definition.get("properties", ()):
            definition["properties"]["version"] = _NUMBER_OR_TEXT
    return {"$schema": _DIALECT, "title": f"HarnessWeaver {kind}", **schema}


def _tool_schema() -> JsonObject:
    schema = _plain(ToolManifest)
    properties = schema["$defs"]["ManifestSpec"]["properties"]
    properties["approval"] = {"anyOf": [properties["approval"], {"enum": ["required", "always"]}]}
    server = schema["$defs"]["McpServer"]["properties"]
    server["args"] = {"type": "array"}
    server["command"] = {"anyOf": [server["command"], {"type": "string"}]}
    return schema


def _layer_schema(kind: str) -> JsonObject:
    header, schema = _plain(Header), _plain(Sections)
    header["properties"]["kind"] = {"const": kind.title()}
    own = {
        k: v for k, v in header["properties"].items() if kind == "profile" or k not in PROFILE_ONLY
    }
    schema["properties"] = own | schema["properties"]
    schema["$defs"] |= header["$defs"]
    for holder in (schema, *schema["$defs"].values()):
        holder.pop("required", None)
        for key, value in holder.get("properties", {}).items():
            holder["properties"][key] = _as_written(value)
        if holder.get("properties", {}).keys() & {"use", "provider", "tiers"}:
            holder["type"] = ["object", "string"]
    suites = schema["$defs"]["Evals"]
    suites["additionalProperties"] = _as_written(suites["additionalProperties"])
    return schema


def _as_written(schema: JsonObject) -> JsonObject:
    """Null unsets a value, and one name may stand for a list of one."""
    options: list[JsonObject] = schema.pop("anyOf", None) or [
        {key: schema.pop(key) for key in list(schema) if key not in ("default", "description")}
    ]
    names = [each["items"] for each in options if each.get("items", {}).get("type") == "string"]
    others = [each for each in (*names, {"type": "null"}) if each not in options]
    return {"anyOf": [*options, *others], **schema}


def _plain(model: type[BaseModel]) -> JsonObject:
    schema: JsonObject = _without_notes(model.model_json_schema())
    return schema


def _without_notes(value: Json) -> Any:
    """Pydantic's titles and our docstrings speak of classes, which an author never sees."""
    if isinstance(value, list):
        return [_without_notes(item) for item in value]
    if not isinstance(value, dict):
        return value
    notes = ("title", "description") if "properties" in value else ("title",)
    return {
        key: _without_notes(item)
        for key, item in value.items()
        if not (key in notes and isinstance(item, str))
    }
