"""Finds the record of each call that a pass makes, by what the call is.

The order of a handler's calls changes with timing and with every deploy, so position can't say
which call is which. A call *takes* a record that has its digest and that this pass hasn't taken
yet. If there is none, the call is new.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from harnessweaver.engine.state.records import CallRecord, Origin

# Only the oldest of very many equal records are compared, which keeps a pass linear.
_MOST_COMPARED = 512


@dataclass(frozen=True, slots=True)
class Call:
    """What a pass asks for."""

    # The kind of its result, such as `model` or `tool`.
    kind: str
    # Covers all that the caller passed.
    digest: str
    # What format 1 made of the same call, where that differs.
    format_1_digest: str | None = None
    # Which records it may take if none has its digest, given where it is made.
    stands_for: Callable[[CallRecord, str, Origin], bool] | None = None
    # For a drawn value: the handler gave it a name, by which it must be found after any deploy.
    is_named: bool = False


class Matching:
    """Which records one pass has asked for, and which of them it has taken."""

    def __init__(self, records: Iterable[CallRecord]) -> None:
        # By digest, oldest first. The inner dicts serve as ordered sets.
        self._untaken: defaultdict[str, dict[CallRecord, None]] = defaultdict(dict)
        # A record whose caller was cancelled is untaken again, but it has been asked for.
        self.asked: set[CallRecord] = set()
        for record in records:
            self._untaken[record.digest][record] = None

    def take(self, call: Call, scope: str, origin: Origin) -> CallRecord | None:
        if (record := self.find(call, scope, origin)) is not None:
            self.mark_taken(record)
        return record

    def find(
        self,
        call: Call,
        scope: str,
        origin: Origin,
        is_for_another: Callable[[CallRecord], bool] | None = None,
    ) -> CallRecord | None:
        """The record that suits the call best, leaving out those that are for another caller."""
        best, best_rank = None, (False, False, False)
        for record in islice(self._candidates(call, scope, origin), _MOST_COMPARED):
            if is_for_another is not None and is_for_another(record):
                continue
            rank = likeness(record, scope, origin)
            if best is None or rank > best_rank:
                best, best_rank = record, rank
            if all(rank):
                break
        return best

    def mark_taken(self, record: CallRecord) -> None:
        equal = self._untaken[record.digest]
        equal.pop(record, None)
        if not equal:
            del self._untaken[record.digest]
        self.asked.add(record)

    def give_back(self, record: CallRecord) -> None:
        """Its caller never got the result, so the next equal call takes the record instead."""
        self._untaken[record.digest] = {record: None, **self._untaken[record.digest]}

    def is_taken(self, record: CallRecord) -> bool:
        return record not in self._untaken.get(record.digest, ())

    def untaken(self) -> Iterator[CallRecord]:
        for records in self._untaken.values():
            yield from records

    def _candidates(self, call: Call, scope: str, origin: Origin) -> Iterator[CallRecord]:
        found = False
        for record in self._equal_to(call, scope):
            if _has_the_same_owner(record, scope, origin):
                found = True
                yield record
        if not found and call.stands_for is not None:
            for record in sorted(self.untaken(), key=lambda record: record.index or 0):
                same_owner = _has_the_same_owner(record, scope, origin)
                if same_owner and call.stands_for(record, scope, origin):
                    yield record

    def _equal_to(self, call: Call, scope: str) -> Iterator[CallRecord]:
        if call.format_1_digest not in (None, call.digest):
            for record in self._untaken.get(call.format_1_digest or "", ()):
                # Format 1 gave all remembered values one digest, so only their scopes differ.
                if record.is_format_1 and (call.kind != "remembered" or record.scope == scope):
                    yield record
        yield from self._untaken.get(call.digest, ())


def likeness(record: CallRecord, scope: str, origin: Origin) -> tuple[bool, bool, bool]:
    """Greater for a record that was more likely made by the same piece of code."""
    made = record.origin
    same_history = record.is_format_1 or made.history == origin.history
    return record.scope == scope, same_history, made.fork == origin.fork


def _has_the_same_owner(record: CallRecord, scope: str, origin: Origin) -> bool:
    """Calls inside a tool, middleware or `s.step` belong to it, and no other call may take them."""
    # In format 1, the scope of a step named like `1.2` reads the same as the inside of a call.
    return record.origin.owner == origin.owner or (record.is_format_1 and record.scope == scope)
