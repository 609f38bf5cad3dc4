"""The auditors' export: each side effect of a tenant's runs, with who allowed it and why."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Q, QuerySet
from pydantic import AwareDatetime

from dashboard.audit.fingerprints import fingerprint_key
from dashboard.core.spreadsheets import csv_lines
from dashboard.core.sql import Sql
from dashboard.runs.effects import Effect, EffectOutcome, own_effects, read_notes
from dashboard.runs.models import Run
from dashboard.runs.sight import withheld_among
from dashboard.store import reads
from dashboard.tenancy.access import Actor
from harnessweaver.contract.approvals import Answer
from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.masks import Fingerprint
from harnessweaver.contract.requests import Requirement, StoredRequest, Vote
from harnessweaver.contract.runs import TraceEvent
from harnessweaver.contract.tally import Tally
from harnessweaver.support.masking import fingerprint

_RUNS_AT_ONCE = 200


class Answered(Frozen):
    approver: str
    decision: Answer
    at: AwareDatetime
    reason: str | None
    # The arguments that an edit changed.
    changed: tuple[str, ...] | None


class Approved(Frozen):
    """One control, or one of its stages, and the people who counted for it."""

    rule: str
    layer: str | None
    stage: int | None
    role: str | None
    approvers: list[Answered]


class SideEffect(Frozen):
    at: AwareDatetime | None
    tool: str | None
    outcome: EffectOutcome
    for_client: bool
    amount: str | None
    # Masked. Null if they are withheld, or if a crash left no record of them.
    arguments: JsonObject | None
    fingerprints: tuple[Fingerprint, ...]
    withheld: bool
    requester: str
    started_at: AwareDatetime
    asked_at: AwareDatetime | None
    approved_at: AwareDatetime | None
    approvals: list[Approved]
    edits: list[Answered]
    # What people answered when nobody knew whether it had gone through.
    outcome_answers: list[Answered]
    reference: str | None
    rules: list[str]
    profiles: list[str]
    app: str
    task: str
    task_version: str
    run_id: str
    key: str | None


def side_effects(
    actor: Actor, *, q: str = "", since: date | None = None, until: date | None = None
) -> Iterator[SideEffect]:
    """Oldest run first. The caller has checked that the actor may audit their tenant."""
    runs = Run.objects.filter(tenant=actor.tenant)
    if since:
        runs = runs.filter(updated_at__gte=datetime.combine(since, time.min, UTC))
    if until:
        runs = runs.filter(created_at__lte=datetime.combine(until, time.max, UTC))
    sought = [q.casefold(), fingerprint(fingerprint_key(), actor.tenant, q)] if q else []
    for batch in _batches(runs):
        notes = read_notes([run.pk for run in batch], "side_effect", "approved")
        withheld = withheld_among(actor, list(notes)) if notes else set()
        for run in (run for run in batch if run.pk in notes):
            for each in _of_run(run, notes[run.pk], is_withheld=run.pk in withheld):
                day = (each.at or each.started_at).astimezone(UTC).date()
                text = each.model_dump_json().casefold() if sought else ""
                is_sought = not sought or any(word in text for word in sought)
                if is_sought and (since or day) <= day <= (until or day):
                    yield each


def export_lines(effects: Iterator[SideEffect], file_format: str) -> Iterator[str]:
    if file_format == "jsonl":
        yield from (f"{json.dumps(each.model_dump(mode='json'))}\n" for each in effects)
        return
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    yield "\N{BYTE ORDER MARK}" + csv_lines([list(SideEffect.model_fields)])
    for each in effects:
        yield csv_lines([[_cell(value) for _, value in each]])


def _batches(runs: QuerySet[Run]) -> Iterator[list[Run]]:
    runs = runs.defer("input", "result", "progress", "origin").order_by("created_at", "pk")
    remaining = runs
    while batch := list(remaining[:_RUNS_AT_ONCE]):
        yield batch
        at, pk = batch[-1].created_at, batch[-1].pk
        remaining = runs.filter(Q(created_at__gte=at) & (Q(created_at__gt=at) | Q(pk__gt=pk)))


def _of_run(run: Run, notes: list[TraceEvent], *, is_withheld: bool) -> Iterator[SideEffect]:
    effects = own_effects(run.pk, notes)
    requests = reads.requests(Sql(), run.pk) if effects else ()
    noted: dict[str | None, JsonObject] = {}
    for note in notes:
        known = noted.setdefault(note.details.get("place"), {})
        # Only the latest approval of a call says which rules it met.
        known |= {"rules": None, **note.details} if note.code == "approved" else note.details
    for effect in effects:
        asked = [each for each in requests if each.place == effect.place]
        yield _described(run, effect, noted[effect.place], asked, is_withheld=is_withheld)


def _described(
    run: Run,
    effect: Effect,
    noted: JsonObject,
    asked: Sequence[StoredRequest],
    *,
    is_withheld: bool,
) -> SideEffect:
    def answered(vote: Vote) -> Answered:
        said = {"reason", "changed"}
        fields = {name: None if is_withheld else getattr(vote, name) for name in said}
        return Answered(approver=vote.approver.id, decision=vote.decision, at=vote.at, **fields)

    approvals = [s for s in asked if s.request.kind == "approval" and s.status != "withdrawn"]
    doubts = [s for s in asked if s.request.kind == "unknown_outcome"]
    last = approvals[-1] if approvals else None
    requirements = [Requirement(reason="", **each) for each in noted.get("rules") or ()]
    if last is not None and noted.get("rules") is None:
        requirements = list(last.requirements)
    tally = Tally(requirements, last.votes if last else ())
    # A vote that is carried over to a later request is listed once.
    outcome_votes = {(v.approver.id, v.at, v.decision): v for s in doubts for v in s.votes}
    shown = Effect(outcome=effect.outcome) if is_withheld else effect
    return SideEffect(
        **effect.model_dump(include={"at", "tool", "outcome", "for_client", "key"}),
        amount=next(iter(shown.amounts.values()), None),
        arguments=shown.masked.arguments if shown.masked else shown.arguments,
        fingerprints=shown.masked.fingerprints if shown.masked else (),
        reference=shown.reference,
        withheld=is_withheld,
        requester=run.principal,
        started_at=run.created_at,
        asked_at=approvals[0].request.requested_at if approvals else None,
        approved_at=last.resolved_at if last else None,
        approvals=[
            Approved(
                rule=each.source,
                layer=each.band,
                stage=each.stage,
                role=each.role,
                approvers=[answered(vote) for vote in tally.votes_for(each)],
            )
            for each in requirements
        ],
        edits=[answered(each.votes[-1]) for each in approvals if each.status == "edited"],
        outcome_answers=[answered(vote) for vote in outcome_votes.values()],
        rules=list(dict.fromkeys(each.source for each in requirements)),
        # An earlier release noted no version with a call, only all those that governed its run.
        profiles=noted.get("profiles", json.loads(run.profiles)),
        app=run.app,
        task=run.task,
        task_version=run.task_version,
        run_id=run.pk,
    )


def _cell(value: Any) -> str:
    """As a person would write it in a spreadsheet."""
    match value:
        case None:
            return ""
        case datetime():
            return value.astimezone(UTC).isoformat(timespec="seconds")
        case dict():
            return json.dumps(value, ensure_ascii=False)
        case list() | tuple():
            return "; ".join(map(_cell, value))
        case Fingerprint():
            return f"{value.field}: {value.masked} {value.fingerprint}"
        case Answered():
            changed = f" {', '.join(value.changed)}" if value.changed else ""
            why = f" {json.dumps(value.reason, ensure_ascii=False)}" if value.reason else ""
            return f"{value.approver} ({value.decision}{changed}, {_cell(value.at)}{why})"
        case Approved():
            stage = f", stage {value.stage}" if value.stage else ""
            people = ", ".join(map(_cell, value.approvers))
            return f"{value.rule}{stage}, {value.role or 'any approver'}: {people}"
    return str(value)
