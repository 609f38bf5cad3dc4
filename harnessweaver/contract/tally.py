"""Which votes count for which requirements.

- A control's stages are filled in order, and a vote counts only for the stage whose turn it was.
- Nobody counts in two stages of one control.
- Where approvers must be distinct, a person counts for one role, in every control that names it.

It is worked out from the votes each time, since the controls are asked again before the call.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harnessweaver.contract.requests import Requirement, Vote

_AGAINST = ("reject", "stop", "happened", "not_happened")


class Tally:
    def __init__(
        self, requirements: Iterable[Requirement], votes: Iterable[Vote], *, distinct: bool = False
    ) -> None:
        self.requirements = tuple(requirements)
        self._votes = [vote for vote in votes if vote.decision not in _AGAINST]
        self.is_distinct = (
            distinct
            or any(each.distinct for each in self.requirements)
            or any(vote.stands_in_for for vote in self._votes)
        )
        self._counted: dict[Requirement, dict[str, Vote]] = {r: {} for r in self.requirements}
        self._chains: dict[str, list[Requirement]] = {}
        for each in self._counted:
            if each.stage is not None:
                self._chains.setdefault(each.source, []).append(each)
        # Where approvers are distinct: the one role that each person counts for.
        self._role_of: dict[str, str] = {}
        # The roles that each person could count for, among those whom no stage has bound to one.
        self._able: dict[str, list[str]] = {}
        for vote in self._votes:
            self._count_for_stages(vote)
        self._count_for_the_rest()

    def votes_for(self, requirement: Requirement) -> list[Vote]:
        return list(self._counted[requirement].values())

    def stages_of(self, vote: Vote) -> list[int]:
        """The number of each stage that a vote counts for: at most one in each control."""
        return [r.stage for r in self._counted if r.stage and vote in self.votes_for(r)]

    def missing(self, requirement: Requirement) -> int:
        return max(requirement.quorum - len(self._counted[requirement]), 0)

    @property
    def unmet(self) -> list[Requirement]:
        return [each for each in self.requirements if self.missing(each)]

    @property
    def reached(self) -> list[Requirement]:
        """All but the stages whose turn is yet to come."""
        return [r for r in self.requirements if not any(map(self.missing, self._before(r)))]

    @property
    def current(self) -> list[Requirement]:
        """Those that wait for a vote now."""
        return [each for each in self.reached if self.missing(each)]

    @property
    def open_to_votes(self) -> list[Requirement]:
        """The current ones, and those met by someone who could count for another role instead."""
        current = self.current
        short = {each.role for each in current if each.stage is None}
        movable: list[Requirement] = []
        others = [r for r in self._counted if r.stage is None and r.role and not self.missing(r)]
        while self.is_distinct and (
            found := [r for r in others if r not in movable and self._could_give_way(r, short)]
        ):
            movable += found
            short |= {each.role for each in found}
        return [*current, *movable]

    @property
    def stage_number(self) -> int | None:
        """One more than the stages that are complete; None without stages."""
        stages = [each for chain in self._chains.values() for each in chain]
        return 1 + sum(not self.missing(each) for each in stages) if stages else None

    def turn_came_at(self, requirement: Requirement, requested_at: datetime) -> datetime:
        earlier = (vote.at for each in self._before(requirement) for vote in self.votes_for(each))
        return max([requested_at, *earlier])

    def is_advanced_by(self, vote: Vote) -> bool:
        after = Tally(self.requirements, [*self._votes, vote], distinct=self.is_distinct)
        return sum(map(after.missing, self._counted)) < sum(map(self.missing, self._counted))

    def _before(self, requirement: Requirement) -> Sequence[Requirement]:
        if requirement.stage is None:
            return ()
        chain = self._chains[requirement.source]
        return chain[: chain.index(requirement)]

    def _count_for_stages(self, vote: Vote) -> None:
        person = vote.approver.id
        for chain in self._chains.values():
            stage = next(filter(self.missing, chain), None)
            if stage is None or not stage.accepts(vote):
                continue
            if any(person in self._counted[each] for each in chain):
                continue
            is_bound = self.is_distinct and stage.role is not None
            if not is_bound or self._role_of.setdefault(person, stage.role or "") == stage.role:
                self._counted[stage][person] = vote

    def _count_for_the_rest(self) -> None:
        rest = [each for each in self._counted if each.stage is None]
        if self.is_distinct:
            self._share_out_roles(rest)
        for each in rest:
            is_bound = self.is_distinct and each.role is not None
            for vote in filter(each.accepts, self._votes):
                if not is_bound or self._role_of.get(vote.approver.id) == each.role:
                    self._counted[each].setdefault(vote.approver.id, vote)

    def _share_out_roles(self, rest: Sequence[Requirement]) -> None:
        """A maximum matching of people to roles, so that the order of the votes doesn't matter."""
        seats: list[str] = []
        for role in dict.fromkeys(each.role for each in rest if each.role):
            naming = [each for each in rest if each.role == role]
            able = {v.approver.id: None for v in self._votes if all(r.accepts(v) for r in naming)}
            in_stages = sum(self._role_of.get(person) == role for person in able)
            seats += [role] * min(max(each.quorum for each in naming) - in_stages, len(able))
            for person in able:
                if person not in self._role_of:
                    self._able.setdefault(person, []).append(role)
        holders: dict[int, str] = {}

        def seat(person: str, tried: set[int]) -> bool:
            fitting = [number for number, role in enumerate(seats) if role in self._able[person]]
            for number in sorted(fitting, key=holders.__contains__):
                if number not in tried:
                    tried.add(number)
                    if number not in holders or seat(holders[number], tried):
                        holders[number] = person
                        return True
            return False

        for person in self._able:
            seat(person, set())
        self._role_of |= {person: seats[number] for number, person in holders.items()}

    def _could_give_way(self, met: Requirement, short: set[str | None]) -> bool:
        return any(short.intersection(self._able.get(person, ())) for person in self._counted[met])
