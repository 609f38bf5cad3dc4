"""What became of the calls that people approved. Approval alone carries nothing out."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from dashboard.approvals.models import Request
from dashboard.runs.effects import EffectOutcome, own_effects, read_notes
from dashboard.runs.models import Run
from harnessweaver.contract.enums import SideEffect
from harnessweaver.contract.requests import RequestStatus

CallOutcome: TypeAlias = EffectOutcome | Literal["not_carried_out"]

# For the outcomes that the word "Approved" would hide: the badge's status, and its words.
SETBACKS: dict[CallOutcome | None, tuple[str, str]] = {
    "not_carried_out": ("warning", "Not carried out"),
    "failed": ("failed", "The call failed"),
    "unknown": ("unknown", "Outcome unknown"),
}


def outcomes_of(rows: Sequence[Request]) -> dict[str, CallOutcome]:
    """By id. It leaves out a call that may still be made, and one that was made and only read."""
    granted = (RequestStatus.APPROVED, RequestStatus.EDITED)
    approved = [row for row in rows if row.status in granted and row.tool]
    if not (run_ids := {row.run_id for row in approved}):
        return {}
    # Read first: a run that had ended by then has no later notes.
    runs = Run.objects.filter(pk__in=run_ids, ended_at__isnull=False)
    ended = set(runs.values_list("pk", flat=True))
    notes = read_notes(run_ids, "side_effect", "approval_unused", "retried")
    written = {
        (run_id, effect.place): effect.outcome
        for run_id in run_ids
        for effect in own_effects(run_id, notes[run_id])
    }
    outcomes: dict[str, CallOutcome] = {}
    for row in approved:
        stored, is_unused = row.stored(), False
        for note in notes[row.run_id]:
            if note.code == "retried" or note.details.get("place") == stored.place:
                is_unused = note.code == "approval_unused"
        # Release 0.1 noted no unused approval, but it noted every write.
        tool = stored.request.tool
        writes = tool is not None and tool.side_effect not in (SideEffect.NONE, SideEffect.READ)
        if outcome := written.get((row.run_id, stored.place)):
            outcomes[row.pk] = outcome
        elif row.run_id in ended and (is_unused or writes):
            outcomes[row.pk] = "not_carried_out"
    return outcomes
