from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.core import hints
from dashboard.store import payloads, shorthand
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.enums import Band, HookPoint, RunStatus, TraceKind
from harnessweaver.contract.runs import RunEvent, TraceEvent

moments = st.datetimes(datetime(1960, 1, 1), datetime(2900, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
keys = st.sampled_from(["place", "tools", ""]) | st.text(max_size=3)
words = st.none() | st.text(max_size=5)


@st.composite
def events(draw, seq):
    head = {"run_id": "run_1", "seq": seq, "at": draw(moments)}
    if draw(st.integers(0, 4)) == 0:
        return RunEvent(**head, type="status", status=draw(st.sampled_from(RunStatus)))
    trace = TraceEvent(
        seq=draw(st.integers(0, 99)),
        at=draw(st.just(head["at"]) | moments),
        kind=draw(st.sampled_from(TraceKind)),
        source=draw(st.sampled_from(["runtime", "", "policy.rules[cap]"])),
        hook=draw(st.none() | st.sampled_from(HookPoint)),
        band=draw(st.none() | st.sampled_from(Band)),
        modified=draw(st.booleans()),
        details=draw(st.dictionaries(keys, words | st.integers(), max_size=2)),
        **{field: draw(words) for field in ("outcome", "reason", "code")},
    )
    return RunEvent(**head, type="trace", trace=trace)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.tuples(events(1), events(2), events(3)))
def test_events_survive_packing(batch):
    assert payloads.read_events("run_1", [payloads.write_events(batch)], 0) == list(batch)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.sampled_from([*shorthand._PHRASES, *map(chr, range(32))])).map("".join))
def test_text_that_looks_like_shorthand_survives(text):
    entries = [JournalEntry("#0", "model", text, {"text": text, text: None})]

    assert payloads.read_entries([payloads.write_entries(entries)]) == entries


def test_a_row_in_the_first_releases_shorthand_is_read():
    row = '\x0c0\x01abc\x02Hello"}]]'

    assert payloads.read_entries([row]) == [JournalEntry("#0", "model", "abc", {"text": "Hello"})]


def test_hints_fit_in_a_notification():
    changes = [hints.Change("acme", f"run_{number:024}", queued=True) for number in range(500)]

    written = list(hints.write_hints([*changes, hints.Change("é" * 5_000, "run_1")]))

    assert max(len(hint.encode()) for hint in written) < 8_000
    assert [change for hint in written for change in hints.read_hint(hint)] == [
        *changes,
        hints.RESYNC,
    ]
