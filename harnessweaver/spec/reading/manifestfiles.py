"""Reading tool manifests from their files."""

import glob
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec.layering.merging import Tree
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.spellings import as_list, with_text_version
from harnessweaver.spec.reading.files import Files
from harnessweaver.spec.reading.schemarefs import SchemaInliner
from harnessweaver.support.problems import located, refusal
from harnessweaver.support.textfiles import display_path
from harnessweaver.support.yamlfiles import Document

_ALWAYS = (True, "always", "required", "require_approval")
_NEVER = (False, "never", "none", "not_required")
_TRANSPORTS = {
    **dict.fromkeys(("handler", "python", "function"), "native"),
    **dict.fromkeys(("stdio", "streamable_http", "streamable-http"), "mcp"),
}
# The key that shows a transport where none is stated.
_TELLTALES = {"mcp": "mcp", "command": "mcp", "url": "http", "sandbox": "code", "code_arg": "code"}
_MCP_KEYS = ("command", "args", "url", "tool", "headers_env", "pass_env", "server")
_MCP_SYNONYMS = {"name": "tool", "tool_name": "tool", "remote_name": "tool"}


class ManifestFile(NamedTuple):
    manifest: ToolManifest
    document: Document
    path: Path


def read_manifests(
    tree: Tree, patterns: Sequence[str], base_dir: Path, files: Files
) -> dict[str, ManifestFile]:
    paths: list[Path] = []
    for index, pattern in enumerate(patterns):
        with located(tree.problem(("tools", "manifests", index), "")):
            paths += _paths(pattern, base_dir, files)
    found: dict[str, ManifestFile] = {}
    for path in dict.fromkeys(Path(os.path.normpath(path)) for path in paths):
        file = read_manifest(path, base_dir, files)
        first = found.setdefault(file.manifest.name, file)
        if first is not file:
            message = f"{first.document.name} also describes a tool of this name. Rename one"
            raise refusal([file.document.problem(("metadata", "name"), message)])
    return found


def _paths(pattern: str, base_dir: Path, files: Files) -> list[Path]:
    """A pattern may match nothing, but a plain path must exist."""
    pattern = pattern.replace("\\", "/")
    if files.exists(path := base_dir / pattern):
        return files.matching(path, "*.tool.y*ml") if path.is_dir() else [path]
    if glob.escape(pattern) == pattern:
        raise SpecError(f"The manifest {display_path(path)} does not exist.")
    return files.matching(base_dir, pattern)


def read_manifest(path: Path, base_dir: Path, files: Files | None = None) -> ManifestFile:
    """A manifest in its long form, with the files that its schema refers to inlined."""
    files = files or Files()
    document = files.document(path)
    if not isinstance(document.value, dict):
        raise refusal([document.problem((), "a manifest is a mapping with metadata and spec")])
    value = dict(with_text_version(document).value)
    if isinstance(value.get("spec"), dict):
        with located(document.problem(("spec",), "")):
            spec = value["spec"] = _long_form(value["spec"])
        if "input_schema" in spec:
            with located(document.problem(("spec", "input_schema"), "")):
                inliner = SchemaInliner(files, base_dir)
                spec["input_schema"] = inliner.inline(spec["input_schema"], path.parent)
        _move_digest(value)
    return ManifestFile(document.with_value(value).validate(ToolManifest), document, path)


def _move_digest(value: JsonObject) -> None:
    if isinstance(value.get("metadata"), dict):
        value["metadata"] = dict(value["metadata"])
    for holder in (value, value.get("metadata")):
        if isinstance(holder, dict) and "definition_digest" in holder:
            value["spec"].setdefault("definition_digest", holder.pop("definition_digest"))


def _long_form(given: JsonObject) -> JsonObject:
    spec = {key: value for key, value in given.items() if value is not None}
    shown = (transport for key, transport in _TELLTALES.items() if key in spec)
    transport = spec.get("transport") or next(shown, "native")
    spec["transport"] = _TRANSPORTS.get(str(transport), transport)
    for key in ("data_access", "egress", "scopes", "tenants"):
        if key in spec:
            spec[key] = as_list(spec[key])
    if isinstance(output := spec.get("output"), dict) and "sanitize" in output:
        spec["output"] = {**output, "sanitize": as_list(output["sanitize"])}
    if isinstance(sandbox := spec.get("sandbox"), dict) and sandbox.keys() == {"use"}:
        spec["sandbox"] = sandbox["use"]
    if "approval" in spec:
        spec["approval"] = _approval(spec["approval"])
    if spec["transport"] == "mcp":
        flat = {key: spec.pop(key) for key in _MCP_KEYS if key in spec}
        spec["mcp"] = _mcp_server({"server": spec.get("mcp")} | flat)
    return spec


def _approval(given: Json) -> Json:
    if not isinstance(given, dict):
        return {} if given in _ALWAYS else None if given in _NEVER else given
    rule = dict(given)
    if isinstance(rule.get("required"), bool) and not rule.pop("required") and "when" not in rule:
        return None
    if rule.get("when") in _ALWAYS:
        del rule["when"]
    elif rule.get("when") in _NEVER:
        rule["when"] = "false"
    return rule


def _mcp_server(given: JsonObject) -> JsonObject:
    server = dict(given)
    while inner := server.pop("server", None):
        if not isinstance(inner, dict):
            inner = {"url" if str(inner).startswith(("http://", "https://")) else "command": inner}
        server = inner | server
    server = {_MCP_SYNONYMS.get(key, key): value for key, value in server.items()}
    server.pop("transport", None)
    if isinstance(server.get("env"), list):
        server["pass_env"] = server.pop("env")
    command = server.get("command")
    if isinstance(command, str):
        try:
            # Beside `args`, the command is one program, whose path may hold spaces.
            command = [command] if "args" in server else shlex.split(command)
        except ValueError:
            raise SpecError("The MCP command has an unclosed quote.") from None
    if isinstance(command, list) and isinstance(args := as_list(server.get("args") or []), list):
        server.pop("args", None)
        server["command"] = [str(word) for word in (*command, *args)]
    return server
