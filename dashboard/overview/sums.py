"""Adding runs up in SQL, from the runs themselves or from their tallies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Self

from django.db import connection
from django.db.models import Count, DateTimeField, F, IntegerField, Q, QuerySet, Sum
from django.db.models.expressions import RawSQL

from dashboard.approvals.models import ANSWERED
from dashboard.overview.models import Tally
from dashboard.runs.models import Run

# Django's Trunc knows no half-hours, and on SQLite it calls Python for every row.
_SLOT_START = {
    "postgresql": "to_timestamp(floor(date_part('epoch', {0}) / 1800) * 1800)",
    "sqlite": "substr({0}, 1, 14) || iif(substr({0}, 15, 1) < '3', '00:00', '30:00')",
}


@dataclass(slots=True)
class Sums:
    runs: int = 0
    usd: float = 0
    # Runs whose cost is not wholly known.
    unpriced: int = 0
    # Requests that a person answered, and how long those waited in all.
    answers: int = 0
    waited_seconds: float = 0

    def __iadd__(self, other: Self) -> Self:
        for name in MEASURES:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self


MEASURES = tuple(field.name for field in fields(Sums))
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
    """Two queries. A wait counts where its run does, whenever it was answered."""
    groups: defaultdict[tuple[Any, ...], Sums] = defaultdict(Sums)
    for *key, count, usd, unpriced in runs.values_list(*keys).annotate(
        count=Count("*"), usd=Sum("cost_usd"), unpriced=Count("pk", filter=Q(cost_known=False))
    ):
        groups[tuple(key)] = Sums(count, usd or 0, unpriced)
    answered = runs.filter(requests__status__in=ANSWERED).values_list(*keys)
    wait = F("requests__resolved_at") - F("requests__requested_at")
    for *key, count, waited in answered.annotate(count=Count("*"), waited=Sum(wait)):
        groups[tuple(key)] += Sums(answers=count, waited_seconds=waited.total_seconds())
    return groups


def sum_tallies(tallies: QuerySet[Tally], *keys: str) -> Groups:
    rows = tallies.values_list(*keys).annotate(*(Sum(name) for name in MEASURES))
    return {row[: len(keys)]: Sums(*row[len(keys) :]) for row in rows}
