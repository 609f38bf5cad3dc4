"""Erasing one end user, and nobody else who is behind the same key."""

from collections.abc import Collection
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

from django.db import transaction

from dashboard.audit.erasure import erase_end_user_from_chain
from dashboard.core.database import in_database
from dashboard.core.jsontext import is_storable
from dashboard.core.served import runtimes
from dashboard.knowledge.models import MemoryEntry
from dashboard.knowledge.providers import DatabaseMemory
from dashboard.runs.erasure import delete_all, require_deletable
from dashboard.runs.models import Run, Thread
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.models import Principal
from harnessweaver.contract.ports import Memory, memory_namespace
from harnessweaver.errors import NotFound, ValidationFailed

# Asked at this time, a provider also lists the entries that have expired but are still stored.
_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)


class Erased(NamedTuple):
    runs: int
    threads: int
    memories: int


async def erase_end_user(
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
    await in_database(require_deletable, Run.objects.filter(**theirs), end_user)
    # These go first, so that the erasure can be asked for again if a provider fails.
    principals = [principal] if principal else await in_database(_possible_callers, theirs)
    forgotten = await _erase_from_providers(actor.tenant, principals, end_user)
    return await in_database(_erase_rows, actor, theirs, forgotten)


def _possible_callers(theirs: dict[str, str]) -> set[str]:
    """Not only those of their runs, since a memory outlives the run that made it."""
    known = Principal.objects.filter(tenant__slug=theirs["tenant"]).values_list("name", flat=True)
    return {*known, *Run.objects.filter(**theirs).values_list("principal", flat=True)}


async def _erase_from_providers(tenant: str, principals: Collection[str], end_user: str) -> int:
    """From the memory of each served app. The port can't search, so each namespace is asked."""
    forgotten = 0
    for runtime in runtimes().values():
        spec = await runtime.spec_for(tenant)
        memory: Memory = runtime.components.get(spec, "Memory", spec.memory)
        if isinstance(memory, DatabaseMemory):
            continue
        for principal, task in product(principals, [*spec.tasks, None]):
            namespace = memory_namespace(tenant, principal, task, end_user)
            for key in list(await memory.entries(namespace, now=_LONG_AGO)):
                await memory.delete(namespace, key)
                forgotten += 1
    return forgotten


@transaction.atomic
def _erase_rows(actor: Actor, theirs: dict[str, str], forgotten: int) -> Erased:
    end_user, principal = theirs["end_user"], theirs.get("principal")
    threads = Thread.objects.filter(**theirs).count()
    run_ids = delete_all(Run.objects.filter(**theirs), actor.tenant, end_user)
    Thread.objects.filter(**theirs).delete()
    memories = forgotten + MemoryEntry.objects.filter(**theirs).delete()[0]
    entries = erase_end_user_from_chain(actor.tenant, end_user, principal, run_ids, by=actor.id)
    if not (run_ids or threads or memories or entries):
        raise NotFound("Nothing in this tenant belongs to an end user of that name.")
    return Erased(len(run_ids), threads, memories)
