"""The parts of an OpenAPI document that describe a request. Everything else is ignored.

A field that may hold a `$ref` is plain JSON here, and is read when an operation needs it.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from harnessweaver.contract.base import Json, JsonObject

METHODS = ("get", "head", "options", "post", "put", "patch", "delete")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """In YAML, a key that is left without a value is null."""
        if not isinstance(given, dict):
            return {} if given is None else given
        return {key: value for key, value in given.items() if value is not None}


class ServerVariable(_Part):
    default: str | None = None


class Server(_Part):
    url: str = "/"
    variables: dict[str, ServerVariable] = {}


class Encoding(_Part):
    style: str | None = None
    explode: bool | None = None
    content_type: str = ""


class Media(_Part):
    json_schema: Json = Field(default={}, alias="schema")
    encoding: dict[str, Encoding] = {}


class Parameter(_Part):
    name: str
    place: Literal["path", "query", "header", "cookie"] = Field(alias="in")
    description: str = ""
    required: bool = False
    style: str | None = None
    explode: bool | None = None
    json_schema: Json = Field(default={}, alias="schema")
    content: dict[str, Media] = {}


class RequestBody(_Part):
    description: str = ""
    required: bool = False
    content: dict[str, Media] = {}


class Operation(_Part):
    summary: str = ""
    description: str = ""
    parameters: list[Json] = []
    request_body: Json = None
    responses: JsonObject = {}
    servers: list[Server] = []
    security: list[JsonObject] | None = None


class PathItem(_Part):
    """The operations are its extra fields."""

    model_config = ConfigDict(extra="allow")

    parameters: list[Json] = []
    servers: list[Server] = []


class SecurityScheme(_Part):
    """The defaults stand for HTTP, OAuth and OpenID Connect, which all use one header."""

    place: str = Field(default="header", alias="in")
    name: str = "Authorization"


class Components(_Part):
    security_schemes: JsonObject = {}


class Api(_Part):
    servers: list[Server] = []
    paths: JsonObject = {}
    security: list[JsonObject] = []
    components: Components = Components()
