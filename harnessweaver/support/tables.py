"""Reading a table from CSV or JSON Lines, as people and spreadsheets save them."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.problems import Problem, refusal
from harnessweaver.support.textfiles import MAX_FILE_BYTES, display_path, read_text

# Each column that is wanted, with the headers that it may go by, best first.
Columns: TypeAlias = Mapping[str, Sequence[str]]

_MAX_TABLE_BYTES = 50 * MAX_FILE_BYTES
_DELIMITERS = ",;\t|"
# Exports often put a title and a date above the header.
_HEADER_WITHIN_ROWS = 30
# As copied from a chat. The first line break stays, so that lines keep their numbers.
_FENCED = re.compile(r"```\w*(\n.*)```", re.DOTALL)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff\x1a\x1e]*")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


def read_rows(path: str | os.PathLike[str], columns: Columns) -> list[Row]:
    """The wanted columns of every row that isn't blank, as trimmed text. Null reads as ""."""
    name = display_path(path)
    text = read_text(path, limit=_MAX_TABLE_BYTES).rstrip("\x1a")
    if fenced := _FENCED.fullmatch(text.rstrip()):
        text = fenced[1]
    is_json = re.match(r"\s*(?:\[\s*)?\{", text) or name.lower().endswith((".json", ".jsonl"))
    read = _json_rows if is_json else _csv_rows
    rows = [row for row in read(text, name, columns) if any(row.cells.values())]
    if not rows:
        raise _error(name, None, "this file has no rows")
    return rows


def _csv_rows(text: str, name: str, columns: Columns) -> Iterator[Row]:
    if not text.strip():
        return
    delimiter, header_line, header = _find_header(text, name, columns)
    places = _places(header, columns)
    for column, place in places.items():
        if list(map(_plain, header)).count(_plain(header[place])) > 1:
            raise _error(name, header_line, f"there are two {column} columns. Remove one")
    body = "\n" * header_line + text.split("\n", header_line)[-1] * (
        text.count("\n") >= header_line
    )
    for line, cells in _records(body, name, delimiter):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise _error(
                name,
                line,
                f"this row has {len(cells)} cells and the header has {len(header)}. "
                f"Put double quotes around text that holds {delimiter!r}",
            )
        cells += [""] * (len(header) - len(cells))
        if list(map(_plain, cells)) != list(map(_plain, header)):
            yield Row(line, {column: cells[place].strip() for column, place in places.items()})


def _find_header(text: str, name: str, columns: Columns) -> tuple[str, int, list[str]]:
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_ROWS), start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            if len(_places(cells, columns)) == len(columns):
                return delimiter, number, cells
    wanted = " and ".join(_described(columns, column) for column in columns)
    raise _error(name, None, f"no header was found. The first row must name the columns {wanted}")


def _records(text: str, name: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise _error(
            name, line, 'a quoted cell does not end where it should. Write a quote inside one as ""'
        ) from None


def _json_rows(text: str, name: str, columns: Columns) -> Iterator[Row]:
    for line, record in _json_records(text, name):
        if not isinstance(record, dict):
            raise _error(name, line, "each record must be a JSON object")
        places, values = _places(list(record), columns), list(record.values())
        cells = {}
        for column in columns:
            if column not in places:
                raise _error(name, line, f"this record has no {_described(columns, column)}")
            value = values[places[column]]
            if isinstance(value, dict | list):
                raise _error(name, line, f"{column} must be one value, not a list or an object")
            cells[column] = "" if value is None else str(value).strip()
        yield Row(line, cells)


def _json_records(text: str, name: str) -> Iterator[tuple[int, Json]]:
    """Records one to a line, spread over several, or inside one array."""
    decoder = json.JSONDecoder()
    line, counted, position = 1, 0, 0
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            record, position = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is too large").removesuffix(" at")
            raise _error(name, line, f"this record is not valid JSON ({cause})") from None
        yield line, record


def _places(header: Sequence[str], columns: Columns) -> dict[str, int]:
    plain = list(map(_plain, header))
    found = {
        column: next((plain.index(alias) for alias in aliases if alias in plain), None)
        for column, aliases in columns.items()
    }
    return {column: place for column, place in found.items() if place is not None}


def _plain(header: str) -> str:
    return header.strip().strip("\ufeff").casefold()


def _described(columns: Columns, column: str) -> str:
    best, *others = columns[column]
    return f"{best} (or {', '.join(others)})" if others else best


def _error(name: str, line: int | None, message: str) -> SpecError:
    return refusal([Problem(message, name, line)])
