"""A kept journal, in the form that the StateStore port has for it."""

from collections.abc import Iterable

from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.runs import RecordedCall

# The field of RecordedCall that holds each kind of journal value.
_FIELDS = {"model": "response", "tool": "result", "approval": "decision"}


def as_recording(run_id: str, journal: Iterable[JournalEntry]) -> list[RecordedCall]:
    calls = []
    for seq, entry in enumerate(journal):
        fields = {"kind": "entry", "value": {"place": entry.place}}
        if entry.kind in _FIELDS:
            fields |= {"kind": entry.kind, _FIELDS[entry.kind]: entry.value}
        else:
            fields["value"] = {"place": entry.place, "kind": entry.kind, "value": entry.value}
        calls.append(
            RecordedCall.model_validate(
                {"run_id": run_id, "seq": seq, "digest": entry.digest, **fields}
            )
        )
    return calls


def as_journal(recording: Iterable[RecordedCall]) -> list[JournalEntry]:
    entries = []
    for call in recording:
        extra = call.value or {}
        place = extra.get("place", f"#{call.seq}")
        if call.kind in _FIELDS:
            value = call.model_dump(mode="json", exclude_defaults=True).get(_FIELDS[call.kind], {})
            entries.append(JournalEntry(place, call.kind, call.digest, value))
        else:
            entries.append(JournalEntry(place, extra["kind"], call.digest, extra["value"]))
    return entries
