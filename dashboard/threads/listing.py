"""Finding threads. Whoever may see a thread's runs may see the thread."""

from dataclasses import dataclass

from django.db.models import OuterRef, Subquery
from pydantic import BaseModel, Field

from dashboard.runs.listing import PAGE_SIZE, cursor_at, older_than
from dashboard.runs.models import Run, Thread
from dashboard.runs.previews import INPUT_START, preview_of
from dashboard.runs.sight import withheld_among
from dashboard.tenancy.access import Action, Actor, visible
from harnessweaver import ThreadMode
from harnessweaver.errors import NotFound


class ThreadFilter(BaseModel):
    app: str | None = None
    task: str | None = None
    principal: str | None = None
    end_user: str | None = None
    thread: str | None = Field(None, description="The caller's name for it.")
    mode: ThreadMode | None = None
    conversation: bool | None = Field(None, description="False for the gateway's threads.")


@dataclass(frozen=True, slots=True)
class ThreadPage:
    threads: list[Thread]
    # The cursor of the next page, if there is one.
    next: str | None


def find_thread(actor: Actor, thread_id: str) -> Thread:
    """A thread that the actor may not see gives the same error as one that doesn't exist."""
    threads = Thread.objects.filter(pk=thread_id).defer("placeholders")
    if (thread := visible(actor, Action.VIEW, threads).first()) is None:
        raise NotFound("There is no such thread among those that you may see.")
    return thread


def list_threads(
    actor: Actor, wanted: ThreadFilter, cursor: str | None = None, limit: int = PAGE_SIZE
) -> ThreadPage:
    """The one with the latest turn first."""
    lookups = wanted.model_dump(mode="json", exclude_none=True)
    if "thread" in lookups:
        lookups["name"] = lookups.pop("thread")
    if (is_conversation := lookups.pop("conversation", None)) is not None:
        ordered = {ThreadMode.CONVERSATION}
        lookups["mode__in"] = ordered if is_conversation else set(ThreadMode) - ordered
    threads = visible(actor, Action.VIEW, Thread.objects.filter(**lookups))
    if cursor:
        threads = threads.filter(older_than(cursor, "updated_at"))
    rows = list(threads.defer("seen", "placeholders").order_by("-updated_at", "-pk")[: limit + 1])
    last = rows[limit - 1] if len(rows) > limit else None
    return ThreadPage(rows[:limit], cursor_at(last.updated_at, last.pk) if last else None)


def titled(actor: Actor, threads: list[Thread]) -> list[tuple[Thread, str]]:
    """Each with how its first turn begins, or else with its name."""
    first = Run.objects.filter(thread_id=OuterRef("pk")).order_by("created_at").values("pk")[:1]
    ids = Thread.objects.filter(pk__in=[each.pk for each in threads]).values_list(Subquery(first))
    runs = Run.objects.filter(pk__in=[run_id for (run_id,) in ids])
    starts = list(runs.values_list("pk", "thread_id", INPUT_START))
    withheld = withheld_among(actor, [run_id for run_id, _, _ in starts])
    titles = {thread: preview_of(text) for run_id, thread, text in starts if run_id not in withheld}
    return [(each, titles.get(each.pk) or each.name) for each in threads]
