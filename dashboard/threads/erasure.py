"""Erasing one end user, and nobody else who is behind the same key."""

from typing import NamedTuple

from django.db import transaction

from dashboard.audit.erasure import erase_end_user_from_chain
from dashboard.core.jsontext import is_storable
from dashboard.knowledge.models import MemoryEntry
from dashboard.runs.erasure import delete_all
from dashboard.runs.models import Run, Thread
from dashboard.tenancy.access import Action, Actor, require
from harnessweaver.errors import NotFound, ValidationFailed


class Erased(NamedTuple):
    runs: int
    threads: int
    memories: int


@transaction.atomic
def erase_end_user(
    actor: Actor, end_user: str, confirmation: str, principal: str | None = None
) -> Erased:
    """Without a `principal`, everyone of that name in the tenant is erased."""
    require(actor, Action.MANAGE, None)
    # An empty name would match every run that has no end user.
    if not end_user or confirmation != end_user or not is_storable(f"{end_user}{principal}"):
        problem = {"path": ["confirmation"], "message": "must be the end user's name"}
        raise ValidationFailed("The two names differ. Nothing was erased.", errors=[problem])
    theirs = {"tenant": actor.tenant, "end_user": end_user}
    if principal:
        theirs["principal"] = principal
    threads = Thread.objects.filter(**theirs).count()
    run_ids = delete_all(Run.objects.filter(**theirs), actor.tenant, end_user)
    Thread.objects.filter(**theirs).delete()
    memories, _ = MemoryEntry.objects.filter(**theirs).delete()
    entries = erase_end_user_from_chain(actor.tenant, end_user, principal, run_ids, by=actor.id)
    if not (run_ids or threads or memories or entries):
        raise NotFound("Nothing in this tenant belongs to an end user of that name.")
    return Erased(len(run_ids), threads, memories)
