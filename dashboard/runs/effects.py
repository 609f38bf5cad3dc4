"""The writes of runs and of their children: what was called, and what is known of its outcome.

They are read from the timeline, which every release has kept, and from people's answers, which may
come after a run has ended.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from pydantic import AwareDatetime, Field

from dashboard.core.served import runtime_for
from dashboard.core.sql import Sql
from dashboard.runs.models import RUN_PAYLOADS, Run
from dashboard.runs.sight import withheld_among
from dashboard.store import payloads, reads
from dashboard.store.queue import RESTORED
from dashboard.store.shorthand import spellings_of
from dashboard.tenancy.access import Action, Actor, allows
from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.masks import Masked
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.engine import NotedWrite, noted_writes, started_writes
from harnessweaver.support.money import shown_amounts

EffectOutcome: TypeAlias = Literal["done", "failed", "unknown"]

_CHILDREN = "SELECT run_id FROM runs_run WHERE parent_run_id {among_ids}"
_BATCHES = "SELECT run_id, payload FROM runs_eventbatch WHERE run_id {among_ids} AND NOT chunks"


class Effect(Frozen):
    """A call of a tool that writes. Of one in a child that you may not see, only the outcome."""

    tool: str | None = None
    outcome: EffectOutcome
    for_client: bool = Field(
        False, description="A gateway's client runs it, so `done` means only that it was cleared."
    )
    arguments: JsonObject | None = Field(
        None, description="Redacted. Null where they are withheld."
    )
    masked: Masked | None = Field(None, description="The same with masks, if any were redacted.")
    amounts: dict[str, str] = Field({}, description="Those that are money, as people read them.")
    amount: str | None = Field(None, description="The first argument that is money: `$7.00`.")
    key: str | None = Field(None, description="The idempotency key under which it was made.")
    at: AwareDatetime | None = Field(None, description="When its latest attempt ended.")
    run_id: str | None = Field(None, description="The run that made it: this one, or a child.")
    place: str | None = Field(None, description="The place on this run's timeline that led to it.")
    approval_id: str | None = Field(None, description="The open request that asks what happened.")
    settled_by: str | None = Field(None, description="The person who said what happened.")
    reference: str | None = Field(None, description="What they gave as its result, masked.")

    @property
    def shown_arguments(self) -> JsonObject:
        return (self.masked.arguments if self.masked else self.arguments or {}) | self.amounts


def read_effects(reader: Actor, runs: Sequence[Run]) -> dict[str, list[Effect]]:
    """For runs that the reader is known to have access to. Own writes come before children's."""
    notes = read_notes([run.pk for run in runs], "side_effect", "child_run")
    effects = {run.pk: own_effects(run.pk, notes[run.pk]) for run in runs}
    writers = [run.pk for run in runs if effects[run.pk] and run.principal != reader.id]
    withheld = withheld_among(reader, writers)
    for run in runs:
        effects[run.pk] = [
            each.model_copy(
                update={"arguments": None, "masked": None, "amounts": {}, "reference": None}
                if run.pk in withheld
                else {"amount": _amount(run.app, each)}
            )
            for each in effects[run.pk]
        ]
        has_lapsed = run.status == RunStatus.RUNNING and (run.lease_until or 0) < time.time()
        if has_lapsed or run.hold == RESTORED:
            effects[run.pk] = _with_those_cut_short(run.pk, effects[run.pk])
    if not (children := _children_of(runs)):
        return effects
    of_children = read_effects(reader, children)
    places = {
        note.details.get("child_run_id"): note.details.get("place")
        for trace in notes.values()
        for note in trace
    }
    for child in children:
        may_see = allows(reader, Action.VIEW, child.task or None, started_by=child.principal)
        for effect in of_children[child.pk]:
            shown = effect if may_see else Effect(outcome=effect.outcome)
            shown = shown.model_copy(update={"place": places.get(child.pk)})
            effects[str(child.parent_run_id)].append(shown)
    return effects


def _children_of(runs: Sequence[Run]) -> list[Run]:
    """Most runs have none, and finding that out costs little without the ORM."""
    sql = Sql()
    if not (ids := sql.column(_CHILDREN, ids=sql.ids(run.pk for run in runs))):
        return []
    return list(Run.objects.filter(pk__in=ids).defer(*RUN_PAYLOADS).order_by("created_at"))


def read_notes(run_ids: Collection[str], *codes: str) -> defaultdict[str, list[TraceEvent]]:
    """Each run's events with these codes. Only the batches that mention one are decoded."""
    spellings = [each for code in codes for each in spellings_of(code)]
    words = {f"word{number}": spelling for number, spelling in enumerate(spellings)}
    mentions = " OR ".join(f"{{find}}(payload, :{name}) > 0" for name in words)
    statement, sql = f"{_BATCHES} AND ({mentions}) ORDER BY run_id, last_seq", Sql()
    notes = defaultdict[str, list[TraceEvent]](list)
    for run_id, payload in sql.all(statement, ids=sql.ids(run_ids), **words):
        trace, _ = payloads.read_trace([payload])
        notes[run_id] += [event for event in trace if event.code in codes]
    return notes


def own_effects(run_id: str, notes: list[TraceEvent]) -> list[Effect]:
    """From the run's `side_effect` notes. Nothing is withheld, and children are left out."""
    questions: dict[str, StoredRequest] = {}
    if any(note.details.get("outcome") == "unknown" for note in notes):
        asked = reads.requests(Sql(), run_id)
        questions = {each.place: each for each in asked if each.request.kind == "unknown_outcome"}
    return [
        _effect(run_id, place, write, questions.get(place))
        for place, write in noted_writes(notes).items()
    ]


def _effect(run_id: str, place: str, write: NotedWrite, question: StoredRequest | None) -> Effect:
    known: JsonObject = {
        "tool": write.tool,
        "outcome": write.outcome.value,
        "arguments": write.arguments,
        "masked": write.masked,
        "amounts": write.amounts or {},
        "key": write.key,
        "for_client": write.for_client,
        "at": write.at,
    }
    if question is not None and write.arguments is None:
        # The note of a write that a crash cut short has none.
        known |= {"arguments": question.redacted_args, "masked": question.masked}
        known["amounts"] = shown_amounts(question.redacted_args or {}, question.input_schema)
    if question is not None and question.is_open:
        known["approval_id"] = question.request.approval_id
    # After "it did not go through", a retry of the run may have made the call anew.
    elif question and (said := question.settled_as) and write.outcome in ("unknown", said):
        vote = question.votes[-1]
        known |= {"outcome": said, "settled_by": vote.approver.id, "reference": vote.reference}
    return Effect.model_validate({**known, "run_id": run_id, "place": place})


def _with_those_cut_short(run_id: str, noted: list[Effect]) -> list[Effect]:
    """For a run whose process has stopped, and that no other has taken up yet."""
    effects = {each.place: each for each in noted}
    for place, (tool, key) in started_writes(run_id, reads.journal(Sql(), run_id)).items():
        known = Effect(
            tool=tool or "a tool", outcome="unknown", key=key, run_id=run_id, place=place
        )
        effects[place] = effects.get(place, known).model_copy(
            update={"outcome": "unknown", "settled_by": None}
        )
    return list(effects.values())


def _amount(app: str, effect: Effect) -> str | None:
    runtime, arguments = runtime_for(app), effect.arguments or {}
    tool = runtime.spec.manifests.get(effect.tool or "") if runtime else None
    amounts = effect.amounts or shown_amounts(arguments, tool and tool.spec.input_schema)
    return next(iter(amounts.values()), None)
