"""Drafts of manifests, from typed Python functions or from an MCP server."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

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

_LISTING_SECONDS = 60


@dataclass(frozen=True)
class Draft:
    # Its name at the source, and the manifest's fields that lead back there.
    source_name: str
    transport: JsonObject
    describe: Callable[[str], ToolSpec]


def choose(drafts: list[Draft], only: Sequence[str], prefix: str) -> list[tuple[Draft, ToolSpec]]:
    """The drafts that are wanted, each with its definition."""
    offered = [draft.source_name for draft in drafts]
    for wanted in only:
        if wanted not in offered:
            raise SpecError(f"There is no tool {wanted!r} to import.{suggest(wanted, offered)}")
    chosen: dict[str, tuple[Draft, ToolSpec]] = {}
    for draft in drafts:
        if only and draft.source_name not in only:
            continue
        # A name that every model's API takes, and that is safe as a file's.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", prefix + draft.source_name)[:64] or "_"
        if name in chosen:
            raise SpecError(
                f"{chosen[name][0].source_name!r} and {draft.source_name!r} would both be named "
                f"{name}. Import them one at a time, with --only and --prefix."
            )
        chosen[name] = draft, draft.describe(name)
    if not chosen:
        raise SpecError("There is nothing to import: no public function or tool was found.")
    return list(chosen.values())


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
            {"transport": "native", "handler": reference},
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
    return [
        Draft(
            tool.name,
            {"transport": "mcp", "mcp": {**settings, "tool": tool.name}},
            partial(_describe_mcp_tool, tool),
        )
        for tool in tools
    ]


def _describe_mcp_tool(tool: Any, name: str) -> ToolSpec:
    # Loading the manifest would follow such a reference to a file of ours.
    if any(not reference.startswith("#") for reference in _references(tool.input_schema)):
        raise SpecError(
            f"The schema of the MCP tool {tool.name!r} has a $ref that leads outside it. "
            "Import the server's other tools with --only."
        )
    return definition_of(tool, name)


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


def _describe_function(reference: str, function: Any, name: str) -> ToolSpec:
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
    return ToolSpec(name=name, description=inspect.getdoc(function) or "", input_schema=schema)
