"""A thread's turns as the chat page shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

from django.db.models import Q
from django.utils.safestring import SafeString

from dashboard.approvals.services import readable
from dashboard.runs.models import RUN_PAYLOADS, EventBatch, Run
from dashboard.runs.sight import Sight, sight_of
from dashboard.runs.timeline.folding import Folded, streamed_text
from dashboard.runs.timeline.steps import Step
from dashboard.store import payloads
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import display_name
from dashboard.threads.chatting import ChatTask
from dashboard.threads.markdown import as_html
from dashboard.threads.reading import TurnView
from harnessweaver import Role, RunEvent
from harnessweaver.contract.base import Json
from harnessweaver.contract.requests import StoredRequest

_SHOWN_STEPS = ("tool", "wait", "child")


@dataclass(frozen=True, slots=True)
class Row:
    """A quiet step, or a question with its answer."""

    step: Step
    question: SafeString | None = None
    answer: Json = None


@dataclass(frozen=True, slots=True)
class ShownTurn:
    run: TurnView
    said: Json
    rows: list[Row]
    open_requests: list[StoredRequest]
    # The answer if it is text, or as much of it as has been streamed.
    answer: SafeString | None


def show_turns(actor: Actor, turns: list[TurnView], chat: ChatTask | None) -> list[ShownTurn]:
    ids = [turn.run_id for turn in turns]
    events, requests = _events(turns), _requests(actor, ids)
    runs = Run.objects.defer(*RUN_PAYLOADS).in_bulk(
        ids + [stored.request.run_id for each in requests.values() for stored in each]
    )
    sight = sight_of(actor, runs.values())
    name_of = cache(partial(display_name, actor.tenant))
    shown = []
    # A run may have been erased since its turn was read.
    for turn in (turn for turn in turns if turn.run_id in runs):
        own = sight.events(runs[turn.run_id], events[turn.run_id])
        asked = [_as_seen(sight, stored) for stored in requests[turn.run_id]]
        text = turn.output if turn.status.is_terminal else streamed_text(own)
        shown.append(
            ShownTurn(
                run=turn,
                said=chat.text_in(turn.input) if chat else turn.input,
                rows=list(_rows(actor, turn, own, asked, name_of)),
                open_requests=[stored for stored in asked if stored.is_open],
                answer=as_html(text) if isinstance(text, str) and text else None,
            )
        )
    return shown


def _events(turns: list[TurnView]) -> defaultdict[str, list[RunEvent]]:
    """What an ended turn streamed is left unread: its answer is only what the guards let out."""
    unended = [turn.run_id for turn in turns if not turn.status.is_terminal]
    rows = EventBatch.objects.filter(run_id__in=[turn.run_id for turn in turns])
    rows = rows.filter(Q(chunks=False) | Q(run_id__in=unended))
    batches = defaultdict(list)
    for run_id, payload in rows.values_list("run_id", "payload"):
        batches[run_id].append(payload)
    return defaultdict(list, {pk: payloads.read_events(pk, b, 0) for pk, b in batches.items()})


def _requests(actor: Actor, run_ids: list[str]) -> defaultdict[str, list[StoredRequest]]:
    """By turn, with those of its children."""
    children = dict(
        Run.objects.filter(parent_run_id__in=run_ids).values_list("pk", "parent_run_id")
    )
    found = defaultdict(list)
    for row in readable(actor).filter(run_id__in=[*run_ids, *children]).order_by("position"):
        found[children.get(row.run_id) or row.run_id].append(row.stored())
    return found


def _as_seen(sight: Sight, stored: StoredRequest) -> StoredRequest:
    return stored.model_copy(update={"request": sight.request(stored.request)})


def _rows(
    actor: Actor,
    turn: TurnView,
    events: list[RunEvent],
    requests: list[StoredRequest],
    name_of: Callable[[str], str],
) -> Iterator[Row]:
    by_id = {stored.request.approval_id: stored for stored in requests}
    # In the history, a question is followed by its answer as the guards left that.
    answers = defaultdict(list)
    for question, answer in pairwise(turn.messages):
        if (question.role, answer.role) == (Role.ASSISTANT, Role.USER):
            answers[question.content].append(answer.content)
    for step in Folded(events, name_of=name_of).steps:
        stored = by_id.get(step.details.get("approval_id", "")) if step.kind == "wait" else None
        if step.kind not in _SHOWN_STEPS or (stored and stored.is_open):
            continue
        if not (stored and stored.addressee and stored.votes):
            yield Row(step)
            continue
        text, vote = stored.request.reason, stored.votes[-1]
        # Until the turn ends, no guard may have seen the answer, so only its author is shown it.
        own = vote.result if vote.approver.id == actor.id else None
        yield Row(step, as_html(text), answers[text].pop(0) if answers[text] else own)
