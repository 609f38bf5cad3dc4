"""Requests as the templates need them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from asgiref.sync import async_to_sync

from dashboard.approvals import obstacles, wording
from dashboard.approvals.chain import ShownRequirement, ShownVote, chain_of, counted_for_several
from dashboard.approvals.edits import EditedField, compare
from dashboard.approvals.models import Request
from dashboard.approvals.outcomes import SETBACKS, CallOutcome, outcomes_of
from dashboard.approvals.sight import read_as
from dashboard.core.pages.text import has_unseen
from dashboard.request_kinds import REQUEST_KINDS, Choice, Kind
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import display_names
from harnessweaver.contract.approvals import Answer
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.engine import answers_to
from harnessweaver.support.jsonsafe import strings_in


@dataclass(frozen=True)
class ShownRequest:
    row: Request
    stored: StoredRequest
    names: Mapping[str, str]
    is_withheld: bool
    call_outcome: CallOutcome | None = None

    @property
    def id(self) -> str:
        return self.stored.request.approval_id

    @property
    def action(self) -> str:
        return wording.action(self.stored)

    @cached_property
    def sentence(self) -> str:
        return wording.sentence(self.stored)

    @property
    def requester(self) -> str:
        return self.names[self.stored.requested_by]

    @property
    def kind(self) -> Kind:
        kind = REQUEST_KINDS[self.stored.request.kind]
        if not self.stored.outlives_run:
            return kind
        return replace(kind, choices={**kind.choices, **kind.choices_after_run})

    @property
    def setback(self) -> tuple[str, str] | None:
        return SETBACKS.get(self.call_outcome)

    @property
    def template(self) -> str:
        return f"approvals/kinds/{self.stored.request.kind}.html"

    @property
    def choices(self) -> dict[Answer, Choice]:
        """The answers that it takes, in the order of their buttons."""
        taken = answers_to(self.stored.request.kind, run_has_ended=self.stored.outlives_run)
        return {answer: choice for answer, choice in self.kind.choices.items() if answer in taken}

    @property
    def holds_output(self) -> bool:
        return self.stored.hook == HookPoint.OUTPUT_BEFORE

    @property
    def can_be_edited(self) -> bool:
        return self.stored.request.call is not None and "edit" in self.choices

    @property
    def arguments(self) -> JsonObject:
        call = self.stored.request.call
        return call.arguments if call else {}

    @property
    def effect(self) -> str | None:
        tool = self.stored.request.tool
        return wording.SIDE_EFFECTS[tool.side_effect] if tool else None

    @cached_property
    def obstacle(self) -> str | None:
        return async_to_sync(obstacles.obstacle)(self.row.stored())

    @property
    def hides_characters(self) -> bool:
        earlier = [call.arguments for call in self.stored.request.earlier_calls]
        return any(map(has_unseen, strings_in([self.arguments, self.stored.output, earlier])))

    @cached_property
    def requirements(self) -> list[ShownRequirement]:
        return chain_of(self.stored, self.votes)

    @property
    def wanted_roles(self) -> str:
        return (
            ", ".join(self.stored.request.approver_roles) or self.stored.request.approver_role or ""
        )

    @property
    def stage_count(self) -> int:
        return sum(each.stage is not None for each in self.stored.requirements)

    @property
    def reasons(self) -> list[ShownRequirement]:
        """A control's stages share its reason, unless they give their own."""
        by_reason = {(s.requirement.source, s.requirement.reason): s for s in self.requirements}
        return list(by_reason.values())

    @property
    def votes_outside_stages(self) -> list[ShownVote]:
        staged = [cast for each in self.requirements if each.position for cast in each.votes]
        return [cast for cast in self.votes if cast not in staged]

    @property
    def counted_for_several(self) -> list[tuple[str, list[str]]]:
        return counted_for_several(self.requirements)

    @property
    def edited_by(self) -> ShownVote | None:
        """Who gave an open request the arguments that it has, if they aren't the run's own."""
        edits = (cast for cast in self.votes if cast.vote.decision == "edit")
        return next(edits, None) if self.stored.is_open else None

    @property
    def quorum(self) -> ShownRequirement | None:
        """The requirement that takes the most people, if any takes more than one."""
        several = (shown for shown in self.requirements if shown.requirement.quorum > 1)
        return max(several, key=lambda shown: shown.requirement.quorum, default=None)

    @cached_property
    def votes(self) -> list[ShownVote]:
        return [
            ShownVote(vote, self.names[vote.approver.id], self.kind.choices[vote.decision].given)
            for vote in self.stored.votes
        ]

    @property
    def decided_by(self) -> ShownVote | None:
        answered = self.stored.status in ("approved", "edited", "rejected", "resolved")
        return self.votes[-1] if answered and self.votes else None

    @cached_property
    def edits(self) -> list[EditedField]:
        if self.stored.status != "edited":
            return []
        edit = self.stored.votes[-1]
        return compare(
            self.arguments, edit.edited_args or {}, self.stored.input_schema, edit.changed
        )


def show(actor: Actor, rows: Iterable[Request]) -> list[ShownRequest]:
    rows = list(rows)
    return _named(actor.tenant, rows, read_as(actor, rows))


def show_in_full(tenant: str, rows: Sequence[Request]) -> list[ShownRequest]:
    """Only for readers whose answer the requests ask for."""
    return _named(tenant, rows, [(row.stored(), False) for row in rows])


def _named(
    tenant: str, rows: Sequence[Request], read: Sequence[tuple[StoredRequest, bool]]
) -> list[ShownRequest]:
    people = {stored.requested_by for stored, _ in read}
    people.update(vote.approver.id for stored, _ in read for vote in stored.votes)
    names, outcomes = display_names(tenant, people), outcomes_of(rows)
    return [
        ShownRequest(row, stored.with_masks(), names, is_withheld, outcomes.get(row.pk))
        for row, (stored, is_withheld) in zip(rows, read, strict=True)
    ]
