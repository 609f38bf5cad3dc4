"""Datasets with a case to each row or line: CSV and JSON Lines."""

import json
import re
from pathlib import Path

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec import EffectiveSpec
from harnessweaver.support.problems import KeyPath, Problem, nearest, refusal
from harnessweaver.support.tables import read_table
from harnessweaver.support.textfiles import display_path
from harnessweaver.support.yamlfiles import Document, parse_yaml

_TEXT_COLUMNS = ("id", "description", "tenant", "at", "task", "suite")
_COLUMNS = (*_TEXT_COLUMNS, "input", "expect", "graders", "principal", "roles", "fakes")
_SYNONYMS = {
    "expected": "expect",
    "expected_output": "expect",
    "grader": "graders",
    "case": "id",
    "case_id": "id",
}
_SUITE_KEYS = ("suite", "task")
_TOTALS = ("total", "totals", "sum", "grand total")
_BOOLEANS = {"true": True, "false": False}


def read_sheet(path: Path, spec: EffectiveSpec, task: str | None) -> Document:
    """The same document as the dataset would be in YAML."""
    name = display_path(path)
    table = read_table(path, lambda header: _column(header)[0] in _COLUMNS, "id, input and expect")
    records = table.records
    if table.header_line is not None:
        _check_header(name, table.header_line, list(records[0][1]))
        records = [(line, _case_in(row, spec, task, name, line)) for line, row in records]
    top: JsonObject = {}
    lines: dict[KeyPath, int] = {}
    if table.header_line is None and _describes_suite(records[0][1]):
        (line, top), *records = records
        lines = {(key,): line for key in top}
        if not records:
            return Document(name, top, lines)
    for index, (line, case) in enumerate(records):
        lines["cases", index] = line
        for key in _SUITE_KEYS:
            if key in case and top.setdefault(key, case[key]) != case.pop(key):
                message = f"this {key} is not the first row's. Keep each {key} in its own file"
                raise refusal([Problem(message, name, line)])
            if key in top:
                lines.setdefault((key,), line)
    return Document(name, {**top, "cases": [case for _, case in records]}, lines)


def _describes_suite(record: JsonObject) -> bool:
    return not record.keys() & {"id", "input", "expect"}


def _column(header: str) -> tuple[str, str]:
    """The case's key, and the field of it where the header is like `input.message`."""
    key, _, field = header.partition(".")
    key = re.sub(r"[\s-]+", "_", key.strip().casefold())
    return _SYNONYMS.get(key, key), field.strip()


def _check_header(name: str, line: int, headers: list[str]) -> None:
    """Other columns are people's notes, unless they look like a slip of the hand."""
    columns = list(map(_column, headers))
    keys = {key for key, _ in columns}
    problems = []
    for header, (key, field) in zip(headers, columns, strict=True):
        if key not in _COLUMNS:
            if meant := nearest(key, set(_COLUMNS) - keys, cutoff=0.8):
                problems.append(f"unknown column {header!r}. Did you mean {meant!r}?")
        elif columns.count((key, field)) > 1 or (field and (key, "") in columns):
            problems.append(f"there are two {key} columns. Remove one")
    if "input" not in keys:
        problems.append("there is no input column. Name one input, or input.FIELD for each field")
    if problems:
        raise refusal([Problem(message, name, line) for message in problems])


def _case_in(
    row: JsonObject, spec: EffectiveSpec, task: str | None, name: str, line: int
) -> JsonObject:
    cells = {_column(header): cell for header, cell in row.items() if cell}
    task = cells.get(("task", ""), task)
    types = {}
    if task is not None and task in spec.tasks:
        types = {"input": spec.input_type(task), "expect": spec.output_type(task)}
    case: JsonObject = {}
    for (key, field), cell in cells.items():
        kind = types.get(key)
        try:
            if key in ("input", "expect") and field:
                _put(case.setdefault(key, {}), field.split("."), cell, kind.schema if kind else {})
            elif key == "input":
                case[key] = _typed(cell, kind.schema if kind else {})
            elif key in _COLUMNS and not field:
                case[key] = _plain_cell(key, cell, kind.schema if kind else {})
        except ValueError as error:
            column = ".".join(filter(None, (key, field)))
            raise refusal([Problem(str(error), name, line, column)]) from None
    is_total = str(case.get("id")).casefold().strip(":") in _TOTALS
    if (is_total and not case.keys() & {"expect", "graders"}) or case.keys() <= {"id"}:
        message = "this looks like a total or a note, not a case. Remove it, or give it graders"
        raise refusal([Problem(message, name, line)])
    if roles := case.pop("roles", None):
        who = case.get("principal", {})
        case["principal"] = (who if isinstance(who, dict) else {"id": who}) | {"roles": roles}
    return case


def _plain_cell(key: str, cell: str, schema: JsonObject) -> Json:
    if key in _TEXT_COLUMNS:
        return cell
    if key == "roles":
        return re.findall(r"[^\s,;|]+", cell)
    if key == "graders":
        return _graders_in(cell)
    # An `expect` needn't be a whole output: it may be a status, or words to find.
    is_fragment = _types_of(schema) & {"object", "array"} and cell[0] not in "{["
    return cell if is_fragment else _typed(cell, schema)


def _graders_in(cell: str) -> Json:
    if re.fullmatch(r"[\w.,;|\s]+", cell):
        return re.findall(r"[\w.]+", cell)
    try:
        return parse_yaml(cell if cell.startswith("[") else f"[{cell}]", "graders").value
    except SpecError:
        raise ValueError("write graders as in: schema_valid, {contains: sorry}") from None


def _put(target: JsonObject, path: list[str], cell: str, schema: JsonObject) -> None:
    properties = schema.get("properties", {})
    spellings = {key.casefold(): key for key in properties}
    key = path[0] if path[0] in properties else spellings.get(path[0].casefold(), path[0])
    if len(path) == 1:
        target[key] = _typed(cell, properties.get(key, {}))
    elif isinstance(inner := target.setdefault(key, {}), dict):
        _put(inner, path[1:], cell, properties.get(key, {}))
    else:
        raise ValueError(f"another column already gives all of {key}")


def _types_of(schema: Json) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    own = schema.get("type", [])
    found = {own} if isinstance(own, str) else set(own)
    return found.union(*map(_types_of, schema.get("anyOf", ()))) - {"null"}


def _typed(cell: str, schema: JsonObject) -> Json:
    """A cell is text, unless the task's type says otherwise or, without one, it is JSON."""
    types = _types_of(schema)
    if "string" in types or not (types or cell[0] in "{["):
        return cell
    if "boolean" in types and cell.casefold() in _BOOLEANS:
        return _BOOLEANS[cell.casefold()]
    try:
        return json.loads(cell.removeprefix("+"), parse_constant=_refuse)
    except (ValueError, RecursionError):
        if not types:
            return cell
    if types & {"number", "integer"}:
        raise ValueError(f"{cell[:40]!r} is not a plain number. Write it like 1234.5")
    if "boolean" in types:
        raise ValueError(f"{cell[:40]!r} is neither true nor false")
    raise ValueError("this is not JSON. Mend it, or give each field a column: input.FIELD")


def _refuse(constant: str) -> None:
    raise ValueError(constant)
