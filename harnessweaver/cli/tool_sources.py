"""Drafts of manifests, from typed Python functions or from an MCP server."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.ports import network_allowed
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.engine.tools.transports.mcp import definition_of
from harnessweaver.engine.tools.transports.mcp_connection import McpConnection
from harnessweaver.engine.tools.transports.parameters import Parameters
from harnessweaver.spec.model.manifest import McpServer
from harnessweaver.support.appmodules import import_app_module
from harnessweaver.support.problems import suggest
from harnessweaver.support.references import import_reference

LONGEST_NAME = 64
_LISTING_SECONDS = 60


class Imported(NamedTuple):
    tool: ToolSpec
    # The manifest's fields that lead back to the source. None stands for one that is left out.
    transport: JsonObject
    # What the source implies for a new manifest's `side_effect`, `risk` and `egress`.
    rules: JsonObject = {}
    notes: Sequence[str] = ()
    # An http tool's path, where the address before it was the source's choice and not the user's.
    path_at_server: str | None = None


class LeftOut(Exception):
    """One tool can't be imported, and the source's others still can."""

    status: str


class Unsupported(LeftOut):
    status = "skipped"


class Broken(LeftOut):
    status = "failed"


@dataclass(frozen=True)
class Draft:
    source_name: str
    # Takes the name that the tool will have.
    describe: Callable[[str], Imported]
    # Other names by which --only finds it.
    aliases: tuple[str, ...] = ()


def choose(drafts: list[Draft], only: Sequence[str], prefix: str) -> dict[str, Draft]:
    """The drafts that are wanted, by the name that each tool will have."""
    offered = {name for draft in drafts for name in (draft.source_name, *draft.aliases) if name}
    wanted = [
        name for given in only for name in ([given] if given in offered else given.split(","))
    ]
    for name in wanted:
        if name not in offered:
            raise SpecError(f"There is no tool {name!r} to import.{suggest(name, offered)}")
    chosen: dict[str, Draft] = {}
    for draft in drafts:
        if only and {draft.source_name, *draft.aliases}.isdisjoint(wanted):
            continue
        name = safe_name(prefix + draft.source_name)[:LONGEST_NAME] or "_"
        if name in chosen:
            raise SpecError(
                f"{chosen[name].source_name!r} and {draft.source_name!r} would both be named "
                f"{name}. Import them one at a time, with --only and --prefix."
            )
        chosen[name] = draft
    if not chosen:
        raise SpecError("There is nothing to import: no function, tool or operation was found.")
    return chosen


def safe_name(name: str) -> str:
    """With only the characters that every model's API takes, and that are safe in a file's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def from_python(source: str, base_dir: Path) -> list[Draft]:
    """`module:function`, or every public function that `module` defines."""
    if ":" in source:
        references = [source]
    else:
        name = source.removesuffix(".py").removeprefix("./").replace("/", ".")
        module = import_app_module(name, base_dir)
        references = [
            f"{name}:{attribute}"
            for attribute, value in vars(module).items()
            if inspect.isfunction(value) and value.__module__ == name and attribute[0] != "_"
        ]
    return [
        Draft(
            re.split("[:.]", reference)[-1],
            partial(_describe_function, reference, import_reference(reference, base_dir)),
        )
        for reference in references
    ]


async def from_mcp(server: McpServer, base_dir: Path) -> list[Draft]:
    if not network_allowed():
        raise SpecError("Test mode forbids asking an MCP server. Unset HARNESSWEAVER_TEST_MODE.")
    connection = McpConnection(server, base_dir)
    try:
        tools = await connection.tools(_LISTING_SECONDS)
    finally:
        await connection.aclose()
    settings = server.model_dump(mode="json", exclude_defaults=True)
    return [Draft(tool.name, partial(_describe_mcp_tool, settings, tool)) for tool in tools]


def _describe_mcp_tool(server: JsonObject, tool: Any, name: str) -> Imported:
    if refers_outside(tool.input_schema):
        raise SpecError(
            f"The schema of the MCP tool {tool.name!r} has a $ref that leads outside it. "
            "Import the server's other tools with --only."
        )
    transport = {"transport": "mcp", "mcp": {**server, "tool": tool.name}}
    return Imported(definition_of(tool, name), transport)


def refers_outside(schema: Json) -> bool:
    """Loading a manifest would follow such a reference to a file of ours."""
    return any(not reference.startswith("#") for reference in _references(schema))


def _references(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(reference := schema.get("$ref"), str):
        yield reference
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(part)


class _ForModels(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """Numbers only, so that a policy can compare an amount."""
        either = super().decimal_schema(schema)
        number: JsonSchemaValue = either.get("anyOf", [either])[0]
        return number


def _describe_function(reference: str, function: Any, name: str) -> Imported:
    if not callable(function):
        raise SpecError(f"{reference} is not a function.")
    parameters = Parameters(name, function)
    declared = parameters.signature.parameters
    for key, parameter in declared.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise SpecError(f"{reference} must take {key!r} by keyword. Remove the / after it.")
        unresolved = key in parameters.named and parameters.named[key].annotation is Any
        if unresolved and parameter.annotation not in (Any, "Any", "typing.Any"):
            raise SpecError(
                f"The parameter {key!r} of {reference} needs a type that exists when the module "
                f"is imported, as in {key}: str."
            )
    # Aliases, because a parameter may have a name that Pydantic keeps for itself.
    fields: dict[str, Any] = {
        f"field_{number}": (
            Annotated[parameter.annotation, Field(alias=key)],
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for number, (key, parameter) in enumerate(parameters.named.items())
    }
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values())
    config = ConfigDict(extra="allow" if takes_any else "forbid")
    try:
        model = create_model("Arguments", __config__=config, **fields)
        schema = model.model_json_schema(schema_generator=_ForModels)
    except PydanticUserError:
        raise SpecError(
            f"A parameter of {reference} has a type that JSON can't carry. Use plain types, "
            "dates, Decimal, enums, dataclasses or Pydantic models."
        ) from None
    del schema["title"]
    tool = ToolSpec(name=name, description=inspect.getdoc(function) or "", input_schema=schema)
    return Imported(tool, {"transport": "native", "handler": reference})
