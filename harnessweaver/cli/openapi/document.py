"""Reads an OpenAPI document and follows its references. Nothing is ever fetched."""

import json
import posixpath
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.jsonsafe import MAX_DEPTH, at_pointer, to_json, too_deep
from harnessweaver.support.problems import Problem, format_path, problems_of, refusal
from harnessweaver.support.textfiles import MAX_FILE_BYTES, display_path, read_text
from harnessweaver.support.yamlfiles import parse_yaml

MAX_DOCUMENT_BYTES = 50 * MAX_FILE_BYTES
# Generators write an alias for every object that operations share.
_MAX_ALIASED = 1_000_000

_Model = TypeVar("_Model", bound=BaseModel)


class Document:
    """Every `$ref` in it is spelled from the main file, so equal text means the same target."""

    def __init__(self, path: Path) -> None:
        self.name = display_path(path)
        self._path = path
        self._files: dict[str, Json] = {}
        self.root = self._file("")
        if isinstance(self.root, dict) and "swagger" in self.root:
            raise SpecError(f"{self.name} is Swagger 2. Convert it to OpenAPI 3.0 or 3.1 first.")
        if not (isinstance(self.root, dict) and str(self.root.get("openapi")).startswith("3")):
            raise SpecError(f"{self.name} is not an OpenAPI document: it has no `openapi: 3.x`.")

    def target(self, reference: str) -> Json:
        file, _, pointer = reference.partition("#")
        try:
            return at_pointer(self._file(file), pointer)
        except LookupError:
            raise SpecError(f"The $ref {reference} leads nowhere.") from None

    def resolved(self, value: Json) -> Json:
        """`value`, or what it refers to. Keys beside a `$ref` override its target's."""
        followed = set()
        while isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
            if reference in followed:
                raise SpecError(f"The $ref {reference} leads back to itself.")
            followed.add(reference)
            own = {key: item for key, item in value.items() if key != "$ref"}
            target = self.target(reference)
            value = target | own if isinstance(target, dict) else target
        return value

    def read(self, model: type[_Model], value: Json, what: str = "") -> _Model:
        """`value`, or what it refers to, as a model. `what` names it in an error."""
        value = self.resolved(value)
        try:
            return model.model_validate(value)
        except ValidationError as error:
            path, message = problems_of(error, model, value)[0]
            raise SpecError(str(Problem(message, key=format_path((what, *path))))) from None

    def _file(self, name: str) -> Json:
        if name not in self._files:
            self._files[name] = _read(self._locate(name) if name else self._path)
            self._respell(self._files[name], name)
        return self._files[name]

    def _locate(self, name: str) -> Path:
        if "://" in name:
            raise SpecError(f"A $ref must be a local file, and {name} is a URL. Save a copy.")
        path = (self._path.parent / name).resolve()
        # The document is someone else's, and what it refers to ends up in front of a model.
        if not any(path.is_relative_to(home.resolve()) for home in (self._path.parent, Path())):
            raise SpecError(
                f"The $ref {name} leads out of both the document's folder and the current one. "
                "Run the command from a folder that holds every part of the document."
            )
        return path

    def _respell(self, value: Json, name: str) -> None:
        pending = [value]
        while pending:
            part = pending.pop()
            if isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
                part["$ref"] = self._from_main_file(reference, name)
            if isinstance(part, dict | list):
                pending += part.values() if isinstance(part, dict) else part

    def _from_main_file(self, reference: str, referrer: str) -> str:
        file, _, pointer = reference.partition("#")
        if not file:
            file = referrer
        elif "://" not in file:
            file = posixpath.normpath(posixpath.join(posixpath.dirname(referrer), unquote(file)))
        return f"{'' if file == self._path.name else file}#{pointer}"


def _read(path: Path) -> Json:
    name, text = display_path(path), read_text(path, limit=MAX_DOCUMENT_BYTES)
    if not text.lstrip().startswith("{"):
        parsed = parse_yaml(text, name, limit=MAX_DOCUMENT_BYTES, aliased=_MAX_ALIASED, fast=True)
        return to_json(parsed.value)
    try:
        value = json.loads(text, strict=False)
        if not too_deep(value):
            return to_json(value)
    except ValueError as error:
        cause, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        raise refusal([Problem(f"this is not valid JSON: {cause}", name, line)]) from None
    except RecursionError:
        pass
    raise SpecError(f"{name} has values nested more than {MAX_DEPTH} levels deep.")
