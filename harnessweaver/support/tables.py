"""Reading a table from CSV or JSON Lines, as people and spreadsheets save them.

The `csv` and `json` modules do the parsing. The delimiter is the one that splits the header into
known columns, because `csv.Sniffer` fails under a title row and takes apostrophes for quotes.
"""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.problems import Problem, refusal
from harnessweaver.support.textfiles import MAX_FILE_BYTES, display_path, read_text

# Each column that is wanted, with the headers that it may go by, best first.
Columns: TypeAlias = Mapping[str, Sequence[str]]

MAX_TABLE_BYTES = 50 * MAX_FILE_BYTES
_DELIMITERS = ",;\t|"
# Exports often put a title and a date above the header.
_HEADER_WITHIN_ROWS = 30
# As copied from a chat. The first line break stays, so that lines keep their numbers.
_FENCED = re.compile(r"```\w*(\n.*)```", re.DOTALL)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff\x1a\x1e]*")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class Table(NamedTuple):
    """Records with their lines. JSON has no header, and its values keep their types."""

    header_line: int | None
    records: list[tuple[int, JsonObject]]


def read_rows(path: str | os.PathLike[str], columns: Columns) -> list[Row]:
    """The wanted columns of every row that isn't blank, as trimmed text. Null reads as ""."""
    name, text, is_json = _load(path)
    read = _json_rows if is_json else _csv_rows
    rows = [row for row in read(text, name, columns) if any(row.cells.values())]
    if not rows:
        raise _error(name, None, "this file has no rows")
    return rows


def read_table(
    path: str | os.PathLike[str], is_known: Callable[[str], bool], described: str
) -> Table:
    """Every column. The header is the row with the most names that are known."""
    name, text, is_json = _load(path)
    table = Table(None, list(_json_records(text, name)) if is_json else [])
    if text.strip() and not is_json:
        found = _find_header(text, lambda cells: sum(map(is_known, cells)))
        if found is None:
            raise _no_header(name, described)
        headers = [cell.strip().strip("\ufeff") for cell in found.cells]
        if repeated := next((h for h in headers if is_known(h) and headers.count(h) > 1), None):
            raise _error(name, found.line, f"there are two {repeated} columns. Remove one")
        for line, cells in _body(text, name, found):
            if any(cells):
                table.records.append((line, dict(zip(headers, cells, strict=True))))
        table = table._replace(header_line=found.line)
    if not table.records:
        raise _error(name, None, "this file has no rows")
    return table


def _load(path: str | os.PathLike[str]) -> tuple[str, str, bool]:
    name = display_path(path)
    text = read_text(path, limit=MAX_TABLE_BYTES).rstrip("\x1a")
    if fenced := _FENCED.fullmatch(text.rstrip()):
        text = fenced[1]
    is_json = re.match(r"\s*(?:\[\s*)?\{", text) or name.lower().endswith((".json", ".jsonl"))
    return name, text, bool(is_json)


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]


def _csv_rows(text: str, name: str, columns: Columns) -> Iterator[Row]:
    if not text.strip():
        return
    found = _find_header(text, lambda cells: len(_places(cells, columns)) == len(columns))
    if found is None:
        raise _no_header(name, " and ".join(_described(columns, column) for column in columns))
    header_line, _, header = found
    places = _places(header, columns)
    for column, place in places.items():
        if list(map(_plain, header)).count(_plain(header[place])) > 1:
            raise _error(name, header_line, f"there are two {column} columns. Remove one")
    for line, cells in _body(text, name, found):
        yield Row(line, {column: cells[place] for column, place in places.items()})


def _body(text: str, name: str, found: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows under a header, each with as many cells, trimmed."""
    header_line, delimiter, header = found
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
            yield line, [cell.strip() for cell in cells[: len(header)]]


def _find_header(text: str, score: Callable[[list[str]], int]) -> _Header | None:
    """The first of the rows that score highest, if any scores."""
    best, most = None, 0
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_ROWS), start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            if (points := score(cells)) > most:
                best, most = _Header(number, delimiter, cells), points
    return best


def _no_header(name: str, wanted: str) -> SpecError:
    return _error(name, None, f"no header was found. The first row must name the columns {wanted}")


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


def _json_records(text: str, name: str) -> Iterator[tuple[int, JsonObject]]:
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
        if not isinstance(record, dict):
            raise _error(name, line, "each record must be a JSON object")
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
