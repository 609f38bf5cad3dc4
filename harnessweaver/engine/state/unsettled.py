"""Side effects that were under way at a crash, in a run that ends before it reaches them again."""

from collections.abc import Mapping

from harnessweaver.contract.durable import JournalEntry
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.support.jsonsafe import digest_of


def idempotency_key(run_id: str, place: str) -> str:
    """It comes from the call's place, so two equal calls are two calls."""
    return f"hw_{digest_of([run_id, place])}"


def note_unsettled(run_id: str, entries: Mapping[str, JournalEntry], timeline: Timeline) -> None:
    """The journal is about to go, and with it the only sign that they may have happened."""
    for entry in entries.values():
        if entry.kind != "intent":
            continue
        place, _, number = entry.place.partition(":start")
        if not entries.keys() & {place, f"{place}:unknown{number}", f"{place}:unstarted{number}"}:
            calls = (e.details for e in timeline.trace if e.details.get("place") == place)
            tool = next((details["tool"] for details in calls if "tool" in details), None)
            key = idempotency_key(run_id, place)
            details = {"place": place, "tool": tool, "key": key, "outcome": "unknown"}
            timeline.note("side_effect", details, reason="Its process stopped while it ran")
