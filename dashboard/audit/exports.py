"""JSON Lines, which holds a chain exactly and can be verified, and CSV, for spreadsheets."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from dashboard.audit.chain import Link
from dashboard.core.spreadsheets import csv_lines
from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import ValidationFailed

CONTENT_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8"}
_CSV_COLUMNS = ("seq", "at", "tenant", "actor", "action", "target", "details", "hash")


def export_lines(links: Iterable[Link], file_format: str) -> Iterator[str]:
    if file_format == "csv":
        # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
        yield "\N{BYTE ORDER MARK}" + csv_lines([_CSV_COLUMNS])
        for link in links:
            yield csv_lines([[getattr(link, column) for column in _CSV_COLUMNS]])
    else:
        for link in links:
            yield json.dumps({**link._asdict(), "details": details_of(link.details)}) + "\n"


def details_of(text: str | None) -> Json:
    """The details as an object, or as the stored text if the row is damaged."""
    with suppress(ValueError):
        if isinstance(value := json.loads(text or ""), dict) and _text_of(value) == text:
            return value
    return text


def read_export(path: Path) -> Iterator[Link]:
    adapter = TypeAdapter(Link)
    with path.open("rb") as start:
        # Redirecting the export in PowerShell makes it UTF-16.
        encoding = json.detect_encoding(start.read(4))
    with path.open(encoding=encoding, errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                yield adapter.validate_python({**row, "details": _text_of(row["details"])})
            except (ValueError, TypeError, KeyError, RecursionError):
                raise ValidationFailed(
                    f"{path}:{number}: this is not an audit entry. Only a JSONL export can be "
                    "verified.",
                    line=number,
                ) from None


def _text_of(details: Json) -> Json:
    return json.dumps(details, ensure_ascii=False) if isinstance(details, dict) else details
