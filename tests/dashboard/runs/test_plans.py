"""The plans of queries on runs, which nothing but the timing of a large database would show."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.db.models import OuterRef, Subquery
from django.test.utils import CaptureQueriesContext

from dashboard.runs import listing, statistics
from dashboard.runs.listing import RunFilter, list_runs
from dashboard.runs.models import Run, Thread
from tests.support.people import make_person, owner

START = datetime(2026, 1, 1, tzinfo=UTC)


def add_runs(numbers):
    Run.objects.bulk_create(
        Run(
            run_id=f"run_{number}",
            tenant="acme",
            app=f"app{number % 2}",
            task=f"task{number % 12}",
            principal=f"person{number % 50}",
            status=("completed", "failed", "blocked")[number % 3],
            created_at=START + timedelta(minutes=number),
            updated_at=START,
        )
        for number in numbers
    )


def plan_of(actor, **wanted):
    with CaptureQueriesContext(connection) as queries:
        list_runs(actor, RunFilter(**wanted))
    return str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {queries[-1]['sql']}").fetchall())


@pytest.fixture
def on_sqlite(db, monkeypatch):
    monkeypatch.setattr(statistics, "FEWEST_RUNS", 200)
    monkeypatch.setattr(listing, "_MOST_TO_SORT", 100)
    yield
    # The statistics are rolled back with the test, but the connection would remember them.
    connection.cursor().execute("DELETE FROM sqlite_stat1")
    connection.cursor().execute("ANALYZE sqlite_master")


@pytest.mark.only_on("sqlite")
def test_statistics_are_taken_when_the_runs_have_doubled(on_sqlite):
    taken = []
    for first in range(0, 400, 100):
        add_runs(range(first, first + 100))
        taken.append(statistics.refresh_statistics())
    assert taken == [False, True, False, True]


@pytest.mark.only_on("sqlite")
def test_each_filter_is_served_by_its_index(on_sqlite):
    add_runs(range(600))
    statistics.refresh_statistics()
    everything = owner().actor
    for name, value in {"app": "x", "task": "x", "principal": "x", "status": "failed"}.items():
        assert f"run_by_{name} " in plan_of(everything, **{name: value})
    assert "run_by_time" not in plan_of(everything, held=True)
    assert "run_by_time" not in plan_of(make_person("few", allow=["view:task1"]).actor)
    assert "run_by_time" in plan_of(make_person("many", allow=["view:task*"]).actor)


@pytest.mark.only_on("postgres")
def test_a_thread_finds_its_runs_by_their_index(db):
    """PostgreSQL can't use the index if the two columns differ in their collation."""
    connection.cursor().execute("SET LOCAL enable_seqscan = off")
    first = Run.objects.filter(thread_id=OuterRef("pk")).order_by("created_at").values("pk")[:1]
    plan = Thread.objects.values_list(Subquery(first)).explain()
    assert re.search(r"Index Cond: .*thread_id.* = .*runs_thread\.thread_id", plan), plan
