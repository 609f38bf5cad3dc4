"""Requests as their reader may see them, where the run read context that the reader may not."""

from collections.abc import Sequence

from dashboard.approvals.models import Request
from dashboard.runs.sight import WITHHELD, Sight, withheld_among
from dashboard.tenancy.access import Action, Actor, allows
from harnessweaver.contract.requests import StoredRequest


def read_as(actor: Actor, rows: Sequence[Request]) -> list[tuple[StoredRequest, bool]]:
    """Each request, and whether its content is withheld.

    It never is from someone whose answer it asks for, since nobody can approve what they can't see.
    """
    requests = [row.stored() for row in rows]
    onlooking = [each for each in requests if not is_asked(actor, each)]
    others = {each.request.run_id for each in onlooking if each.requested_by != actor.id}
    sight = Sight(actor, withheld_among(actor, others), ())
    return [
        (_blanked(sight, each), True)
        if each.request.run_id in sight.withheld and not is_asked(actor, each)
        else (each, False)
        for each in requests
    ]


def is_asked(actor: Actor, stored: StoredRequest) -> bool:
    """Whether the actor's answer counts on this request, or did while it was open."""
    if any(vote.approver.id == actor.id for vote in stored.votes):
        return True
    if stored.addressee is not None:
        return stored.addressee == actor.id
    roles = stored.wanted_roles(stored.tally().reached)
    has_role = None in roles or any(role in roles for role in actor.principal.roles)
    return has_role and allows(actor, Action.APPROVE, stored.task)


def _blanked(sight: Sight, stored: StoredRequest) -> StoredRequest:
    said = ("reason", "edited_args", "redacted_args", "masked", "changed", "result", "reference")
    nothing_said = dict.fromkeys(said)
    return stored.model_copy(
        update={
            "request": sight.request(stored.request),
            "requirements": tuple(
                each.model_copy(update={"reason": WITHHELD}) for each in stored.requirements
            ),
            "votes": tuple(vote.model_copy(update=nothing_said) for vote in stored.votes),
            "output": None,
            "redacted_args": None,
            "masked": None,
            "redacted_earlier_args": (),
        }
    )
