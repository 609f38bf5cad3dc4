"""The parts of a run's state, each by itself."""

from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

import harnessweaver as hw
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.engine.state.journal import CallSet, Journal
from harnessweaver.engine.state.matching import Call, Matching
from harnessweaver.engine.state.meter import Meter, Use
from harnessweaver.engine.state.output import Output
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.records import CallRecord, Origin, Outcome
from harnessweaver.engine.state.timeline import Timeline

TOOL = Origin("tool")


def record(number, scope="", digest="pay", **origin):
    return CallRecord(f"{scope}#{number}", digest, TOOL._replace(**origin))


@settings(derandomize=True, max_examples=50)
@given(
    st.lists(st.sampled_from([Outcome.NOT_STARTED, Outcome.FAILED, Outcome.UNKNOWN]), min_size=1)
)
def test_a_journal_reads_back_as_it_was_written(outcomes):
    journal, written = Journal(), record(0, "/step", fork="1.2", history="ab", owner="#7")
    for outcome in outcomes:
        journal.start_attempt(written, {"key": "k"})
        journal.settle_attempt(written, outcome)

    [read] = Journal(journal.pending).records.values()

    assert (read.origin, read.scope, read.attempts) == (written.origin, "/step", written.attempts)
    assert read.may_have_written == (Outcome.UNKNOWN in outcomes)


def test_a_place_of_format_1_gives_its_scope_its_task_and_its_owner():
    places = ("/fee~2~1#0", "/fee/3.1#0")
    forked, inner = Journal(JournalEntry(each, "tool", "d") for each in places).records.values()
    assert (forked.scope, forked.origin) == ("/fee", Origin("tool", fork="2.1"))
    assert inner.origin.owner == "/fee#3"


def test_a_stored_set_of_calls_does_not_grow_with_the_journal():
    journal, records = Journal(), [record(number) for number in range(4)]
    for each in records[:3]:
        journal.finish(each, "tool", None)
    stored = CallSet.of(journal, {records[0], records[2]}).dump()
    journal.finish(records[3], "tool", None)
    assert [each in CallSet.load(stored) for each in records] == [True, False, True, False]


def test_among_equal_records_the_scope_counts_most_then_history_then_task_then_age():
    records = [record(0), record(1), record(2, fork="1"), record(3, history="h"), record(4, "/s")]
    matching, origin = Matching(records), Origin("tool", fork="1", history="h")
    taken = [matching.take(Call("tool", "pay"), "/s", origin) for _ in range(6)]
    assert taken == [records[4], records[3], records[2], records[0], records[1], None]


def test_a_record_that_is_given_back_is_taken_next_and_stays_asked_for():
    records = [record(0), record(1)]
    matching = Matching(records)
    matching.give_back(first := matching.take(Call("tool", "pay"), "", TOOL))
    assert (first in matching.asked, matching.is_taken(first)) == (True, False)
    assert matching.take(Call("tool", "pay"), "", TOOL) is first


def test_a_childs_use_counts_for_its_parent_at_once_and_only_once():
    parent = Meter("parent", Progress(), hw.Budget(max_usd=1))
    child = Meter("child", used := Progress(), hw.Budget())
    child.parent = parent
    child.charge(Use(cost_usd=Decimal("0.25")))
    left = [parent.remaining().max_usd]
    parent.charge_for_child("child", used, is_final=False)
    child.charge(Use(cost_usd=Decimal("0.25")))
    left.append(parent.remaining().max_usd)
    parent.charge_for_child("child", used, is_final=True)
    assert [*left, parent.remaining().max_usd] == [0.75, 0.5, 0.5]


def test_what_a_guard_withheld_is_taken_out_of_answers_before_they_are_stored():
    journal, output = Journal(), Output(Timeline("run", hw.FakeClock()), Progress())
    journal.finish(record(0), "model", {"text": '{"to": "Zo\\u00eb"}', "output": {"to": "Zoë"}})
    assert not output.may_hold_secrets
    output.withhold({"Zoë": "[NAME]"})
    output.scrub(journal)
    assert output.may_hold_secrets
    assert journal.pending[0].value == {"text": '{"to": "[NAME]"}', "output": {"to": "[NAME]"}}


def test_a_buffered_stream_is_published_once_when_the_output_is_released():
    timeline = Timeline("run", hw.FakeClock())
    output = Output(timeline, Progress())
    output.is_buffered = True
    for _ in range(2):
        output.publish_buffered("Hello")
        output.release("Hello")
    assert [event.chunk.delta for event in timeline.pending] == ["Hello"]
