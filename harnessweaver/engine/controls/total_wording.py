"""What people are told of a running total."""

import re
from datetime import datetime, timedelta
from decimal import Decimal

from harnessweaver.contract.base import format_duration
from harnessweaver.contract.totals import TotalUse
from harnessweaver.engine.controls.totals import RunningTotal
from harnessweaver.support.money import format_amount

_UNITS = (
    ("day", timedelta(days=1)),
    ("hour", timedelta(hours=1)),
    ("minute", timedelta(minutes=1)),
)


def figure(amount: Decimal, currency: str | None) -> str:
    """A whole amount goes without its cents, as limits are written: "$20,000"."""
    return format_amount(amount, currency).removesuffix(".00")


def describe_limit(total: RunningTotal, currency: str | None) -> str:
    """As in "$20,000 for each vendor in 24 hours". It holds nothing of any call."""
    rules, per = total.rules, total.rules.per
    limit = figure(rules.max, currency)
    if rules.counts_calls:
        limit += " call" if rules.max == 1 else " calls"
    each = f" for each {_noun(total) or rules.by}" if rules.by else ""
    period = f"in {describe_length(per)}" if isinstance(per, timedelta) else f"in a {per}"
    return f"{limit}{each} {period}{'' if rules.zone == 'UTC' else f' ({rules.zone})'}"


def describe_sum(
    total: RunningTotal, makes: Decimal, currency: str | None, label: str, now: datetime
) -> str:
    """As in "This makes $18,400 of $20,000 for Acme in 24 hours"."""
    rules, local = total.rules, total.local(now)
    limit = figure(rules.max, currency)
    if rules.counts_calls:
        limit += " call" if rules.max == 1 else " calls"
    if isinstance(rules.per, timedelta):
        period = f"in {describe_length(rules.per)}"
    else:
        period = f"on {local.day} {local:%B}" if rules.per == "day" else f"in {local:%B}"
    whose = f" for {label}" if label else ""
    return f"This makes {figure(makes, currency)} of {limit}{whose} {period}"


def describe_repeat(
    total: RunningTotal, use: TotalUse, label: str, now: datetime, *, is_payment: bool
) -> str:
    """For a total that allows one call, as in "Invoice 7781 was paid on 3 March"."""
    then = total.local(use.latest_at or now)
    year = "" if then.year == total.local(now).year else f" {then.year}"
    was = "was" if use.latest_was_made else "may have been"
    done = "paid" if is_payment else f"given to {' or '.join(total.tools)}"
    subject = f"{(_noun(total) or '').capitalize()} {label}".strip()
    return f"{subject} {was} {done} on {then.day} {then:%B}{year}"


def describe_unknown(total: RunningTotal, currency: str | None, *, has_amount: bool) -> str:
    rules = total.rules
    what = f"{rules.by} is missing or redacted" if has_amount else f"{rules.sum} is not a number"
    return f"{what}, so this call counts as over the total of {describe_limit(total, currency)}"


def _noun(total: RunningTotal) -> str | None:
    """What `by` names: "invoice" for `args.invoice_number`, and "principal" for `principal.id`."""
    names = re.findall(r"[\w.]+", (total.rules.by or "").replace("args.", ""))
    if not re.fullmatch(r"[\w.\s]+|\[[\w.,\s]+\]", total.rules.by or ""):
        return total.grouping_argument
    plain = (re.sub(r"[._](id|number|no|name)$", "", name) for name in names)
    return " and ".join(re.sub(r"[._]", " ", name) for name in plain)


def describe_length(period: timedelta) -> str:
    for name, unit in _UNITS:
        count, rest = divmod(period, unit)
        # One day reads as 24 hours, which tells it from a day of the calendar.
        if not rest and (name, count) != ("day", 1):
            return f"{count} {name}{'' if count == 1 else 's'}"
    return format_duration(period)
