import secrets
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.governance.controls import read_controls
from dashboard.governance.models import Charge, SpendLimit, SpendTotal
from dashboard.governance.spend import HOLD_LIFETIME, prune_ledger, reserve, settle
from dashboard.governance.usage import read_usage
from dashboard.tenancy.enrolment import add_principal
from harnessweaver.contract.governance import SpendHold
from harnessweaver.errors import BudgetExceeded
from tests.support.people import owner, teammate

pytestmark = pytest.mark.django_db

NOON = datetime(2026, 3, 30, 12, tzinfo=UTC)


def limit(**fields):
    SpendLimit.objects.create(tenant=add_principal("acme", "ann").tenant, **fields)


def hold(usd="1", tokens=100, *, by="ann", at=NOON, tenant="acme"):
    held = SpendHold(
        secrets.token_hex(), "run", tenant, by, "tiny", usd and Decimal(usd), tokens, at
    )
    reserve(held)
    return held


def spend(*amounts, **details):
    held = hold(*amounts, **details)
    settle(held, held.usd, held.tokens)


def used(at=NOON):
    [usage] = read_usage("acme", at)
    return usage.usd, usage.tokens


def test_amounts_add_up_exactly():
    limit(max_usd="0.3")
    for amount in ("0.1", "0.1", "0.0999999999999999999", "0.0000000000000000001"):
        spend(amount)
    assert used() == (Decimal("0.3"), 400)
    with pytest.raises(BudgetExceeded, match=r"monthly limit for the tenant is \$0\.30"):
        hold("0.0000000000000000001")
    assert Charge.objects.count() == 4


def test_a_hold_counts_until_it_is_settled_and_settles_once():
    limit(max_usd=1)
    held = hold("0.9")
    reserve(held)
    with pytest.raises(BudgetExceeded, match=r"\$0\.90 is spent or reserved, .* may take \$0\.20"):
        hold("0.2")
    for _ in range(2):
        settle(held, Decimal("0.05"), 7)
    assert used() == (Decimal("0.05"), 7)


def test_a_hold_lapses_and_a_late_settlement_still_counts():
    limit(max_usd=1)
    held, later = hold(), NOON + HOLD_LIFETIME
    assert (used(later - timedelta(seconds=1)), used(later)) == ((1, 100), (0, 0))
    settle(held, None, 30)
    assert used(later) == (1, 30)


@pytest.mark.parametrize(("period", "days_full"), [("day", 1), ("month", 2)])
def test_a_limit_starts_afresh_with_its_period(period, days_full):
    limit(period=period, max_tokens=100)
    spend()
    fresh = NOON.replace(hour=0) + timedelta(days=days_full)
    with pytest.raises(BudgetExceeded, match="100 tokens"):
        hold(at=fresh - timedelta(microseconds=1))
    hold(at=fresh)


def test_every_limit_that_applies_must_have_room():
    limit(max_usd=4)
    limit(scope="each", max_usd=2)
    limit(scope="one", principal=add_principal("acme", "ann"), period="day", max_usd=1)
    spend(), hold("2", by="bob"), hold("100", tenant="globex")
    refusals = {
        ("ann", "1"): "daily limit for ann",
        ("bob", "1"): "for bob",
        ("cy", "2"): "the tenant",
    }
    for (name, usd), message in refusals.items():
        with pytest.raises(BudgetExceeded, match=message):
            hold(usd, by=name)
    spend(by="cy")
    assert SpendTotal.objects.get(principal=None, period="month").usd == 2


def test_an_unpriced_model_is_refused_under_a_dollar_limit_only():
    assert not read_controls("acme").has_spend_limits
    limit(max_tokens=1_000)
    assert read_controls("acme").has_spend_limits
    spend(None)
    limit(max_usd=5)
    with pytest.raises(BudgetExceeded, match=r"tiny has no known price.*models\.prices"):
        hold(None)


def test_pages_warn_from_eighty_percent():
    admin, member = owner().client(), teammate().client()
    limit(scope="each", max_usd=10)
    spend("7.99", at=timezone.now())
    assert "is used" not in admin.get(reverse("admin:index")).text
    spend("0.01", at=timezone.now())
    assert "80% of the" in admin.get(reverse("admin:index")).text
    assert "$8.00 of $10.00" in admin.get(reverse("spend")).text
    assert "is used" not in member.get(reverse("access")).text


def test_pruning_the_ledger_changes_no_limits_use():
    limit(max_usd=5)
    for days_ago in (58, 57, 0):
        spend(at=NOON - timedelta(days=days_ago))
    prune_ledger(NOON)
    assert sorted(f"{charge.day:%d %b}" for charge in Charge.objects.all()) == ["01 Feb", "30 Mar"]
    assert used() == (1, 100)
