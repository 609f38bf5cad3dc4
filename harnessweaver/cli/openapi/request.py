"""Lays one operation out as a tool's arguments, and as the manifest's fields that place them."""

import re
from dataclasses import dataclass, field
from typing import get_args

from harnessweaver.cli.openapi.model import Encoding, Media, Parameter, RequestBody
from harnessweaver.cli.openapi.schemas import Schemas
from harnessweaver.cli.tool_sources import Unsupported
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.spec.model.http import (
    PLACEHOLDER,
    RESERVED_HEADERS,
    BodyFormat,
    Style,
    default_body,
)

# OpenAPI has these three ignored as parameters: other parts of the document describe them.
_NOT_ARGUMENTS = RESERVED_HEADERS | {"accept", "authorization", "content-type"}
# Where two share a name, the one in the earlier place keeps it.
_PLACES = ("path", "query", "header", "cookie")
# The formats that we can send, best first, with the media types that each one serves.
_BODY_FORMATS: dict[BodyFormat, re.Pattern[str]] = {
    "json": re.compile(r"application/json|.*[/+]json|\*/\*|application/\*"),
    "form": re.compile(r"application/x-www-form-urlencoded"),
    "multipart": re.compile(r"multipart/form-data"),
    "text": re.compile(r"text/.*"),
}
_USUAL_MEDIA_TYPES = ("application/json", "application/x-www-form-urlencoded", "text/plain")
# Models' APIs refuse these at the top of a tool's schema, so such a body stays one argument.
_NOT_FLATTENED = ("allOf", "anyOf", "oneOf", "not", "if", "patternProperties", "dependentRequired")
_LONGEST_NAME = 64


@dataclass(frozen=True)
class Access:
    """What the command line says about reaching the API."""

    base_url: str | None = None
    headers_env: dict[str, str] = field(default_factory=dict)
    query_env: dict[str, str] = field(default_factory=dict)

    def supplies(self, place: str, name: str) -> bool:
        if place == "query":
            return name in self.query_env
        header = "cookie" if place == "cookie" else name.lower()
        return header in map(str.lower, self.headers_env)


class Layout:
    """Collects `input_schema`, and the manifest's `fields`, as parameters and a body are added."""

    FIELDS = ("parameters", "body", "body_arg", "headers")

    def __init__(self, method: str, schemas: Schemas) -> None:
        self._method = method
        self._schemas = schemas
        self._properties: JsonObject = {}
        self._required: list[str] = []
        self._other_arguments: Json = False
        self.fields: JsonObject = {"parameters": {}, "headers": {}}
        self._set_body_format("none")

    @property
    def input_schema(self) -> JsonObject:
        return {
            "type": "object",
            "properties": self._properties,
            **({"required": self._required} if self._required else {}),
            "additionalProperties": self._other_arguments,
        }

    def add_parameters(self, path: str, declared: list[Parameter], access: Access) -> None:
        """Of two parameters with one name and place, the later one stands."""
        placeholders = PLACEHOLDER.findall(path)
        implied = [
            Parameter.model_validate({"name": name, "in": "path", "schema": {"type": "string"}})
            for name in placeholders
        ]
        unique = {
            (each.place, each.name.lower() if each.place == "header" else each.name): each
            for each in (*implied, *declared)
        }
        for parameter in sorted(unique.values(), key=lambda each: _PLACES.index(each.place)):
            match parameter.place:
                case "path" if parameter.name not in placeholders:
                    continue
                case "header" if parameter.name.lower() in _NOT_ARGUMENTS:
                    continue
                case "header" | "query" if access.supplies(parameter.place, parameter.name):
                    continue
            self._add_parameter(parameter)

    def add_body(self, body: RequestBody) -> None:
        if not body.content:
            return
        body_format, media_type = _best_format(body.content)
        media = body.content[media_type]
        self._set_body_format(body_format)
        is_named = body_format != "multipart" and "*" not in media_type
        if is_named and media_type not in _USUAL_MEDIA_TYPES:
            self.fields["headers"]["Content-Type"] = media_type
        schema = self._schemas.converted(self._schemas.merged(media.json_schema))
        if body_format == "text":
            schema = schema if schema.get("type") == "string" else {"type": "string"}
        elif _has_plain_fields(schema):
            self._add_fields(schema, media, body_format)
            return
        described = _described(schema, body.description)
        self.fields["body_arg"] = self._add("body", "request", described, required=body.required)

    def _set_body_format(self, body_format: BodyFormat) -> None:
        self.fields["body"] = None if body_format == default_body(self._method) else body_format

    def _add_parameter(self, parameter: Parameter) -> None:
        schema, style = parameter.json_schema, parameter.style
        for media_type, media in parameter.content.items():
            schema, style = media.json_schema, "json" if "json" in media_type else None
        name = self._add(
            parameter.name,
            parameter.place,
            _described(self._schemas.converted(schema), parameter.description),
            required=parameter.required or parameter.place == "path",
        )
        spelling = _spelling(parameter.place, style, parameter.explode)
        self._place(name, parameter.place, parameter.name, spelling)

    def _add_fields(self, schema: JsonObject, media: Media, body_format: BodyFormat) -> None:
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        properties = dict.fromkeys(required, True) | schema["properties"]
        files = [
            name
            for name, part in properties.items()
            if body_format == "multipart" and self._is_file(part)
        ]
        if files and (len(files) == len(properties) or set(files) & set(required)):
            raise Unsupported("It uploads a file, which an http tool can't.")
        for field_name in dict.fromkeys([*schema["properties"], *required]):
            if field_name in files:
                continue
            part = _described(properties[field_name], "")
            name = self._add(field_name, "body", part, required=field_name in required)
            encoding = media.encoding.get(field_name, Encoding())
            style = "json" if "json" in encoding.content_type else encoding.style
            spelling = _spelling("body", style, encoding.explode) if body_format != "json" else {}
            self._place(name, "body", field_name, spelling)
        self._other_arguments = schema.get("additionalProperties", False)

    def _is_file(self, schema: Json) -> bool:
        schema = self._schemas.merged(schema)
        if schema.get("type") == "array":
            schema = self._schemas.merged(schema.get("items"))
        is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
        return is_raw or schema.get("format") == "binary"

    def _add(self, given_name: str, place: str, schema: JsonObject, *, required: bool) -> str:
        """Adds an argument under a name that is free, and that every model's API takes."""
        name = given_name
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            name = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_") or place
        numbered = (f"{place}{number}_{name}" for number in range(2, len(self._properties) + 3))
        candidates = (each[:_LONGEST_NAME] for each in (name, f"{place}_{name}", *numbered))
        name = next(each for each in candidates if each not in self._properties)
        self._properties[name] = schema
        if required:
            self._required.append(name)
        return name

    def _place(self, argument: str, place: str, name: str, spelling: JsonObject) -> None:
        """Writes only what the transport wouldn't assume."""
        details = ({"name": name} if name != argument else {}) | spelling
        if details:
            self.fields["parameters"][argument] = {"in": place, **details}
        elif place not in ("path", "body"):
            self.fields["parameters"][argument] = place


def _best_format(content: dict[str, Media]) -> tuple[BodyFormat, str]:
    usual_first = sorted(content, key=lambda media_type: media_type not in _USUAL_MEDIA_TYPES)
    for body_format, served in _BODY_FORMATS.items():
        for media_type in usual_first:
            if served.fullmatch(media_type.partition(";")[0].strip().lower()):
                return body_format, media_type
    raise Unsupported(f"Its body is {' or '.join(content)}, which an http tool can't send.")


def _has_plain_fields(schema: JsonObject) -> bool:
    properties = schema.get("properties")
    return (
        schema.get("type", "object") in ("object", ["object", "null"], ["null", "object"])
        and isinstance(properties, dict)
        and (bool(properties) or schema.get("additionalProperties") is False)
        and schema.keys().isdisjoint(_NOT_FLATTENED)
    )


def _spelling(place: str, style: str | None, explode: bool | None) -> JsonObject:
    """`style` and `explode`, where they differ from the transport's defaults."""
    if style not in (None, "simple", *get_args(Style)):
        raise Unsupported(f"A parameter has the style {style}, which an http tool can't spell.")
    is_default = style == "simple" or (style == "form" and place != "body")
    spelling: JsonObject = {} if style is None or is_default else {"style": style}
    explodes = place in ("query", "body") and style in (None, "form")
    if (
        explode not in (None, explodes)
        and style not in ("deepObject", "json")
        and place != "cookie"
    ):
        spelling["explode"] = explode
    return spelling


def _described(schema: Json, description: str) -> JsonObject:
    plain = schema if isinstance(schema, dict) else {} if schema else {"not": {}}
    return {**plain, "description": description.strip()} if description.strip() else plain
