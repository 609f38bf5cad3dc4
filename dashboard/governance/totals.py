"""The use of each running total that governs a tenant, for its administrators."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from django.db.models import BooleanField, Count, FloatField, Max, Q, QuerySet, Sum, Window
from django.db.models.expressions import RawSQL
from django.utils import timezone

from dashboard.audit.fingerprints import fingerprint_key
from dashboard.core.database import uses_postgres
from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles
from dashboard.runs.models import TotalShare
from dashboard.store.totals import COUNTS
from dashboard.tenancy.access import Action, Actor, require
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.totals import ShareState, exact_sum
from harnessweaver.engine.controls.total_wording import describe_limit, figure
from harnessweaver.engine.controls.totals import RunningTotal, totals_in
from harnessweaver.spec import EffectiveSpec
from harnessweaver.support.jsonsafe import clean_text
from harnessweaver.support.masking import fingerprint
from harnessweaver.support.money import currency_of

# A window of months may hold a share for every invoice, so values are ranked by this many calls.
MOST_RANKED = 10_000

_COLUMNS = ("fingerprint", "label", "amount", "currency", "state", "run_id", "at")
_NEARLY_FULL_PERCENT = 80


@dataclass(frozen=True, slots=True)
class Use:
    """Of one total, by the calls that have one `by` value."""

    fingerprint: str
    # Empty where the total has no `by`, or the label was erased.
    label: str
    used: Decimal
    # The part of `used` whose calls are under way, or have an unknown outcome.
    unconfirmed: Decimal
    max: Decimal
    currency: str | None
    calls: int
    latest_run_id: str
    latest_at: datetime

    @property
    def percent(self) -> int:
        return min(int(100 * self.used / self.max), 100) if self.max else 100

    @property
    def is_over(self) -> bool:
        return self.used > self.max

    @property
    def is_nearly_full(self) -> bool:
        return self.percent >= _NEARLY_FULL_PERCENT

    @property
    def figures(self) -> str:
        return f"{figure(self.used, self.currency)} of {figure(self.max, self.currency)}"

    @property
    def unconfirmed_figure(self) -> str:
        return figure(self.unconfirmed, self.currency)


@dataclass(slots=True)
class TotalReport:
    total: RunningTotal
    # As in "$20,000 for each vendor in 24 hours".
    limit: str
    since: datetime
    # Fullest first, and no more than were asked for. `values` is how many there are.
    uses: list[Use]
    values: int
    # Whether only the latest MOST_RANKED calls were looked at to choose and count the values.
    is_partial: bool
    apps: list[str] = field(default_factory=list)

    @property
    def allows_one_call(self) -> bool:
        return self.total.rules.counts_calls and self.total.rules.max == 1


def total_reports(actor: Actor, search: str = "", most: int = 20) -> list[TotalReport]:
    """`search` is a whole `by` value, which finds a masked one too, or part of a label."""
    require(actor, Action.MANAGE, None)
    tenant, now, wanted = actor.tenant, timezone.now(), Q()
    if search := clean_text(search).strip():
        exactly = fingerprint(fingerprint_key(), tenant, search)
        wanted = Q(fingerprint__contains=exactly) | Q(label__icontains=search)
    reports: dict[tuple[str, str, str], TotalReport] = {}
    for app, spec in _specs_of(tenant):
        for total in totals_in(spec):
            # A stored profile gives every app the same total.
            same = (total.source, total.series, total.rules.model_dump_json())
            if same not in reports:
                reports[same] = _report(tenant, spec, total, total.since(now), wanted, most)
            reports[same].apps.append(app)
    return list(reports.values())


def _specs_of(tenant: str) -> Iterator[tuple[str, EffectiveSpec]]:
    stored = read_profiles(tenant)
    for app, runtime in sorted(runtimes().items()):
        spec = runtime.spec
        with suppress(SpecError):
            spec = runtime.plans.spec(stored)
        yield app, spec


def limit_in_words(spec: EffectiveSpec, total: RunningTotal) -> str:
    """In a currency only where the tools' schemas fix one, whatever a call says."""
    schemas = [spec.manifests[t].spec.input_schema for t in total.tools if t in spec.manifests]
    found = {currency_of(total.summed_argument or "", {}, schema) for schema in schemas}
    return describe_limit(total, found.pop() if len(found) == 1 else None)


def _report(
    tenant: str, spec: EffectiveSpec, total: RunningTotal, since: datetime, wanted: Q, most: int
) -> TotalReport:
    """The database chooses the fullest values, and only their shares are read."""
    series = TotalShare.objects.filter(tenant=tenant, series=total.series)
    window = series.filter(at__gte=since)
    ranked = shares = window.filter(RawSQL(COUNTS, (), output_field=BooleanField()))
    too_old = None
    if wanted:
        # Every share of a value that is found, however its label was spelt.
        ranked = shares.filter(fingerprint__in=series.filter(wanted).values("fingerprint"))
    elif too_old := window.order_by("-at").values_list("at", flat=True)[MOST_RANKED:].first():
        ranked = shares.filter(at__gte=too_old)
    # SQLite adds these as floats, which is close enough for an order. `_uses` adds exactly.
    amount = RawSQL(f"CAST(amount AS {'numeric' if uses_postgres() else 'real'})", (), FloatField())
    by_use = ranked.values_list("fingerprint").annotate(used=Sum(amount), latest=Max("at"))
    counted = by_use.annotate(among=Window(Count("*"))).order_by("-used", "-latest")
    fullest = {value: among for value, _, _, among in counted[:most]}
    return TotalReport(
        total,
        limit_in_words(spec, total),
        since,
        _uses(total, shares.filter(fingerprint__in=list(fullest))),
        values=max(fullest.values(), default=0),
        is_partial=too_old is not None,
    )


def _uses(total: RunningTotal, shares: QuerySet[TotalShare]) -> list[Use]:
    by_value = defaultdict(list)
    for share in shares.order_by("at").values_list(*_COLUMNS, named=True):
        by_value[share.fingerprint].append(share)
    uses = []
    for value, own in by_value.items():
        currencies = {share.currency for share in own}
        use = Use(
            fingerprint=value,
            label=next((share.label for share in own if share.label), ""),
            used=exact_sum(Decimal(share.amount) for share in own),
            unconfirmed=exact_sum(Decimal(s.amount) for s in own if s.state != ShareState.MADE),
            max=total.rules.max,
            currency=(currencies.pop() or None) if len(currencies) == 1 else None,
            calls=len(own),
            latest_run_id=own[-1].run_id,
            latest_at=own[-1].at,
        )
        uses.append(use)
    return sorted(uses, key=lambda use: (use.used, use.latest_at), reverse=True)
