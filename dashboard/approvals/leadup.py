"""What a run did before it asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from dashboard.runs.timeline.folding import Folded
from dashboard.runs.timeline.steps import Step
from harnessweaver.contract.runs import RunEvent

_SHOWN_STEPS = 6
_ICONS = {
    "model": "model",
    "tool": "tool",
    "route": "route",
    "context": "book",
    "guard": "shield",
    "child": "runs",
}


@dataclass(frozen=True, slots=True)
class LeadUp:
    # The latest steps, each with its icon.
    steps: list[tuple[Step, str]]
    earlier: int


def lead_up(events: Sequence[RunEvent], approval_id: str) -> LeadUp:
    def is_earlier(event: RunEvent) -> bool:
        return event.approval is None or event.approval.approval_id != approval_id

    steps = Folded(takewhile(is_earlier, events)).steps
    finished = [
        (step, _ICONS[step.kind]) for step in steps if step.kind in _ICONS and step.ended_at
    ]
    return LeadUp(finished[-_SHOWN_STEPS:], max(len(finished) - _SHOWN_STEPS, 0))
