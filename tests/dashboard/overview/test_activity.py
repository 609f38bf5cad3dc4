"""Whatever has been tallied, the figures are those of the runs that the run list shows."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from statistics import median
from zoneinfo import ZoneInfo

import pytest
from asgiref.sync import async_to_sync
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.approvals.models import Request
from dashboard.overview import tallying
from dashboard.overview.activity import read_activity
from dashboard.overview.models import Tally
from dashboard.overview.periods import period_up_to
from dashboard.runs.listing import RunFilter, list_runs
from dashboard.runs.models import Run
from tests.support.people import make_person, outsider, owner, teammate

NOW = datetime(2026, 4, 2, 10, 40, tzinfo=UTC)
ENDINGS = [
    *[("completed", None, "")] * 3,
    ("awaiting_approval", None, ""),
    ("failed", "provider_error", ""),
    ("blocked", "policy_denied", "policy.rules[cap]"),
    ("blocked", "model_refusal", ""),
]


@pytest.fixture
def people(transactional_db, monkeypatch):
    monkeypatch.setattr(tallying, "LIVE_RUNS", 10)
    dice, runs, requests = random.Random(5), [], []
    for number in range(300):
        status, cause, source = dice.choice(ENDINGS)
        # Some begin on the very edge of a half-hour, and some just before it.
        at = NOW - timedelta(
            minutes=10 + 30 * int(1700 * dice.random() ** 3), microseconds=number % 2
        )
        shared = {
            "tenant": dice.choice(["acme", "acme", "globex"]),
            "task": dice.choice(["refund_a", "refund_b", "chat", ""]),
        }
        run = Run(
            run_id=f"run_{number}",
            principal=dice.choice(["theo", "vera", "olivia"]),
            status=status,
            cause=cause,
            cause_source=source,
            cost_usd=dice.choice([None, 0.25, 1]),
            cost_known=dice.random() < 0.9,
            created_at=at,
            updated_at=at,
            **shared,
        )
        runs.append(run)
        for position, answer in enumerate(dice.sample(["approved", "rejected", "expired"], 2)):
            if dice.random() < 0.3:
                times = {"requested_at": at, "resolved_at": at + timedelta(seconds=number)}
                fixed = {"urgency": 0, "revision": 1, **times, **shared}
                requests.append(Request(f"{number}.{position}", run=run, status=answer, **fixed))
    Run.objects.bulk_create(runs)
    Request.objects.bulk_create(requests)
    vera = make_person("vera", allow=["view:refund_*"])
    return [person.actor for person in (owner(), teammate(), vera, outsider())]


def tally(now=NOW):
    async_to_sync(tallying.tally_all)(now)


def assert_agrees_with_the_list(actor, within="30d", zone="Europe/Berlin"):
    activity = read_activity(actor, period_up_to(NOW, within, ZoneInfo(zone)))
    total = activity.total
    listed = list_runs(actor, RunFilter(since=total.since), limit=1000).runs
    answers = list(Request.objects.filter(status__in=["approved", "rejected"]))
    assert listed
    for figures in (*activity.buckets, total):
        runs = {run.pk: run for run in listed if figures.since <= run.created_at < figures.until}
        waits = [
            (each.resolved_at - each.requested_at).total_seconds()
            for each in answers
            if each.run_id in runs
        ]
        assert figures.by_status == Counter(run.status for run in runs.values())
        assert figures.cost_usd == sum(run.cost_usd or 0 for run in runs.values())
        assert figures.unpriced_runs == sum(not run.cost_known for run in runs.values())
        assert figures.answers == len(waits)
        assert figures.median_wait_seconds == (median(waits) if waits else None)
    blocks = Counter((r.cause, r.cause_source or None) for r in listed if r.status == "blocked")
    assert {(block.cause, block.source): block.runs for block in activity.blocks} == blocks
    assert [block.runs for block in activity.blocks] == sorted(blocks.values(), reverse=True)


@pytest.mark.parametrize("tallied", [False, True])
def test_each_actor_gets_the_figures_of_the_runs_that_they_may_list(people, tallied):
    if tallied:
        tally()
    assert Tally.objects.exists() == tallied
    for actor in people:
        assert_agrees_with_the_list(actor)
        assert_agrees_with_the_list(actor, "7d", "Asia/Kolkata")
        assert_agrees_with_the_list(actor, "24h", "America/New_York")


def test_tallies_stand_in_for_older_runs_and_follow_whatever_becomes_of_them(people):
    tally()
    period = period_up_to(NOW, "30d", UTC)
    before = read_activity(people[0], period)
    older = Run.objects.filter(created_at__lt=NOW - timedelta(days=1))
    older.filter(status="awaiting_approval").update(status="completed", cost_usd=2)
    older.filter(status="failed").update(status="pending", cause=None)
    older.filter(principal="vera").delete()
    assert read_activity(people[0], period) == before

    tally()
    assert read_activity(people[0], period) != before
    assert_agrees_with_the_list(people[0])


def test_a_pass_rewrites_nothing_that_is_right_and_drops_what_is_too_old(people):
    tally()
    rows = set(Tally.objects.values_list("pk"))
    tally()
    assert set(Tally.objects.values_list("pk")) == rows
    tally(NOW + timedelta(days=40))
    assert not Tally.objects.exists()


def test_a_tenant_with_few_runs_is_never_tallied(people, monkeypatch):
    tally()
    monkeypatch.setattr(tallying, "LIVE_RUNS", 1000)
    tally()
    assert not Tally.objects.exists()


def test_the_number_of_queries_is_fixed(people):
    tally()
    counts = []
    for actor in people[:3]:
        with CaptureQueriesContext(connection) as queries:
            read_activity(actor, period_up_to(NOW, "30d", UTC))
        counts.append(len(queries))
    assert counts == [4, 2, 5]
