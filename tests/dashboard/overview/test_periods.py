from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.core.pages.zones import zone_named
from dashboard.core.periods import half_hour_start
from dashboard.overview.periods import LONGEST, TITLES, period_up_to

ZONES = ["UTC", "America/Santiago", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Lord_Howe"]


def test_the_day_on_which_clocks_change_has_its_real_length():
    period = period_up_to(datetime(2026, 3, 30, 9, tzinfo=UTC), "7d", ZoneInfo("Europe/Berlin"))
    hours = [(end - start) / timedelta(hours=1) for start, end in pairwise(period.edges)]
    assert hours == [24, 24, 24, 24, 24, 23, 24]
    assert period.edges[-1] == datetime(2026, 3, 30, 22, tzinfo=UTC)


@settings(derandomize=True, deadline=None)
@given(
    st.timedeltas(timedelta(0), timedelta(days=365)).map(datetime(2026, 1, 1, tzinfo=UTC).__add__),
    st.sampled_from(list(TITLES)),
    st.sampled_from(ZONES),
)
def test_a_period_ends_with_the_present_and_splits_no_tally(now, within, zone):
    edges = period_up_to(now, within, ZoneInfo(zone)).edges
    assert len(set(edges)) == int(within[:-1]) + 1
    assert list(edges) == sorted(map(half_hour_start, edges))
    assert now - LONGEST < edges[0] < edges[-2] <= now < edges[-1]


@pytest.mark.parametrize("name", ["", "Mars/Olympus", "Europe", "../x", "a\0b", "x" * 5000, "é"])
def test_what_is_no_zone_gives_none(name):
    assert zone_named(name) is None
