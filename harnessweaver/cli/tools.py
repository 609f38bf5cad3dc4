"""`harnessweaver tools import` and `tools pin`."""

import asyncio
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.manifest_files import edit_manifest, write_manifest
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_option
from harnessweaver.cli.tool_sources import Draft, choose, from_mcp, from_python
from harnessweaver.contract.base import API_VERSION, JsonObject
from harnessweaver.contract.enums import Risk, SideEffect
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.spec import load_spec
from harnessweaver.spec.model.manifest import McpServer, definition_digest
from harnessweaver.spec.reading.manifestfiles import ManifestFile, read_manifest
from harnessweaver.support.textfiles import display_path
from harnessweaver.support.yamlfiles import read_yaml

_PATH = click.Path(path_type=Path)
_HEADING = "Review side_effect and risk, and add approval, egress and data_access where they apply."
# The statuses that fail the command, with what to do about each.
_ADVICE = {
    "differs": "Its source has changed. Review the change, then import it with --update.",
    "unpinned": "Review it, then run `harnessweaver tools pin`.",
    "stale": "It has changed since it was pinned. Review it, then run `harnessweaver tools pin`.",
}


class _Row(NamedTuple):
    name: str
    status: str
    path: str
    digest: str

    @classmethod
    def of(cls, tool: ToolSpec, status: str, path: Path) -> "_Row":
        return cls(tool.name, status, display_path(path), definition_digest(tool))


@click.group("tools")
def command() -> None:
    """Import or pin tool manifests."""


@command.command("import")
@click.argument("sources", metavar="[MODULE[:FUNCTION]]...", nargs=-1)
@click.option("--mcp", metavar="URL|COMMAND", help="An MCP server's address, or its command line.")
@click.option("--header-env", multiple=True, metavar="HEADER=VARIABLE", help="Sent to an MCP URL.")
@click.option("--pass-env", multiple=True, metavar="VARIABLE", help="Passed to an MCP command.")
@click.option("--only", multiple=True, metavar="NAME", help="Import just this tool. Repeatable.")
@click.option("--prefix", default="", help="Put before each tool's name.")
@click.option(
    "--side-effect",
    type=click.Choice([each.value for each in SideEffect]),
    default="write_external",
    show_default=True,
)
@click.option(
    "--risk", type=click.Choice([each.value for each in Risk]), default="high", show_default=True
)
@click.option(
    "-o", "--out", type=_PATH, help="The folder to write. The default is the app's tools."
)
@click.option("--update", is_flag=True, help="Rewrite the definitions that have changed.")
@spec_option
@json_option
def import_tools(sources: tuple[str, ...], spec_path: Path, as_json: bool, **given: Any) -> None:
    """Write pinned manifests from typed Python functions or from an MCP server."""
    if not sources and not given["mcp"]:
        raise click.UsageError("Name a module, a module:function or an --mcp server.")
    base_dir = _folder_of(spec_path)
    drafts = [draft for source in sources for draft in from_python(source, base_dir)]
    if given["mcp"]:
        server = _server(given["mcp"], given["header_env"], given["pass_env"])
        drafts += asyncio.run(from_mcp(server, base_dir))
    # Every tool is described before any file is written.
    chosen = choose(drafts, given["only"], given["prefix"])
    folder = given["out"] or base_dir / "tools"
    rules = {"side_effect": given["side_effect"], "risk": given["risk"]}
    rows = []
    for draft, tool in chosen:
        path = folder / f"{tool.name}.tool.yaml"
        if path.exists():
            status = _compare(read_manifest(path, base_dir), tool, update=given["update"])
        else:
            write_manifest(path, _new_manifest(draft, tool, rules), _HEADING)
            status = "written"
        rows.append(_Row.of(tool, status, path))
    _report(rows, as_json)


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


def _server(target: str, header_env: Sequence[str], pass_env: tuple[str, ...]) -> McpServer:
    pairs = [pair.partition("=") for pair in header_env]
    if not all(header and variable.isidentifier() for header, _, variable in pairs):
        raise click.UsageError("--header-env takes a header and a variable's name: X-Key=MCP_KEY.")
    if target.startswith(("http://", "https://")):
        return McpServer(url=target, headers_env={header: name for header, _, name in pairs})
    try:
        return McpServer(command=tuple(shlex.split(target)), pass_env=pass_env)
    except ValueError:
        raise click.UsageError("The --mcp command has an unclosed quote.") from None


def _definition(tool: ToolSpec) -> JsonObject:
    return {**tool.model_dump(exclude={"name"}), "definition_digest": definition_digest(tool)}


def _new_manifest(draft: Draft, tool: ToolSpec, rules: JsonObject) -> JsonObject:
    return {
        "apiVersion": API_VERSION,
        "kind": "Tool",
        "metadata": {"name": tool.name, "version": "1.0.0"},
        "spec": {**draft.transport, **_definition(tool), **rules},
    }


def _compare(file: ManifestFile, tool: ToolSpec, *, update: bool) -> str:
    if file.manifest.name != tool.name:
        raise SpecError(f"{file.document.name} describes another tool. Use --prefix or --out.")
    if definition_digest(file.manifest.tool_spec()) == definition_digest(tool):
        return "unchanged"
    if not update:
        return "differs"
    fields = _definition(tool).items()
    edit_manifest(file.path, {k: v for k, v in fields if getattr(file.manifest.spec, k) != v})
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
        for row in rows:
            click.echo(f"{row.status:<10}{row.path}  {row.digest}")
            if row.status in _ADVICE:
                click.echo(f"{'':<10}{_ADVICE[row.status]}")
    click.get_current_context().exit(0 if passed else CHECK_FAILED)
