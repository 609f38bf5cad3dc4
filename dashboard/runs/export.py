"""A filtered list of runs as CSV, a page at a time."""

from collections.abc import AsyncIterator

from django.http import StreamingHttpResponse

from dashboard.core.database import in_database
from dashboard.core.spreadsheets import csv_lines
from dashboard.runs.listing import RunFilter, RunPage, list_runs
from dashboard.runs.models import Run
from dashboard.runs.sight import Sight, sight_of
from dashboard.tenancy.access import Actor

# Daphne buffers whatever a slow reader hasn't taken yet, so one export has to be bounded.
MAX_EXPORTED_RUNS = 100_000

_ROWS_AT_ONCE = 1_000
# Finer than any price, and coarser than the error of subtracting floats.
_COST_DIGITS = 12
_COLUMNS = (
    "run_id",
    "created_at",
    "ended_at",
    "app",
    "task",
    "principal",
    "status",
    "cause",
    "cause_source",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "parent_run_id",
    "closed_by",
    "closing_note",
)


async def runs_as_csv(actor: Actor, wanted: RunFilter) -> StreamingHttpResponse:
    # Read before answering, so that an outage is a 503 rather than an empty file.
    first = await in_database(list_runs, actor, wanted, None, _ROWS_AT_ONCE)
    return StreamingHttpResponse(
        _lines(actor, wanted, first),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="runs.csv"'},
    )


async def _lines(actor: Actor, wanted: RunFilter, page: RunPage) -> AsyncIterator[str]:
    yield csv_lines([_COLUMNS])
    exported = 0
    while True:
        sight = await in_database(sight_of, actor, page.runs)
        yield csv_lines(_cells(sight, run) for run in page.runs)
        exported += len(page.runs)
        if page.next is None:
            return
        if exported >= MAX_EXPORTED_RUNS:
            oldest = page.runs[-1].created_at.isoformat()
            yield csv_lines([[f"Cut off at {exported} runs. Export those until {oldest} next."]])
            return
        page = await in_database(list_runs, actor, wanted, page.next, _ROWS_AT_ONCE)


def _cells(sight: Sight, run: Run) -> list[object]:
    cells = {column: getattr(run, column) for column in _COLUMNS}
    cells["created_at"] = run.created_at.isoformat()
    cells["ended_at"] = run.ended_at and run.ended_at.isoformat()
    cells["parent_run_id"] = sight.parent_of(run)
    # Children have lines of their own, so that a column adds up to what was spent.
    cells["input_tokens"] = run.input_tokens - run.children_input_tokens
    cells["output_tokens"] = run.output_tokens - run.children_output_tokens
    if not run.cost_known:
        cells["cost_usd"] = "unknown"
    elif run.cost_usd is not None:
        cells["cost_usd"] = round(run.cost_usd - run.children_cost_usd, _COST_DIGITS)
    return list(cells.values())
