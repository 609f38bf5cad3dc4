"""Who cancelled or retried a run.

Only the holder of a run's lease writes its timeline, so the names come from the audit trail. That
also takes an erased person's name off the timeline.
"""

from functools import cached_property

from dashboard.audit.exports import details_of
from dashboard.audit.models import Entry
from dashboard.runs.models import Run
from dashboard.tenancy.actors import display_name
from harnessweaver.contract.base import Json

CANCELLED = "run.cancelled"
RETRIED = "run.retried"


class Interventions:
    """Asks the database nothing until a name is wanted, which for most runs is never."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def name_behind(self, action: str, number: int | None = None) -> str | None:
        """`number` says which of a run's retries. None if a script or a parent run did it."""
        actor = self._actors.get((action, number))
        return actor and display_name(self._run.tenant, actor)

    @cached_property
    def _actors(self) -> dict[tuple[str, int | None], str | None]:
        entries = Entry.objects.filter(
            tenant=self._run.tenant, action__in=(CANCELLED, RETRIED), target=self._run.pk
        )
        return {
            (action, _number_in(details_of(details))): actor
            for action, actor, details in entries.values_list("action", "actor", "details")
        }


def _number_in(details: Json) -> int | None:
    return details.get("number") if isinstance(details, dict) else None
