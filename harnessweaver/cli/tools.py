"""`harnessweaver tools import` and `tools pin`."""

import asyncio
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.manifest_files import edit_manifest, write_manifest
from harnessweaver.cli.offered_tools import KEY_VARIABLE, from_gateway
from harnessweaver.cli.openapi import Access, from_openapi, request_changes
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_option
from harnessweaver.cli.tool_sources import Draft, Imported, LeftOut, choose, from_mcp, from_python
from harnessweaver.contract.base import API_VERSION, JsonObject
from harnessweaver.contract.enums import Risk, SideEffect
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.spec import load_spec
from harnessweaver.spec.checks.httptools import address_mistake
from harnessweaver.spec.model.manifest import McpServer, definition_digest
from harnessweaver.spec.reading.manifestfiles import ManifestFile, read_manifest
from harnessweaver.support.problems import Problem, refusal
from harnessweaver.support.textfiles import display_path
from harnessweaver.support.yamlfiles import read_yaml

_PATH = click.Path(path_type=Path)
_HEADING = "Review side_effect and risk, and add approval, egress and data_access where they apply."
_DEFAULT_RULES = {"side_effect": "write_external", "risk": "high"}
# The statuses that fail the command, with what to do about each.
_ADVICE = {
    "differs": "Its source has changed. Review the change, then import it with --update.",
    "failed": "Mend the document, or write this tool's manifest yourself.",
    "unpinned": "Review it, then run `harnessweaver tools pin`.",
    "stale": "It has changed since it was pinned. Review it, then run `harnessweaver tools pin`.",
}


class _Row(NamedTuple):
    name: str
    status: str
    # A tool that was left out has neither.
    path: str | None
    digest: str | None
    notes: Sequence[str]

    @classmethod
    def of(cls, tool: ToolSpec, status: str, path: Path, notes: Sequence[str] = ()) -> "_Row":
        return cls(tool.name, status, display_path(path), definition_digest(tool), notes)


def _variables(_: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in given]
    if not all(name and variable.isidentifier() for name, _, variable in pairs):
        raise click.UsageError(f"{option.opts[0]} takes a name and a variable's: X-Key=API_KEY.")
    return {name: variable for name, _, variable in pairs}


@click.group("tools")
def command() -> None:
    """Import or pin tool manifests."""


@command.command("import")
@click.argument("sources", metavar="[MODULE[:FUNCTION]]...", nargs=-1)
@click.option("--openapi", type=_PATH, metavar="FILE", help="An OpenAPI 3 document, JSON or YAML.")
@click.option("--base-url", metavar="URL", help="The API's address, in place of its `servers`.")
@click.option("--mcp", metavar="URL|COMMAND", help="An MCP server's address, or its command line.")
@click.option(
    "--gateway",
    metavar="URL",
    help=f"A gateway's address, for the tools that its clients offered. Needs {KEY_VARIABLE}.",
)
@click.option(
    "--header-env",
    multiple=True,
    metavar="HEADER=VARIABLE",
    callback=_variables,
    help="A secret header, for an API or an MCP URL.",
)
@click.option(
    "--query-env",
    multiple=True,
    metavar="PARAMETER=VARIABLE",
    callback=_variables,
    help="A secret query parameter, for an API.",
)
@click.option("--pass-env", multiple=True, metavar="VARIABLE", help="Passed to an MCP command.")
@click.option("--only", multiple=True, metavar="NAME", help="Import just this tool. Repeatable.")
@click.option("--prefix", default="", help="Put before each tool's name.")
@click.option(
    "--side-effect",
    type=click.Choice([each.value for each in SideEffect]),
    help="The default is write_external, and read for an API's GET.",
)
@click.option(
    "--risk",
    type=click.Choice([each.value for each in Risk]),
    help="The default is high, and low for an API's GET.",
)
@click.option(
    "-o", "--out", type=_PATH, help="The folder to write. The default is the app's tools."
)
@click.option("--update", is_flag=True, help="Rewrite the definitions that have changed.")
@spec_option
@json_option
def import_tools(sources: tuple[str, ...], spec_path: Path, as_json: bool, **given: Any) -> None:
    """Write pinned manifests from Python functions, OpenAPI, an MCP server or a gateway."""
    base_dir = _folder_of(spec_path)
    chosen = choose(_drafts(sources, base_dir, given), given["only"], given["prefix"])
    # Every tool is described before any file is written.
    tools, left_out = _describe(chosen, strict=bool(given["only"]))
    folder = given["out"] or base_dir / "tools"
    rules = {key: given[key] for key in _DEFAULT_RULES if given[key]}
    rows = []
    for imported in tools:
        path = folder / f"{imported.tool.name}.tool.yaml"
        if path.exists():
            file = read_manifest(path, base_dir)
            status = _compare(file, imported, rules, update=given["update"])
        else:
            write_manifest(path, _new_manifest(imported, rules), _HEADING)
            status = "written"
        notes = imported.notes if status in ("written", "updated") else ()
        rows.append(_Row.of(imported.tool, status, path, notes))
    _report([*rows, *left_out], as_json)


@command.command("pin")
@click.argument("paths", metavar="[SPEC|MANIFEST]...", nargs=-1, type=_PATH)
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 unless every pin holds.")
@spec_option
@env_option
@json_option
def pin(
    paths: tuple[Path, ...], check: bool, spec_path: Path, env: str | None, as_json: bool
) -> None:
    """Pin each manifest to its present name, description and schema."""
    files: list[ManifestFile] = []
    for path in paths or (spec_path,):
        if _is_manifest(path):
            files.append(read_manifest(path.absolute(), _folder_of(spec_path)))
        else:
            files += load_spec(path, env=env).manifest_files.values()
    if not files:
        raise SpecError("There is no manifest to pin. List some under tools.manifests.")
    _report([_pin(file, check=check) for file in files], as_json)


def _folder_of(spec_path: Path) -> Path:
    return (spec_path if spec_path.is_dir() else spec_path.parent).absolute()


def _is_manifest(path: Path) -> bool:
    value = None if path.is_dir() else read_yaml(path).value
    return isinstance(value, dict) and "spec" in value


def _drafts(sources: Sequence[str], base_dir: Path, given: dict[str, Any]) -> list[Draft]:
    if not (sources or given["mcp"] or given["openapi"] or given["gateway"]):
        raise click.UsageError(
            "Name a module, a module:function, --openapi FILE, --mcp SERVER or --gateway URL."
        )
    drafts = [draft for source in sources for draft in from_python(source, base_dir)]
    if given["openapi"]:
        base_url = given["base_url"]
        if base_url and (address_mistake(base_url) or not set(base_url).isdisjoint("?#{")):
            raise click.UsageError("--base-url takes an address like https://api.example.com/v1.")
        access = Access(base_url, given["header_env"], given["query_env"])
        drafts += from_openapi(given["openapi"], access, given["prefix"])
    if given["mcp"]:
        server = _server(given["mcp"], given["header_env"], given["pass_env"])
        drafts += asyncio.run(from_mcp(server, base_dir))
    if given["gateway"]:
        if given["prefix"]:
            raise click.UsageError("A client's tool is known by its own name: leave out --prefix.")
        drafts += asyncio.run(from_gateway(given["gateway"]))
    return drafts


def _server(target: str, headers_env: dict[str, str], pass_env: tuple[str, ...]) -> McpServer:
    if target.startswith(("http://", "https://")):
        return McpServer(url=target, headers_env=headers_env)
    try:
        return McpServer(command=tuple(shlex.split(target)), pass_env=pass_env)
    except ValueError:
        raise click.UsageError("The --mcp command has an unclosed quote.") from None


def _describe(chosen: dict[str, Draft], *, strict: bool) -> tuple[list[Imported], list[_Row]]:
    """Under `strict`, or if there is no other, a tool that must be left out stops the command."""
    tools, left_out = [], []
    for name, draft in chosen.items():
        try:
            tools.append(draft.describe(name))
        except LeftOut as reason:
            left_out.append(_Row(name, reason.status, None, None, [str(reason)]))
    if left_out and (strict or not tools):
        raise refusal([Problem(row.notes[0], key=row.name) for row in left_out])
    return tools, left_out


def _definition(tool: ToolSpec) -> JsonObject:
    return {**tool.model_dump(exclude={"name"}), "definition_digest": definition_digest(tool)}


def _new_manifest(imported: Imported, rules: JsonObject) -> JsonObject:
    tool = imported.tool
    spec = {**imported.transport, **_definition(tool), **_DEFAULT_RULES, **imported.rules, **rules}
    return {
        "apiVersion": API_VERSION,
        "kind": "Tool",
        "metadata": {"name": tool.name, "version": "1.0.0"},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def _compare(file: ManifestFile, imported: Imported, rules: JsonObject, *, update: bool) -> str:
    tool, reviewed = imported.tool, file.manifest.spec
    transport = imported.transport["transport"]
    is_http = transport == "http"
    is_another_kind = transport in ("http", "client") and reviewed.transport != transport
    if file.manifest.name != tool.name or is_another_kind:
        raise SpecError(f"{file.document.name} describes another tool. Use --prefix or --out.")
    changes = request_changes(imported, reviewed) if is_http else {}
    if not changes and definition_digest(file.manifest.tool_spec()) == definition_digest(tool):
        return "unchanged"
    if not update:
        return "differs"
    if "method" in changes and not reviewed.side_effect.writes:
        # What was reviewed as a read may now write.
        fresh = _new_manifest(imported, rules)["spec"]
        changes |= {key: fresh[key] for key in _DEFAULT_RULES}
    changes |= {k: v for k, v in _definition(tool).items() if getattr(reviewed, k) != v}
    edit_manifest(file.path, changes)
    return "updated"


def _pin(file: ManifestFile, *, check: bool) -> _Row:
    tool, pinned = file.manifest.tool_spec(), file.manifest.spec.definition_digest
    if pinned == definition_digest(tool):
        return _Row.of(tool, "unchanged", file.path)
    if check:
        return _Row.of(tool, "stale" if pinned else "unpinned", file.path)
    edit_manifest(file.path, {"definition_digest": definition_digest(tool)})
    return _Row.of(tool, "pinned", file.path)


def _report(rows: Sequence[_Row], as_json: bool) -> None:
    passed = not any(row.status in _ADVICE for row in rows)
    if as_json:
        echo_json({"passed": passed, "tools": [row._asdict() for row in rows]})
    else:
        _print(rows)
    click.get_current_context().exit(0 if passed else CHECK_FAILED)


def _print(rows: Sequence[_Row]) -> None:
    """A note that many tools share is printed once, at the end."""
    uses = Counter(note for row in rows if row.path for note in row.notes)
    for row in rows:
        click.echo(f"{row.status:<10}" + (f"{row.path}  {row.digest}" if row.path else row.name))
        own = [note for note in row.notes if not row.path or uses[note] == 1]
        for line in filter(None, (*own, _ADVICE.get(row.status))):
            click.echo(f"{'':<10}{line}")
    for note, count in uses.items():
        if count > 1:
            click.echo(f"For {count} tools: {note}")
