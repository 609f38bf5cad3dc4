"""The update for a batch of changes: read from the database once, then filtered per socket."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from dashboard.approvals.models import Request
from dashboard.approvals.services import may_read
from dashboard.approvals.shown import ShownRequest, show_in_full
from dashboard.approvals.waiting import WaitingCounts, waits_for
from dashboard.core.pages.text import revealed
from dashboard.governance.pauses import pause_banner, paused_keys
from dashboard.jobs.warning import worker_warning
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, Actor, allows
from harnessweaver.contract.base import JsonObject

RUNS, REQUESTS, ESCALATIONS = "runs", "requests", "escalations"
# Like REQUESTS, but not sent when the only change is new requests, which come with their rows.
INBOX = "inbox"

# With more runs than this, pages resync. Arrivals past the limit are left for pages to fetch.
_MOST_RUNS = 500
_MOST_ARRIVALS = 10
_STILL_NEW = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class ChangedRun:
    run_id: str
    parent_run_id: str | None
    task: str
    principal: str
    thread_id: str | None
    requests_changed: bool
    only_asked: bool

    def topics_for(self, actor: Actor) -> list[str]:
        task = self.task or None
        if not may_read(actor, task, self.principal):
            return []
        topics = [f"run:{run_id}" for run_id in (self.run_id, self.parent_run_id) if run_id]
        topics.append(ESCALATIONS)
        if allows(actor, Action.VIEW, task, started_by=self.principal):
            topics.append(RUNS)
            if self.thread_id:
                topics.append(f"thread:{self.thread_id}")
        if self.requests_changed:
            topics += [REQUESTS] if self.only_asked else [REQUESTS, INBOX]
        return topics


@dataclass(frozen=True, slots=True)
class Arrival:
    """A new request, with its row of the inbox, so that showing it takes no round trip."""

    request: Request
    message: JsonObject

    @classmethod
    def of(cls, item: ShownRequest) -> Self:
        message = {
            "id": item.id,
            # This ends up on lock screens, so it holds no arguments.
            "title": revealed(f"{item.action}, for {item.requester}"),
            "url": reverse("approval", args=[item.id]),
            "row": render_to_string("approvals/row.html", {"item": item, "tab": "mine"}),
        }
        return cls(item.row, message)


@dataclass(frozen=True, slots=True)
class Update:
    runs: list[ChangedRun] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    counts: WaitingCounts | None = None
    # Something may have been missed, so pages read everything again.
    resync: bool = False

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # The channel layer copies a message for each socket, and nobody changes this one.
        return self

    def hint_for(self, actor: Actor, topics: Collection[str]) -> JsonObject:
        """Only what the actor may know and their page asked about. It may be empty."""
        hint: JsonObject = {"resync": True} if self.resync else {}
        if topics:
            touched = {topic for run in self.runs for topic in run.topics_for(actor)}
            if concerned := sorted(touched.intersection(topics)):
                hint["topics"] = concerned
        if mine := [new.message for new in self.arrivals if waits_for(actor, new.request)]:
            hint["arrivals"] = mine
        if self.counts is not None:
            hint["waiting"] = self.counts.count_for(actor)
        return hint


@dataclass(frozen=True, slots=True)
class Banners:
    """The banners at the top of every page, as they stand."""

    workers: str
    # By whether the reader is an administrator, who gets a link too.
    pauses: Mapping[bool, str]

    def hint_for(self, actor: Actor) -> JsonObject:
        return {"workers": self.workers, "pauses": self.pauses[actor.is_admin]}


def read_banners(tenant: str) -> Banners:
    keys = paused_keys(tenant)
    pauses = {is_admin: pause_banner(keys, is_admin=is_admin) for is_admin in (False, True)}
    return Banners(worker_warning(tenant), pauses)


def read_resync(tenant: str) -> Update:
    return Update(counts=WaitingCounts(tenant), resync=True)


def read_update(tenant: str, changed: Mapping[str, bool], announced: Collection[str]) -> Update:
    """`changed` says of each run whether its requests changed too."""
    if len(changed) > _MOST_RUNS:
        return read_resync(tenant)
    # Filter by tenant in Python, or the database might scan the tenant's index instead of the key.
    rows = Run.objects.filter(pk__in=changed)
    columns = rows.values_list("tenant", "pk", "parent_run_id", "task", "principal", "thread_id")
    ours = [row[1:] for row in columns if row[0] == tenant]
    asking = [run_id for run_id, *_ in ours if changed[run_id]]
    requests = list(Request.objects.filter(run_id__in=asking))
    arrivals = _arrivals(tenant, requests, announced)
    told = {new.request.pk for new in arrivals if not new.request.revision}
    untold = {request.run_id for request in requests if request.pk not in told}
    runs = [
        ChangedRun(run_id, parent, task, principal, thread, changed[run_id], run_id not in untold)
        for run_id, parent, task, principal, thread in ours
    ]
    return Update(runs, arrivals, WaitingCounts(tenant)) if asking else Update(runs)


def announcement(request: Request) -> str:
    """A request is announced once, and again whenever the roles that may answer it change."""
    return f"{request.pk} {request.wanted_roles}"


def _arrivals(tenant: str, requests: list[Request], announced: Collection[str]) -> list[Arrival]:
    lately = timezone.now() - _STILL_NEW
    # A later revision without a vote means that the request was escalated to another role.
    rows = [r for r in requests if r.requested_at > lately or (r.revision and not r.answered_by)]
    fresh = [row for row in rows if not row.resolved_at and announcement(row) not in announced]
    fresh.sort(key=lambda row: (row.urgency, row.position))
    return [Arrival.of(item) for item in show_in_full(tenant, fresh[:_MOST_ARRIVALS])]
