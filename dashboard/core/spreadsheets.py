"""CSV whose text stays text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    lines = io.StringIO()
    # Quoting keeps a semicolon from starting a new cell where that is the separator.
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_as_text, row) for row in rows)
    return lines.getvalue()


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and (cell[:1].isspace() or cell.startswith(_FORMULA_MARKS)):
        return f"'{cell}"
    return cell
