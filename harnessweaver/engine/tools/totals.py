"""A call's shares of its tool's running totals.

The governor reads the totals at step 5, to refuse the call or to ask a person. Nothing is held
while people decide: the shares are reserved at step 8, if the totals are still as they may be.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Self

from harnessweaver.contract.errors import RunBlocked
from harnessweaver.contract.requests import Requirement, StoredRequest, Vote, unmet
from harnessweaver.contract.tools import ToolCall
from harnessweaver.contract.totals import (
    Share,
    ShareState,
    TotalReading,
    TotalReservation,
    TotalUse,
    TotalWindow,
    exact_sum,
)
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.total_wording import describe_limit
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.state import recorded_totals
from harnessweaver.engine.state.writes import idempotency_key
from harnessweaver.engine.tools.shares import Addition
from harnessweaver.engine.waits.requirements import Asking


class CallTotals:
    """At the end of its block, a reservation whose call never started is given back."""

    def __init__(
        self, run: Run, key: str, step: Step | None = None, *, earlier: Sequence[ToolCall] = ()
    ) -> None:
        self._run = run
        self._key = key
        # None for a call that has no record in the journal.
        self._step = step
        # For a policy test: calls to count as if they had just been made.
        self._earlier = earlier
        self._additions: list[Addition] = []
        # The totals that people have agreed to go over, each as they read it.
        self._agreed: dict[str, TotalReading] = {}
        # The state that this object last gave the shares.
        self._state: ShareState | None = None
        self._asking = Asking(run)
        self._has_shares = bool(step and step.record.values_of_kind(recorded_totals.KIND))
        self.readings: tuple[TotalReading, ...] = ()
        # Who must agree, for the totals that the call goes over.
        self.requirements: list[Requirement] = []

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls(step.run, idempotency_key(step.run.id, step.record), step)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        run = self._run
        in_doubt = self._step is not None and self._step.record.open_attempts
        if self._state is ShareState.RESERVED and not in_doubt:
            self.mark(ShareState.GIVEN_BACK)
        # Another call may need the room at once. A run that halts makes a last commit anyway.
        if self._state is ShareState.GIVEN_BACK and run.writer.holds_lease and not run.state.halt:
            self._state = None
            await run.writer.flush()

    async def read(self, tool: Tool, call: ToolCall) -> None:
        """Raises RunBlocked."""
        run = self._run
        totals = run.plan.totals.get(tool.name, ())
        # A profile may have dropped the totals that an earlier attempt read.
        if not (totals or self._additions):
            return
        self._asking = Asking(run, tool, call)
        self._additions = [await Addition.of(run, total, tool, call) for total in totals]
        now, uses = run.host.clock.now(), self._recorded_uses()
        if None in uses:
            store, windows = run.host.totals, self._windows(now)
            await self._commit_own_changes()
            found = await run.writer.retrying(lambda: store.use_of_totals(windows, self._key))
            uses = [recorded or use for recorded, use in zip(uses, found, strict=True)]
        pairs = zip(self._additions, filter(None, uses), strict=True)
        self._take([await self._with_earlier(each, use) for each, use in pairs], now)

    def votes_that_stand(self, asked: StoredRequest) -> tuple[Vote, ...]:
        """A request's votes, without those that would pass a total at a figure nobody has read."""
        shown = {each.source: each for each in asked.request.totals if each.is_over}
        self._agreed = {
            now.source: shown[now.source]
            for now in self.readings
            if now.is_over and now.source in shown and _covers(shown[now.source], now)
        }
        unread = [each for each in self.requirements if each.source not in self._agreed]
        return tuple(vote for vote in asked.votes if not any(r.accepts(vote) for r in unread))

    async def reserve(self) -> bool:
        """Once `requirements` are met. False if a total has grown, so that they must be met anew.

        Raises RunBlocked.
        """
        if not self._additions:
            return True
        run, now, recorded = self._run, self._run.host.clock.now(), self._recorded_uses()
        allowances = [
            None if use else self._allowance(each)
            for each, use in zip(self._additions, recorded, strict=True)
        ]
        reservation = TotalReservation(
            run.id, run.writer.fence, self._key, self._shares(now), self._windows(now), allowances
        )
        if not run.writer.holds_lease:
            # The run isn't stored yet, and a reservation belongs to a lease.
            await run.writer.flush()
        await self._commit_own_changes()
        # Set first, because cancelling the wait doesn't stop the reservation.
        self._state, self._has_shares = ShareState.RESERVED, True
        uses = await run.writer.fenced(lambda: run.host.totals.reserve_totals(reservation))
        if not (fits := reservation.fits(uses)):
            self._state = None
        self._take([known or use for known, use in zip(recorded, uses, strict=True)], now)
        return fits

    async def reserve_if_agreed(self, answered: Sequence[StoredRequest]) -> bool:
        """For another attempt: False unless one of these requests has met `requirements`."""
        while not self.requirements or any(
            not unmet(self.requirements, self.votes_that_stand(each)) for each in answered
        ):
            if await self.reserve():
                return True
        return False

    def mark(self, state: ShareState) -> None:
        """The change is stored by the commit that holds the journal's rows of this moment."""
        if self._has_shares:
            self._state = state
            self._run.writer.unsaved.setdefault("shares", {})[self._key] = state

    async def commit(self, state: ShareState) -> None:
        """For a call that has no intent to commit before it is made."""
        self.mark(state)
        try:
            await self._commit_own_changes()
        except BaseException:
            self.mark(ShareState.GIVEN_BACK)
            raise

    async def _commit_own_changes(self) -> None:
        if self._run.writer.unsaved.get("shares"):
            await self._run.writer.flush()

    def _take(self, uses: Sequence[TotalUse], now: datetime) -> None:
        pairs = list(zip(self._additions, uses, strict=True))
        self._journal(uses)
        self.readings = tuple(each.reading(use, now) for each, use in pairs)
        self.requirements = []
        for (addition, use), reading in zip(pairs, self.readings, strict=True):
            rules = addition.total.rules
            if reading.is_over and rules.over == "block":
                raise self._blocked(addition, use, reading)
            if reading.is_over:
                reason = _after(rules.reason, reading.text)
                self.requirements += self._asking.require(
                    reading.source, reason, rules.approver_role, rules.quorum, rules.stages
                )

    def _blocked(self, addition: Addition, use: TotalUse, reading: TotalReading) -> RunBlocked:
        """Whoever started the run reads this, so it says nothing of other people's calls."""
        total, reason = addition.total, reading.text
        if reading.makes is not None:
            limit = describe_limit(total, addition.currency_beside(use))
            reason = f"This call would go over the total of {limit}"
        reason = _after(total.rules.reason, f"{reason}.")
        return self._run.controls.blocked(total.source, "total_exceeded", reason, step=5)

    def _allowance(self, addition: Addition) -> Decimal | None:
        if not addition.amount or addition.by is None:
            return None
        agreed = self._agreed.get(addition.total.source)
        most = agreed.makes if agreed and agreed.makes else addition.total.rules.max
        return exact_sum([most, addition.amount.copy_negate()])

    def _windows(self, now: datetime) -> list[TotalWindow]:
        return [each.window(self._run.env.tenant, now) for each in self._additions]

    def _shares(self, now: datetime) -> list[Share]:
        """One for each series, however many totals with different periods or limits are on it."""
        shares = filter(None, (each.share(self._run, self._key, now) for each in self._additions))
        by_series = {s.series: s for s in sorted(shares, key=lambda share: share.counts_until)}
        return list(by_series.values())

    def _recorded_uses(self) -> list[TotalUse | None]:
        """A replay meets each total as the recorded call met it, if it did."""
        step, rehearsal = self._step, self._run.state.rehearsal
        record = rehearsal.recorded(step.record) if step and rehearsal else None
        return [
            recorded_totals.recorded_use(record, each.total.window_name, self._requests_made)
            for each in self._additions
        ]

    def _journal(self, uses: Sequence[TotalUse]) -> None:
        if self._step is None or not uses:
            return
        names = (each.total.window_name for each in self._additions)
        met = dict(zip(names, map(recorded_totals.dump_use, uses), strict=True))
        row = {"requests": self._requests_made, "uses": met}
        if [row] != self._step.record.values_of_kind(recorded_totals.KIND)[-1:]:
            part = f"{recorded_totals.KIND}{self._run.state.journal.row_count}"
            self._step.add_part(part, recorded_totals.KIND, row)

    @property
    def _requests_made(self) -> int:
        return len(self._run.requests.of(self._step.place, "approval")) if self._step else 0

    async def _with_earlier(self, addition: Addition, use: TotalUse) -> TotalUse:
        run, total = self._run, addition.total
        for call in (each for each in self._earlier if each.name in total.tools):
            tool = run.plan.tools.get(call.name) or Tool.without_manifest(call.name)
            other = await Addition.of(run, total, tool, call)
            if other.amount and other.by == addition.by:
                used, now = exact_sum([use.used, other.amount]), run.host.clock.now()
                currencies = use.currencies | {other.currency}
                use = replace(TotalUse(used, currencies), latest_at=now, latest_was_made=True)
        return use


def _covers(shown: TotalReading, now: TotalReading) -> bool:
    if (shown.series, shown.by) != (now.series, now.by):
        return False
    if shown.makes is None or now.makes is None:
        return shown.makes is now.makes
    return now.makes <= shown.makes


def _after(reason: str | None, text: str) -> str:
    return f"{reason.rstrip('. ')}. {text}" if reason else text
