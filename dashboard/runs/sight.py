"""How much of a run its reader gets to see, beyond the fact that they may view it.

A run that read restricted context shows its content only to those who may read that context too.
And a run says nothing of a parent or a child that the reader may not view. Whoever started a run
sees all of it, since it read everything with their rights.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.dispatch import Signal

from dashboard.core.sql import Sql
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, Actor, allows, visible
from harnessweaver import Acl, ApprovalRequest, RunEvent, RunResult, TraceEvent
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.engine import Progress
from harnessweaver.errors import PolicyDenied

WITHHELD = "Withheld, because the run read something that you may not read."

# Sent with `actor` and `item_ids`. A receiver returns the ids of the context items among them that
# the actor may not read today. That covers a document which was restricted after a run read it.
finding_unreadable_items = Signal()

_HAVE_READ_CONTEXT = """
    SELECT run_id, progress FROM runs_run WHERE run_id {among_ids} AND principal <> :reader
        AND ({find}(progress, 'context_ids"') > 0 OR {find}(progress, '"restrictions"') > 0)
"""

# The details of events and errors that say what happened without quoting anything.
_FREE_OF_CONTENT = frozenset(
    "action approval_id approver band child_run_id code cost_usd decision duration_ms fail_mode "  # noqa: SIM905
    "guard hold input_tokens is_error kind model number origin outcome output_tokens place role "
    "router source status step task to tool tools waited_ms".split()
)


@dataclass(frozen=True, slots=True)
class Sight:
    """Made by `sight_of`. Its methods give what was read as this reader may have it."""

    actor: Actor
    # The ids of the runs whose content is withheld, and of the relatives that aren't to be named.
    withheld: Collection[str]
    unseen: Collection[str]

    def input(self, run: Run, *, to_answer: bool = False) -> Json:
        """`to_answer`: the reader must deal with the run, and needs to know what it was asked.

        Only a child's input can quote what was read, since any other came before the reading.
        """
        is_shown = run.pk not in self.withheld or (to_answer and not run.parent_run_id)
        return run.stored().record.input if is_shown else None

    def parent_of(self, run: Run) -> str | None:
        return None if run.parent_run_id in self.unseen else run.parent_run_id

    def result(self, run: Run, result: RunResult) -> RunResult:
        if run.principal == self.actor.id:
            return result
        approvals = tuple(self.request(r) for r in result.approvals if r.run_id not in self.unseen)
        changes: JsonObject = {
            "approvals": approvals,
            "approval": next(iter(approvals), None),
            "trace": tuple(self._trace(run, each) for each in result.trace),
        }
        if run.pk in self.withheld:
            changes["output"] = None
            if error := result.error:
                blanked = {"message": WITHHELD, "details": _without_content(error.details)}
                changes["error"] = error.model_copy(update=blanked)
        return result.model_copy(update=changes)

    def events(self, run: Run, events: list[RunEvent]) -> list[RunEvent]:
        """None is left out, so that their numbers still serve as cursors."""
        if run.principal == self.actor.id:
            return events
        return [self._event(run, event) for event in events]

    def request(self, request: ApprovalRequest) -> ApprovalRequest:
        if request.run_id not in self.withheld:
            return request
        call = request.call and request.call.model_copy(update={"arguments": {}})
        blanked = dict.fromkeys(("question", "answer_schema"))
        return request.model_copy(
            update={"reason": WITHHELD, "call": call, "earlier_calls": (), "totals": (), **blanked}
        )

    def _event(self, run: Run, event: RunEvent) -> RunEvent:
        if event.trace and (trace := self._trace(run, event.trace)) is not event.trace:
            return event.model_copy(update={"trace": trace})
        if run.pk in self.withheld and event.approval:
            return event.model_copy(update={"approval": self.request(event.approval)})
        if run.pk in self.withheld and event.chunk:
            empty = event.chunk.model_copy(update={"delta": "", "finish_reason": None})
            return event.model_copy(update={"chunk": empty})
        return event

    def _trace(self, run: Run, trace: TraceEvent) -> TraceEvent:
        details = trace.details
        if "child_run_id" in details and not allows(self.actor, Action.VIEW, details.get("task")):
            trace = trace.model_copy(update={"details": {"place": details.get("place")}})
        if run.pk in self.withheld:
            blanked = {"reason": None, "details": _without_content(trace.details)}
            trace = trace.model_copy(update=blanked)
        return trace


def sight_of(actor: Actor, runs: Iterable[Run], results: Iterable[RunResult] = ()) -> Sight:
    """Call this after reading what is to be shown. Until then a run may read something more.

    A waiting run's result lists its children's requests too, so pass the results that are shown.
    """
    others = [run for run in runs if run.principal != actor.id]
    if not others:
        return Sight(actor, (), ())
    ids = {run.pk for run in others}
    asking = {
        each.run_id for result in results if result.run_id in ids for each in result.approvals
    }
    relatives = (asking | {run.parent_run_id for run in others if run.parent_run_id}) - ids
    if relatives and not allows(actor, Action.VIEW, None):
        seen = visible(actor, Action.VIEW, Run.objects.filter(pk__in=relatives))
        unseen = relatives.difference(seen.values_list("pk", flat=True))
    else:
        unseen = set()
    return Sight(actor, withheld_among(actor, ids | asking), unseen)


def withheld_among(actor: Actor, run_ids: Collection[str]) -> set[str]:
    """The runs that someone else started, and that read context which the actor may not."""
    if not run_ids:
        return set()
    sql = Sql()
    rows = sql.all(_HAVE_READ_CONTEXT, ids=sql.ids(run_ids), reader=actor.id)
    read = {run_id: Progress.load(json.loads(text)) for run_id, text in rows}
    item_ids = {item for progress in read.values() for item in progress.quotable_ids}
    answers = finding_unreadable_items.send(Run, actor=actor, item_ids=item_ids) if item_ids else ()
    unreadable = {item for _, found in answers for item in found or ()}
    return {
        run_id
        for run_id, progress in read.items()
        if unreadable.intersection(progress.quotable_ids)
        or not all(
            Acl(**acl).allows(actor.tenant, actor.principal) for acl in progress.restrictions
        )
    }


def require_content(actor: Actor, run: Run) -> None:
    """For what is of no use without the run's content, such as a replay."""
    if withheld_among(actor, [run.pk]):
        raise PolicyDenied("This run read something that you may not read, and may quote it.")


def _without_content(details: JsonObject) -> JsonObject:
    return {name: value for name, value in details.items() if name in _FREE_OF_CONTENT}
