"""All that came to a run from outside, so that a pass from its top repeats none of it."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.engine.state.records import OUTCOME_ROWS, CallRecord, Outcome


class Journal:
    """Append-only. It groups its rows by call, and holds the new ones until the next commit."""

    def __init__(self, rows: Iterable[JournalEntry] = ()) -> None:
        # By place, in the order of their first rows.
        self.records: dict[str, CallRecord] = {}
        self.pending: list[JournalEntry] = []
        self.row_count = 0
        for row in rows:
            place = row.place.partition(":")[0]
            # The other rows are those that only a recording has.
            if "#" in place:
                self._apply(self.records.get(place) or CallRecord.first_seen_in(row), row)
            self.row_count += 1

    def finish(self, record: CallRecord, kind: str, value: Json) -> None:
        self._append(record, record.place, kind, value)

    def add_part(self, record: CallRecord, part: str, kind: str, value: Json = None) -> None:
        self._append(record, f"{record.place}:{part}", kind, value)

    def add_numbered_part(self, record: CallRecord, kind: str, value: Json = None) -> None:
        """For a kind of part of which a call may have any number."""
        self.add_part(record, f"{kind}{self.row_count}", kind, value)

    def add_loose_row(self, kind: str, value: Json, digest: str = "") -> None:
        """A row that belongs to no call."""
        self.pending.append(JournalEntry(f"{kind}:{self.row_count}", kind, digest, value))
        self.row_count += 1

    def start_attempt(self, record: CallRecord, intent: Json) -> None:
        self.add_part(record, f"start{len(record.attempts)}", "intent", intent)

    def settle_attempt(self, record: CallRecord, outcome: Outcome, why: str | None = None) -> None:
        attempt = record.attempts[-1]
        if (kind := OUTCOME_ROWS.get(outcome)) is not None:
            self.add_part(record, f"{kind}{attempt.number}", kind, why)
        attempt.outcome = outcome

    @property
    def has_writes(self) -> bool:
        return any(record.may_have_written for record in self.records.values())

    def first_free_number(self) -> int:
        """A number above that of every place."""
        numbers = (place.partition("#")[2] for place in self.records)
        return 1 + max((int(number) for number in numbers if number.isdecimal()), default=-1)

    def _append(self, record: CallRecord, place: str, kind: str, value: Json) -> None:
        origin = record.origin.stored() if record.index is None else ""
        row = JournalEntry(place, kind, record.digest, value, origin)
        self._apply(record, row)
        self.pending.append(row)
        self.row_count += 1

    def _apply(self, record: CallRecord, row: JournalEntry) -> None:
        if record.index is None:
            record.index = len(self.records)
            self.records[record.place] = record
        record.apply(row, self.row_count)


@dataclass(frozen=True, slots=True)
class CallSet:
    """A set of a journal's records: its first `count`, except those at the places `missing`.

    The sets that a run stores hold nearly all records, so this form stays small as the run grows.
    """

    count: int
    missing: frozenset[str]

    @classmethod
    def of(cls, journal: Journal, members: Container[CallRecord]) -> Self:
        missing = (place for place, record in journal.records.items() if record not in members)
        return cls(len(journal.records), frozenset(missing))

    @classmethod
    def load(cls, stored: Json) -> Self:
        return cls(stored["count"], frozenset(stored["missing"]))

    def dump(self) -> Json:
        return {"count": self.count, "missing": sorted(self.missing)}

    def __contains__(self, record: CallRecord) -> bool:
        is_early_enough = record.index is not None and record.index < self.count
        return is_early_enough and record.place not in self.missing
