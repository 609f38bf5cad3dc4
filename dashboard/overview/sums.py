"""Adding runs up in SQL, from the runs themselves or from their tallies."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from django.db import connection
from django.db.models import (
    Aggregate,
    Count,
    DateTimeField,
    IntegerField,
    Q,
    QuerySet,
    Sum,
    TextField,
)
from django.db.models.expressions import RawSQL

from dashboard.approvals.models import ANSWERED
from dashboard.overview.models import Tally
from dashboard.runs.models import Run

# Django's Trunc knows no half-hours, and on SQLite it calls Python for every row.
_SLOT_START = {
    "postgresql": "to_timestamp(floor(date_part('epoch', {0}) / 1800) * 1800)",
    "sqlite": "substr({0}, 1, 14) || iif(substr({0}, 15, 1) < '3', '00:00', '30:00')",
}
_WAITED_MS = {
    "postgresql": "(date_part('epoch', resolved_at - requested_at) * 1000)::bigint::text",
    "sqlite": "CAST(round((julianday(resolved_at) - julianday(requested_at)) * 864e5) AS integer)",
}
_JOINING = {"postgresql": "string_agg", "sqlite": "group_concat"}


@dataclass(slots=True)
class Sums:
    runs: int = 0
    usd: float = 0
    # Runs whose cost is not wholly known.
    unpriced: int = 0
    # How long each request that a person answered had waited. A median needs them all.
    waits_ms: list[int] = field(default_factory=list)

    def __iadd__(self, other: Self) -> Self:
        self.runs += other.runs
        self.usd += other.usd
        self.unpriced += other.unpriced
        self.waits_ms += other.waits_ms
        return self


Groups = dict[tuple[Any, ...], Sums]


def slot_of_run() -> RawSQL:
    return RawSQL(_SLOT_START[connection.vendor].format("runs_run.created_at"), [], DateTimeField())


def bucket_of(model: type[Run | Tally], starts: Sequence[datetime]) -> RawSQL:
    """The index of the last of `starts` that a row has reached."""
    # Building this from thirty `When`s would take longer than running it.
    column = f"{model._meta.db_table}.created_at"
    cases = " ".join(f"WHEN {column} >= %s THEN {index}" for index in range(len(starts))[::-1])
    moments = [connection.ops.adapt_datetimefield_value(start) for start in reversed(starts)]
    return RawSQL(f"CASE {cases} END", moments, IntegerField())


def sum_runs(runs: QuerySet[Run], *keys: str) -> Groups:
    """A wait counts where its run does, whenever it was answered."""
    vendor = connection.vendor
    waits = RawSQL(
        f"SELECT {_JOINING[vendor]}({_WAITED_MS[vendor]}, ',') FROM approvals_request "
        f"WHERE run_id = runs_run.run_id AND status IN ({', '.join(['%s'] * len(ANSWERED))})",
        [status.value for status in ANSWERED],
        TextField(),
    )
    unpriced = Count("pk", filter=Q(cost_known=False))
    return _grouped(runs, keys, Count("*"), Sum("cost_usd"), unpriced, _joined(waits))


def sum_tallies(tallies: QuerySet[Tally], *keys: str) -> Groups:
    return _grouped(tallies, keys, Sum("runs"), Sum("usd"), Sum("unpriced"), _joined("waits_ms"))


def _joined(texts: str | RawSQL) -> Aggregate:
    template = f"{_JOINING[connection.vendor]}(%(expressions)s, ',')"
    return Aggregate(texts, template=template, output_field=TextField())


def _grouped(rows: QuerySet[Any], keys: Sequence[str], *measures: Aggregate) -> Groups:
    named = {f"measure_{number}": measure for number, measure in enumerate(measures)}
    return {
        tuple(key): Sums(runs, usd or 0, unpriced, json.loads(f"[{waits or ''}]"))
        for *key, runs, usd, unpriced, waits in rows.values_list(*keys).annotate(**named)
    }
