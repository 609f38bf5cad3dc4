"""Texts with the routing option that each belongs to."""

from pathlib import Path
from typing import NamedTuple

from harnessweaver.support.problems import Problem, refusal
from harnessweaver.support.tables import read_rows
from harnessweaver.support.textfiles import display_path

_COLUMNS = {
    "text": ("text", "query", "utterance", "question", "message", "input"),
    "label": ("label", "intent", "route", "choice", "option", "expected", "category"),
}


class Labelled(NamedTuple):
    line: int
    text: str
    label: str


def read_labelled(path: Path) -> list[Labelled]:
    rows = [Labelled(row.line, **row.cells) for row in read_rows(path, _COLUMNS)]
    if blank := [row.line for row in rows if not row.text]:
        message = "this row has a label but no text. Fill it in, or remove the row"
        raise refusal([Problem(message, display_path(path), line) for line in blank])
    return rows
