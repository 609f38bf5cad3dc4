"""Threads as the API gives them, and the chat page reads them."""

from typing import Any

from pydantic import AwareDatetime, Field

from dashboard.runs.listing import RunFilter
from dashboard.runs.models import Thread, Turn
from dashboard.runs.reading import RunView, read_runs
from dashboard.store import payloads
from dashboard.store.threads import read_seen
from dashboard.tenancy.access import Actor
from dashboard.threads.listing import ThreadFilter, find_thread, list_threads
from harnessweaver import Labels, Message, ThreadMode
from harnessweaver.contract.base import Frozen
from harnessweaver.contract.threads import THREAD_HOLD


class ThreadView(Frozen):
    id: str
    thread: str = Field(description="The caller's name for it.")
    app: str
    task: str
    principal: str
    end_user: str | None
    mode: ThreadMode = Field(description="Only a conversation has an order and a history.")
    created_at: AwareDatetime
    updated_at: AwareDatetime = Field(description="When its latest turn was asked for.")


class ThreadList(Frozen):
    items: list[ThreadView]
    next: str | None


class TurnView(RunView):
    """Its trace is left empty."""

    tool_calls: tuple[str, ...] = Field(description="The tools in its part of the history.")
    # A tool's arguments and result are for the model, as on a timeline without `capture_content`.
    messages: tuple[Message, ...] = Field(default=(), exclude=True)


class ThreadDetail(ThreadView):
    labels: Labels = Field(description="What its turns have read between them.")
    turns: list[TurnView] = Field(description="The latest ones, oldest first.")
    next: str | None = Field(description="The cursor of the turns before these.")


def read_threads(actor: Actor, wanted: ThreadFilter, cursor: str | None, limit: int) -> ThreadList:
    page = list_threads(actor, wanted, cursor, limit)
    return ThreadList(items=[ThreadView(**_fields(each)) for each in page.threads], next=page.next)


def read_thread(actor: Actor, thread_id: str, cursor: str | None, limit: int) -> ThreadDetail:
    thread = find_thread(actor, thread_id)
    page = read_runs(actor, RunFilter(thread_id=thread.pk), cursor, limit)
    runs = page.items[::-1]
    rows = Turn.objects.in_bulk([run.run_id for run in runs])
    if len(rows) == len(runs):
        runs.sort(key=lambda run: rows[run.run_id].position)
    unended = Turn.objects.filter(thread_id=thread.pk, has_ended=False).order_by("position")
    current = unended.values_list("pk", flat=True).first()
    turns = [_turn(run, rows.get(run.run_id), current) for run in runs]
    labels = read_seen(thread.seen).labels
    return ThreadDetail(**_fields(thread), labels=labels, turns=turns, next=page.next)


def _turn(run: RunView, row: Turn | None, current: str | None) -> TurnView:
    stored = payloads.unpack(row.messages) if row and row.messages else []
    messages = tuple(map(Message.model_validate, stored))
    is_behind = run.hold == THREAD_HOLD and current != run.run_id
    return TurnView(
        **dict(run) | {"behind_run_id": current if is_behind else None},
        tool_calls=tuple(call.name for message in messages for call in message.tool_calls),
        messages=() if run.withheld else messages,
    )


def _fields(thread: Thread) -> dict[str, Any]:
    same = ("app", "task", "principal", "mode", "created_at", "updated_at")
    renamed = {"id": thread.pk, "thread": thread.name, "end_user": thread.end_user or None}
    return {name: getattr(thread, name) for name in same} | renamed
