"""Inlining the local files that a JSON Schema refers to. Nothing is ever fetched."""

from pathlib import Path
from urllib.parse import unquote

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec.reading.files import Files
from harnessweaver.support.jsonsafe import MAX_DEPTH, at_pointer

_MAX_VALUES = 100_000
_DATA_KEYWORDS = ("const", "default", "enum", "examples")
_NAME_MAPS = ("properties", "patternProperties", "$defs", "definitions")


class SchemaInliner:
    def __init__(self, files: Files, base_dir: Path) -> None:
        self._files = files
        self._base_dir = base_dir
        self._values = 0

    def inline(self, schema: Json, folder: Path) -> Json:
        """Paths start from `folder`, the referring file's, or failing that from the spec's."""
        self._values = 0
        reference = schema.get("$ref") if isinstance(schema, dict) else None
        if isinstance(reference, str) and "#" not in reference:
            # A whole file becomes the root, so its references to its own parts still hold.
            file = self._file(reference, folder)
            content = self._files.document(file).value
            if not isinstance(content, dict):
                raise SpecError(f"{reference} doesn't hold a JSON Schema.")
            own = {key: value for key, value in schema.items() if key != "$ref"}
            schema, folder = content | own, file.parent
        return self._copy(schema, folder, None, 0)

    def _copy(
        self, value: Json, folder: Path, file: Path | None, depth: int, *, names: bool = False
    ) -> Json:
        self._values += 1
        if depth > MAX_DEPTH or self._values > _MAX_VALUES:
            raise SpecError(
                "The $refs here go round in a cycle, or expand too far. "
                "Keep a recursive schema in one file, under $defs."
            )
        if isinstance(value, list):
            return [self._copy(item, folder, file, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        copy = {
            key: item
            if key in _DATA_KEYWORDS and not names
            else self._copy(item, folder, file, depth + 1, names=key in _NAME_MAPS and not names)
            for key, item in value.items()
        }
        if not isinstance(reference := copy.get("$ref"), str):
            return copy
        name, _, pointer = reference.partition("#")
        if (target := self._file(name, folder) if name else file) is None:
            return copy
        del copy["$ref"]
        found = self._copy(self._part(target, pointer), target.parent, target, depth + 1)
        if not isinstance(found, dict):
            raise SpecError(f"{reference} doesn't hold a JSON Schema.")
        found = {key: item for key, item in found.items() if key not in ("$id", "$schema")}
        clashes = found.keys() & copy.keys() - {"description", "title"}
        return {"allOf": [found, copy]} if clashes else found | copy

    def _file(self, name: str, folder: Path) -> Path:
        if "://" in name:
            raise SpecError(f"A $ref must be a local file, and {name} is a URL. Save a copy.")
        candidates = [start / unquote(name) for start in (folder, self._base_dir)]
        return next((path for path in candidates if self._files.exists(path)), candidates[0])

    def _part(self, file: Path, pointer: str) -> Json:
        try:
            return at_pointer(self._files.document(file).value, pointer)
        except LookupError:
            raise SpecError(f"{file.name} has nothing at #{pointer}.") from None
