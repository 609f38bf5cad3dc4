"""Running totals: each call's share of one, and what a store does to keep them.

A share is reserved just before its call. The commit that holds the call's intent marks it as
started, and the one that holds its outcome marks it as made or gives it back. So a share and the
journal never disagree, and only the holder of the run's lease can change either.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import MAX_PREC, Context, Decimal
from enum import StrEnum, auto
from functools import reduce
from typing import Protocol, runtime_checkable

from harnessweaver.contract.base import Frozen

# The default context would round a sum to 28 digits.
_EXACT = Context(prec=MAX_PREC)


def exact_sum(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(_EXACT.add, amounts, Decimal(0))


class ShareState(StrEnum):
    # It counts only while the lease under which it was reserved is the run's, since no intent can
    # be committed under that lease afterwards.
    RESERVED = auto()
    # The call is under way, or nobody knows whether it went through.
    STARTED = auto()
    MADE = auto()
    # The call didn't happen. A store deletes such a share.
    GIVEN_BACK = auto()


@dataclass(frozen=True, slots=True)
class Share:
    """What one call adds to one total. `key` and `series` identify it."""

    # The call's idempotency key.
    key: str
    # A digest of the total's tools, `sum` and `by`, which totals that differ otherwise share.
    series: str
    tenant: str
    # The fingerprint of the call's `by` value, and that value as people may see it.
    by: str
    label: str
    amount: Decimal
    currency: str | None
    run_id: str
    at: datetime
    # When it leaves the longest period of the totals that it was reserved under.
    counts_until: datetime
    state: ShareState = ShareState.RESERVED


@dataclass(frozen=True, slots=True)
class TotalWindow:
    """The shares of one total, for one `by` value, from the moment `since` on."""

    tenant: str
    series: str
    by: str
    since: datetime


@dataclass(frozen=True, slots=True)
class TotalUse:
    """What the shares in a window add up to, with the latest of those that add anything."""

    used: Decimal = Decimal(0)
    currencies: frozenset[str | None] = frozenset()
    latest_run_id: str | None = None
    latest_at: datetime | None = None
    latest_was_made: bool = False


@dataclass(frozen=True, slots=True)
class TotalReservation:
    run_id: str
    fence: int
    key: str
    shares: Sequence[Share]
    windows: Sequence[TotalWindow]
    # For each window, the most that other calls may have used. None is any amount.
    allowances: Sequence[Decimal | None]

    def fits(self, uses: Sequence[TotalUse]) -> bool:
        pairs = zip(uses, self.allowances, strict=True)
        return all(allowance is None or use.used <= allowance for use, allowance in pairs)


@runtime_checkable
class KeepsTotals(Protocol):
    """A DurableStore with these methods also applies each commit's `shares`."""

    async def fingerprint_key(self) -> str: ...

    async def use_of_totals(self, windows: Sequence[TotalWindow], key: str) -> Sequence[TotalUse]:
        """The use of each window, leaving out the shares of the call with this key."""

    async def reserve_totals(self, reservation: TotalReservation) -> Sequence[TotalUse]:
        """In one transaction: read the use as above and, if the reservation fits it, keep it.

        Its shares replace those that are reserved under its key. A share that has started only
        takes the new times. Raises LeaseLost unless the fence is the run's.
        """


@runtime_checkable
class SettlesShares(Protocol):
    """What a store that has only the StateStore port needs as well, in order to keep totals."""

    async def settle_shares(self, states: Mapping[str, ShareState]) -> None:
        """Give all the shares under each key their new state."""


class TotalReading(Frozen):
    """Where a call would leave a total, as the people who are asked about the call read it."""

    # The total, as in `tools.totals[daily]`.
    source: str
    text: str
    is_over: bool
    max: Decimal
    # The total with this call. None if its `sum` or `by` couldn't be evaluated.
    makes: Decimal | None = None
    series: str
    by: str | None = None
    # The run of the latest earlier call that counts.
    earlier_run_id: str | None = None
