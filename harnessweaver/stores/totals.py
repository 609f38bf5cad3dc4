"""Running totals inside one process."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from harnessweaver.contract.totals import (
    Share,
    ShareState,
    TotalReservation,
    TotalUse,
    TotalWindow,
    exact_sum,
)

# A share outlasts its period by this much, in case the total is given a longer one.
_KEPT_LONGER = timedelta(days=366)


class InMemoryTotals:
    def __init__(self) -> None:
        # Each call's shares by their series, oldest call first.
        self._calls: dict[str, dict[str, Share]] = {}
        self._keys: defaultdict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)

    def use(self, windows: Sequence[TotalWindow], key: str) -> list[TotalUse]:
        return [self._use_of(window, key) for window in windows]

    def _use_of(self, window: TotalWindow, own: str) -> TotalUse:
        keys = self._keys.get((window.tenant, window.series, window.by), ())
        others = (self._calls[key][window.series] for key in keys if key != own)
        shares = [share for share in others if share.at >= window.since]
        if not shares:
            return TotalUse()
        latest = max(reversed(shares), key=lambda share: share.at)
        return TotalUse(
            exact_sum(share.amount for share in shares),
            frozenset(share.currency for share in shares),
            latest.run_id,
            latest.at,
            latest.state is ShareState.MADE,
        )

    def reserve(self, reservation: TotalReservation) -> list[TotalUse]:
        uses = self.use(reservation.windows, reservation.key)
        if reservation.fits(uses):
            before = self._remove(reservation.key)
            shares = {s.series: s for s in before if s.state is not ShareState.RESERVED}
            for new in reservation.shares:
                self._forget_old(new.at)
                share = shares.get(new.series, new)
                shares[new.series] = replace(share, at=new.at, counts_until=new.counts_until)
            for share in shares.values():
                self._calls.setdefault(share.key, {})[share.series] = share
                self._keys[share.tenant, share.series, share.by][share.key] = None
        return uses

    def settle(self, states: Mapping[str, ShareState]) -> None:
        for key, state in states.items():
            if state is ShareState.GIVEN_BACK:
                self._remove(key)
            elif shares := self._calls.get(key):
                self._calls[key] = {name: replace(s, state=state) for name, s in shares.items()}

    def _remove(self, key: str) -> list[Share]:
        shares = list(self._calls.pop(key, {}).values())
        for share in shares:
            bucket = (share.tenant, share.series, share.by)
            del self._keys[bucket][key]
            if not self._keys[bucket]:
                del self._keys[bucket]
        return shares

    def _forget_old(self, now: datetime) -> None:
        while self._calls:
            key, shares = next(iter(self._calls.items()))
            if any(share.counts_until + _KEPT_LONGER > now for share in shares.values()):
                return
            self._remove(key)
