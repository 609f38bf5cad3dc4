"""Adding runs up in SQL, from the runs themselves or from their tallies."""

from collections import defaultdict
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
from pydantic_core import from_json

from dashboard.overview.models import Tally
from dashboard.runs.listing import ANSWERED
from dashboard.runs.models import OWN_COST, Run

# Django's Trunc knows no half-hours, and on SQLite it calls Python for every row.
_HALF_HOUR_START = {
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


def half_hour_of_run() -> RawSQL:
    return RawSQL(
        _HALF_HOUR_START[connection.vendor].format("runs_run.created_at"), [], DateTimeField()
    )


def bucket_of(model: type[Run | Tally], starts: Sequence[datetime]) -> RawSQL:
    """The index of the last of `starts` that a row has reached."""
    # Building this from thirty `When`s would take longer than running it.
    column, moments = f"{model._meta.db_table}.created_at", []

    def halving(low: int, high: int) -> str:
        if high - low == 1:
            return str(low)
        middle = (low + high) // 2
        moments.append(connection.ops.adapt_datetimefield_value(starts[middle]))
        before, after = halving(low, middle), halving(middle, high)
        return f"CASE WHEN {column} < %s THEN {before} ELSE {after} END"

    return RawSQL(halving(0, len(starts)), moments, IntegerField())


def sum_runs(runs: QuerySet[Run], *keys: str) -> Groups:
    """A wait counts where its run does, whenever it was answered."""
    vendor = connection.vendor
    waits = RawSQL(
        f"SELECT {_JOINING[vendor]}({_WAITED_MS[vendor]}, ',') FROM approvals_request "
        f"WHERE run_id = runs_run.run_id AND status IN ({', '.join(['%s'] * len(ANSWERED))})",
        [status.value for status in ANSWERED],
        TextField(),
    )
    rows = runs.values_list(*keys).annotate(
        count=Count("*"),
        usd=Sum(OWN_COST),
        unpriced=Count("pk", filter=Q(cost_known=False)),
        waits=_joined(waits),
    )
    return {
        tuple(key): Sums(count, usd or 0, unpriced, _numbers(waited))
        for *key, count, usd, unpriced, waited in rows
    }


def sum_tallies(tallies: QuerySet[Tally], *keys: str) -> Groups:
    """Two queries: to join texts PostgreSQL sorts the rows, and few tallies have any."""
    groups: Groups = defaultdict(Sums)
    rows = tallies.values_list(*keys)
    for *key, runs, usd, unpriced in rows.annotate(Sum("runs"), Sum("usd"), Sum("unpriced")):
        groups[tuple(key)] = Sums(runs, usd, unpriced)
    for *key, waited in rows.filter(waits_ms__isnull=False).annotate(waits=_joined("waits_ms")):
        groups[tuple(key)].waits_ms = _numbers(waited)
    return groups


def _joined(texts: str | RawSQL) -> Aggregate:
    template = f"{_JOINING[connection.vendor]}(%(expressions)s, ',')"
    return Aggregate(texts, template=template, output_field=TextField())


def _numbers(joined: str | None) -> list[int]:
    return from_json(f"[{joined}]") if joined else []
