"""Column charts as the template draws them: lengths in percent, and every word ready."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import partial
from html import escape
from typing import NamedTuple

from django.utils.safestring import SafeString

from dashboard.core.pages.figures import duration, usd
from dashboard.governance.usage import dollars
from dashboard.overview.activity import Figures
from dashboard.overview.links import RunLinks
from dashboard.overview.periods import Period
from harnessweaver import RunStatus

# From the bottom of a column to its top.
_OUTCOMES = {
    RunStatus.COMPLETED: "Completed",
    RunStatus.CANCELLED: "Cancelled",
    RunStatus.ESCALATED: "Escalated",
    RunStatus.BLOCKED: "Blocked",
    RunStatus.FAILED: "Failed",
    RunStatus.AWAITING_APPROVAL: "Awaiting approval",
    RunStatus.RUNNING: "Running",
    RunStatus.PENDING: "Queued or held",
}
_ANY_WAIT = {RunStatus.AWAITING_APPROVAL: "Waiting or sleeping"}
_ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 14400, 43200)
_DAY = 86_400
# Between two ticks of the bottom axis, by the number of columns.
_TICK_EVERY = {7: 1, 24: 6, 30: 7}
# In percent: one failure among a thousand runs must still show.
_THINNEST = 1.2


class Part(NamedTuple):
    series: str
    name: str
    amount: float
    text: str


class Bar(NamedTuple):
    series: str
    y: str
    height: str


class Key(NamedTuple):
    part: Part
    url: str


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    tick: str
    url: str
    parts: list[Part]
    bars: list[Bar]

    @property
    def description(self) -> str:
        said = ", ".join(f"{part.name} {part.text}" for part in self.parts)
        return f"{self.title}: {said or 'none'}"

    @property
    def content(self) -> SafeString:
        """Its bars, tick and tip. As a template, a month of these took half the page's time."""
        bars = "".join(
            f'<rect class="series-{series}" width="100%" y="{y}" height="{height}" rx="2"/>'
            for series, y, height in self.bars
        )
        tick = self.tick and f'<span class="tick">{escape(self.tick)}</span>'
        lines = "".join(map(_tip_line, self.parts)) or "<span>None</span>"
        tip = f'<span class="tip"><b>{escape(self.title)}</b>{lines}</span>'
        return SafeString(f'<svg aria-hidden="true">{bars}</svg>{tick}{tip}')


def _tip_line(part: Part) -> str:
    swatch = part.series and f'<span class="swatch series-{part.series}"></span>'
    return f"<span>{swatch}{escape(part.name)}<b>{escape(part.text)}</b></span>"


@dataclass(frozen=True, slots=True)
class Chart:
    # From the top down.
    scale: list[str]
    columns: list[Column]


class Charts:
    def __init__(self, period: Period, buckets: Sequence[Figures], links: RunLinks) -> None:
        self._period, self._buckets, self._links = period, buckets, links

    def outcomes(self, *, only_approvals: bool) -> Chart:
        parts_of = partial(outcome_parts, only_approvals=only_approvals)
        return self._chart(parts_of, lambda least: math.ceil(_round_up(least)), "{:,}".format)

    def spend(self) -> Chart:
        return self._chart(_spend_parts, _round_up, _dollars)

    def waits(self) -> Chart:
        return self._chart(_wait_parts, _round_seconds, _seconds, answered="true")

    def _chart(
        self,
        parts_of: Callable[[Figures], list[Part]],
        round_up: Callable[[float], float],
        say: Callable[[float], str],
        **filters: str,
    ) -> Chart:
        stacks = [parts_of(bucket) for bucket in self._buckets]
        tallest = max(sum(part.amount for part in parts) for parts in stacks)
        step = round_up((tallest or 1) / 2)
        columns = [
            Column(
                *bucket_names(self._period, index),
                self._links.to(bucket.since, bucket.until, **filters),
                parts,
                stacked(parts, 2 * step),
            )
            for index, (bucket, parts) in enumerate(zip(self._buckets, stacks, strict=True))
        ]
        return Chart([say(2 * step), say(step), "0"], columns)


def bucket_names(period: Period, index: int) -> tuple[str, str]:
    """A column's title, and its tick if it has one."""
    # Where a zone is a quarter of an hour off, a bucket begins that much before its name.
    local = (period.edges[index] + timedelta(minutes=15)).astimezone(period.zone)
    date, count = f"{local.day} {local:%b}", len(period.edges) - 1
    if period.is_hourly:
        title, tick = f"{local:%a} {date}, {local:%H}:00", f"{local:%H}:00"
    else:
        title, tick = f"{local:%A} {date}", f"{local:%a}" if count == 7 else date
    return title, "" if (count - 1 - index) % _TICK_EVERY[count] else tick


def outcome_parts(figures: Figures, *, only_approvals: bool) -> list[Part]:
    """`only_approvals`: no run waits for a question or a timer, which have the same status."""
    names = _OUTCOMES if only_approvals else _OUTCOMES | _ANY_WAIT
    return [
        Part(status, name, runs, f"{runs:,}")
        for status, name in names.items()
        if (runs := figures.by_status.get(status))
    ]


def _spend_parts(figures: Figures) -> list[Part]:
    spent = Part("spend", "Spend", figures.cost_usd, usd(figures.cost_usd))
    unpriced = Part("", "Runs of unknown cost", 0, f"{figures.unpriced_runs:,}")
    return [spent] * bool(figures.runs) + [unpriced] * bool(figures.unpriced_runs)


def _wait_parts(figures: Figures) -> list[Part]:
    if (wait := figures.median_wait_seconds) is None:
        return []
    return [
        Part("wait", "Median wait", wait, _seconds(wait)),
        Part("", "Answers", 0, f"{figures.answers:,}"),
    ]


def stacked(parts: Sequence[Part], top: float) -> list[Bar]:
    bars, y = [], 100.0
    for part in parts:
        if part.amount > 0:
            height = max(100 * part.amount / top, _THINNEST)
            y -= height
            bars.append(Bar(part.series, f"{y:.2f}%", f"{height:.2f}%"))
    return bars


def _round_up(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * times for times in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if unit * times >= least)


def _round_seconds(least: float) -> float:
    return next((each for each in _ROUND_SECONDS if each >= least), math.ceil(least / _DAY) * _DAY)


def _seconds(seconds: float) -> str:
    return duration(seconds * 1000)


def _dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount == round(amount) else dollars(Decimal(f"{amount:.3g}"))
