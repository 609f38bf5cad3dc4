"""Who has approved a request for what, and who is next, as its page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dashboard.runs.timeline.wording import control_title
from harnessweaver.contract.requests import Requirement, StoredRequest, Vote


@dataclass(frozen=True, slots=True)
class ShownVote:
    vote: Vote
    name: str
    verb: str


@dataclass(frozen=True, slots=True)
class ShownRequirement:
    requirement: Requirement
    title: str
    given: int
    # The votes that count for it.
    votes: list[ShownVote]
    is_next: bool
    # Its place among those of its control's stages that apply, from 1.
    position: int | None
    passed_to: str | None
    passes_at: datetime | None


def chain_of(stored: StoredRequest, votes: Sequence[ShownVote]) -> list[ShownRequirement]:
    tally, shown = stored.tally(), list[ShownRequirement]()
    current, escalations = (tally.current, stored.escalations()) if stored.is_open else ([], {})
    for each in stored.requirements:
        counted = tally.votes_for(each)
        earlier = sum(other.requirement.source == each.source for other in shown)
        shown.append(
            ShownRequirement(
                each,
                control_title(each.source),
                given=each.quorum - tally.missing(each),
                votes=[cast for cast in votes if cast.vote in counted],
                is_next=each in current,
                position=earlier + 1 if each.stage else None,
                passed_to=stored.passed_to(each),
                passes_at=escalations.get(each),
            )
        )
    return shown


def counted_for_several(chain: Sequence[ShownRequirement]) -> list[tuple[str, list[str]]]:
    """The name of each person who counts for more than one role, with those roles."""
    roles: dict[tuple[str, str], dict[str, None]] = {}
    for each in chain:
        for cast in each.votes:
            if each.requirement.role:
                roles.setdefault((cast.vote.approver.id, cast.name), {})[each.requirement.role] = (
                    None
                )
    return [(name, list(held)) for (_, name), held in roles.items() if len(held) > 1]


def would_count_for(stored: StoredRequest, roles: Sequence[str]) -> list[str]:
    """The roles that one vote would satisfy now, if they are several."""
    tally = stored.tally()
    held = dict.fromkeys(r.role for r in tally.current if r.role is not None and r.role in roles)
    return list(held) if len(held) > 1 and not tally.is_distinct else []
