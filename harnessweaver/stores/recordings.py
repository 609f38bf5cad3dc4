"""A kept journal, in the form that the StateStore port has for it."""

from collections.abc import Iterable

from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.runs import RecordedCall

# The field of RecordedCall that holds each kind of journal value.
_FIELDS = {"model": "response", "tool": "result", "approval": "decision"}


def as_recording(run_id: str, journal: Iterable[JournalEntry]) -> list[RecordedCall]:
    calls = []
    for seq, entry in enumerate(journal):
        where = {"place": entry.place, **({"origin": entry.origin} if entry.origin else {})}
        if entry.kind in _FIELDS:
            fields = {"kind": entry.kind, _FIELDS[entry.kind]: entry.value, "value": where}
        else:
            fields = {"kind": "entry", "value": {**where, "kind": entry.kind, "value": entry.value}}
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
        place, origin = extra.get("place", f"#{call.seq}"), extra.get("origin", "")
        if call.kind in _FIELDS:
            value = call.model_dump(mode="json", exclude_defaults=True).get(_FIELDS[call.kind], {})
            entries.append(JournalEntry(place, call.kind, call.digest, value, origin))
        else:
            entries.append(JournalEntry(place, extra["kind"], call.digest, extra["value"], origin))
    return entries
