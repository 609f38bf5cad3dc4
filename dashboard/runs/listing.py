"""Finding runs: filters and keyset paging, over what the actor may see."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from django.db.models import Exists, F, OrderBy, OuterRef, Q, TextField
from django.db.models.functions import Cast
from django.utils import timezone
from pydantic import AfterValidator, BaseModel, Field

from dashboard.core.database import uses_postgres
from dashboard.core.pages.zones import zone_named
from dashboard.core.periods import Within, period_edges
from dashboard.core.sql import Sql
from dashboard.runs.models import RUN_PAYLOADS, Run
from dashboard.runs.previews import INPUT_START
from dashboard.tenancy.access import Action, Actor, allows
from dashboard.tenancy.actors import ids_named
from harnessweaver import RunStatus
from harnessweaver.contract.requests import RequestStatus
from harnessweaver.errors import NotFound, ValidationFailed

PAGE_SIZE = 50
# The statuses of a request that a person has answered.
ANSWERED = (
    RequestStatus.APPROVED,
    RequestStatus.EDITED,
    RequestStatus.REJECTED,
    RequestStatus.RESOLVED,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MOST_TO_SORT = 5_000
_LAST_CHARACTER = "\U0010ffff"
# Skips along a column's index from one value to the next. DISTINCT would read every run.
_DISTINCT = """
    WITH RECURSIVE names (name) AS (
        SELECT min({column}) FROM runs_run WHERE tenant = :tenant AND {column} IS NOT NULL
        UNION ALL
        SELECT (SELECT min({column}) FROM runs_run WHERE tenant = :tenant AND {column} > names.name)
        FROM names WHERE name IS NOT NULL
    )
    SELECT name FROM names WHERE name IS NOT NULL
"""
# Programs poll this, and building it in the ORM would take longer than all the rest of a request.
_BY_ID = "SELECT * FROM runs_run WHERE run_id = %s AND tenant = %s"
_TASK_NAMES = _DISTINCT.format(column="task")
_CAUSES = _DISTINCT.format(column="cause")


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("is out of range") from None


def _known_zone(name: str) -> str:
    if zone_named(name) is None:
        raise ValueError("must be a name such as Europe/Paris")
    return name


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class RunFilter(BaseModel):
    """The same in a page's address and in the API's."""

    q: str | None = Field(None, description="A run's id, or its beginning.")
    status: RunStatus | None = None
    app: str | None = None
    task: str | None = None
    principal: str | None = Field(None, description="Who started it, by id or by name.")
    cause: str | None = Field(None, description="What stopped the run, such as `policy_denied`.")
    source: str | None = Field(None, description="The control, such as `policy.rules[cap]`.")
    within: Literal["1h", "24h", "7d", "30d"] | None = Field(
        None,
        description="Started lately. As on the overview, 7d is today and the six days before it.",
    )
    zone: Annotated[str, AfterValidator(_known_zone)] | None = Field(
        None, description="The time zone of `within`, such as Europe/Paris. UTC by default."
    )
    since: Moment | None = Field(None, description="Started at or after. UTC without an offset.")
    until: Moment | None = Field(None, description="Started before. UTC without an offset.")
    parent: str | None = Field(None, description="Only the children of this run.")
    thread_id: str | None = Field(None, description="Only the turns of this thread.")
    end_user: str | None = None
    held: bool | None = Field(None, description="Held by a pause, or for review after a restore.")
    answered: bool | None = Field(None, description="A person answered one of its requests.")
    gateway: bool | None = Field(None, description="A call that came through the gateway.")
    escalation: Literal["open", "closed"] | None = None

    def condition(self, tenant: str) -> Q:
        lookups = {
            "status": self.status,
            "app": self.app,
            "task": self.task,
            "cause": self.cause,
            "cause_source": self.source,
            "parent_run_id": self.parent,
            "thread_id": self.thread_id,
            "end_user": self.end_user,
            "created_at__gte": self.since,
            "created_at__lt": self.until,
        }
        found = Q(**{lookup: value for lookup, value in lookups.items() if value})
        if self.principal:
            found &= Q(principal__in=ids_named(tenant, self.principal))
        if self.source:
            # This condition is redundant, but it lets the database use the partial index on causes.
            found &= Q(cause__isnull=False)
        if self.end_user:
            # The same goes for this one, and the index of end users.
            found &= ~Q(end_user="")
        if self.within:
            found &= Q(created_at__gte=self._start_of(self.within))
        if self.held:
            # As a subquery, so that SQLite starts from the small index of held runs.
            found &= Q(pk__in=Run.objects.filter(hold__isnull=False).values("pk"))
        elif self.held is not None:
            found &= Q(hold__isnull=True)
        if self.answered is not None:
            answers = Exists(Run.objects.filter(pk=OuterRef("pk"), requests__status__in=ANSWERED))
            found &= Q(answers if self.answered else ~answers)
        if self.gateway is not None:
            found &= ~Q(door="") if self.gateway else Q(door="")
        if self.escalation:
            found &= Q(status=RunStatus.ESCALATED, closed_at__isnull=self.escalation == "open")
        if start := (self.q or "").strip():
            found &= _id_begins(start) | _id_begins(f"run_{start}")
        return found

    def _start_of(self, within: Within | Literal["1h"]) -> datetime:
        if within == "1h":
            return timezone.now() - timedelta(hours=1)
        return period_edges(timezone.now(), within, zone_named(self.zone or "UTC") or UTC)[0]


def _id_begins(start: str) -> Q:
    # A range uses the primary key on both databases, which LIKE doesn't.
    return Q(run_id__gte=start, run_id__lt=start + _LAST_CHARACTER)


@dataclass(frozen=True, slots=True)
class RunPage:
    runs: list[Run]
    # The cursor of the next page, if there is one.
    next: str | None


def find_run(actor: Actor, run_id: str, *, or_escalation: bool = False) -> Run:
    """A run that the actor may not see gives the same error as one that doesn't exist."""
    for run in Run.objects.raw(_BY_ID, [run_id, actor.tenant]):
        is_escalation = or_escalation and run.status == RunStatus.ESCALATED
        reader = actor.viewing_what_they_approve() if is_escalation else actor
        if allows(reader, Action.VIEW, run.task or None, started_by=run.principal):
            return run
    raise NotFound("There is no such run among those that you may see.")


def list_runs(
    actor: Actor,
    wanted: RunFilter,
    cursor: str | None = None,
    limit: int = PAGE_SIZE,
    *,
    with_results: bool = False,
) -> RunPage:
    """Newest first."""
    # Escalations are work for approvers, who need no grant of view to see them listed.
    reader = actor.viewing_what_they_approve() if wanted.escalation else actor
    granted = _viewable_condition(reader, wanted.task)
    # `visible` isn't applied as well: with the same condition twice, PostgreSQL underestimates the
    # number of rows and chooses a slow plan.
    runs = Run.objects.filter(granted, wanted.condition(actor.tenant), tenant=actor.tenant)
    runs = runs.order_by("-created_at", _id_descending(actor.tenant, granted))
    if cursor:
        runs = runs.filter(older_than(cursor, "created_at"))
    if not with_results:
        runs = runs.defer(*RUN_PAYLOADS).annotate(input_start=INPUT_START)  # type: ignore[no-redef]
    rows = list(runs[: limit + 1])
    last = rows[limit - 1] if len(rows) > limit else None
    return RunPage(rows[:limit], cursor_at(last.created_at, last.pk) if last else None)


def any_held(actor: Actor) -> bool:
    """Filters in Python, since few runs are held and SQLite would scan all of the tenant's runs."""
    held = Run.objects.filter(hold__isnull=False).values_list("tenant", "task", "principal")
    return any(
        tenant == actor.tenant and allows(actor, Action.VIEW, task or None, started_by=principal)
        for tenant, task, principal in set(held)
    )


def causes_seen(tenant: str) -> list[str]:
    return Sql().column(_CAUSES, tenant=tenant)


def viewable_tasks(actor: Actor) -> list[str] | None:
    """The tasks of which the actor may see everyone's runs, or None if that is all of them.

    No index serves a grant such as `refund_*`, but one serves the names that it stands for.
    """
    if allows(actor, Action.VIEW, None):
        return None
    names = [permit.tasks for permit in actor.grants if permit.action == Action.VIEW]
    if any("*" in name for name in names):
        names = Sql().column(_TASK_NAMES, tenant=actor.tenant)
    return [name for name in names if allows(actor, Action.VIEW, name or None)]


def _id_descending(tenant: str, granted: Q) -> OrderBy:
    """The second sort key, in the form that gives SQLite the better plan.

    To avoid sorting, SQLite reads every run in order of time, whatever the filters. Sorting by a
    cast, which no index provides, makes it choose an index by the filters instead. That is slower
    only when the grants cover many runs, all of which it then has to sort.
    """
    covered = Run.objects.filter(granted, tenant=tenant)
    if uses_postgres() or (granted and covered[_MOST_TO_SORT:].exists()):
        return F("run_id").desc()
    return Cast("run_id", TextField()).desc()


def _viewable_condition(actor: Actor, task: str | None) -> Q:
    if task:
        return Q() if allows(actor, Action.VIEW, task) else Q(principal=actor.id)
    tasks = viewable_tasks(actor)
    return Q() if tasks is None else Q(task__in=tasks) | Q(principal=actor.id)


def cursor_at(moment: datetime, pk: str) -> str:
    return f"{(moment - _EPOCH) // _MICROSECOND}.{pk}"


def older_than(cursor: str, column: str) -> Q:
    microseconds, _, pk = cursor.partition(".")
    try:
        moment = _EPOCH + int(microseconds) * _MICROSECOND
    except (ValueError, OverflowError):
        problem = {"path": ["cursor"], "message": "is not the `next` of an earlier page"}
        raise ValidationFailed("The cursor is not one of ours.", errors=[problem]) from None
    return Q((f"{column}__lte", moment)) & (Q((f"{column}__lt", moment)) | Q(pk__lt=pk))
