"""Writes and edits manifest files, keeping the comments and order that their owners gave them."""

import io
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.jsonsafe import strings_in
from harnessweaver.support.textfiles import display_path, read_text
from harnessweaver.support.yamlfiles import parse_yaml

if TYPE_CHECKING:
    from ruamel.yaml import YAML


def write_manifest(path: Path, manifest: JsonObject, heading: str) -> None:
    text = _dump(_yaml(), _readable(manifest))
    path.parent.mkdir(parents=True, exist_ok=True)
    _replace(path, f"# {heading}\n{text}", manifest)


def edit_manifest(path: Path, changes: JsonObject) -> None:
    """Set these keys of the manifest's `spec`, and remove those that are given as None."""
    yaml, text = _yaml(), read_text(path)
    wanted = parse_yaml(text, display_path(path)).value
    wanted["spec"] = {**wanted["spec"], **changes}
    document = yaml.load(text)
    for key, value in changes.items():
        if value is None:
            del wanted["spec"][key]
            document["spec"].pop(key, None)
        elif key in document["spec"]:
            document["spec"][key] = _readable(value)
        else:
            document["spec"].insert(0, key, _readable(value))
    _replace(path, _dump(yaml, document), wanted)


def _yaml() -> "YAML":
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dump(yaml: "YAML", document: object) -> str:
    written = io.StringIO()
    yaml.allow_unicode = all(map(_is_visible, strings_in(document)))
    yaml.dump(document, written)
    return written.getvalue()


def _is_visible(text: str) -> bool:
    return text.replace("\n", "").isprintable()


def _readable(value: Json) -> Json:
    """A reviewer should see a long description as its lines, and any hidden character escaped."""
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_readable(item) for item in value]
    if isinstance(value, str) and not value.isprintable():
        plain_lines = _is_visible(value) and not value[0].isspace()
        return LiteralScalarString(value) if plain_lines else DoubleQuotedScalarString(value)
    return value


def _replace(path: Path, text: str, meaning: JsonObject) -> None:
    """The file is replaced whole, and only by text that reads back as what was meant."""
    if parse_yaml(text, display_path(path), fast=True).value != meaning:
        raise SpecError(f"{display_path(path)} was not written: it would not read back the same.")
    path = path.resolve()
    newline = "\r\n" if path.exists() and b"\r" in path.read_bytes() else "\n"
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8", newline=newline)
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)
