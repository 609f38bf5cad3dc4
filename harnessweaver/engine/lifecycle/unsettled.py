"""A run may end while nobody knows whether a write went through. The question outlives the run."""

import secrets
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

from harnessweaver.contract.approvals import ApprovalRequest
from harnessweaver.contract.durable import Claim
from harnessweaver.contract.requests import RequestStatus, Requirement, StoredRequest
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.effects import noted_writes
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.records import CallRecord, Outcome
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.engine.state.writes import call_of, idempotency_key
from harnessweaver.engine.waits.unknown import UnknownOutcome, reason_to_ask


async def leave_questions(run: Run) -> list[StoredRequest]:
    """The new requests that the run's last commit must store."""
    # A store with only the port keeps no request of a run that has ended.
    if run.host.has_port_only_store or run.state.rehearsal is not None:
        return []
    for record in list(_unasked(run.state.journal, run.requests)):
        call = call_of(record, run.timeline)
        question = UnknownOutcome.about(run, record, call, run.plan.tools.get(call.name))
        await question.open(run, record)
    questions = [each for each in run.requests.new if each.request.kind == UnknownOutcome.kind]
    for stored in questions:
        run.timeline.note_request(stored)
    return questions


def leave_questions_without_app(
    claim: Claim, journal: Journal, timeline: Timeline, now: datetime
) -> list[StoredRequest]:
    """With no spec there is no guard to redact with, and no manifest to name a role.

    So the arguments and the role are those that the timeline or an approval already has, if any.
    """
    env, noted, questions = claim.run.record.envelope, noted_writes(timeline.trace), []
    for record in _unasked(journal, claim.requests):
        call = call_of(record, timeline)
        earlier = [each for each in claim.requests if each.place == record.place]
        shown = noted[record.place].arguments if record.place in noted else None
        for each in earlier:
            if each.request.call and each.request.call.arguments == call.arguments:
                shown = each.redacted_args
        reason = reason_to_ask(call.name, record)
        role = earlier[0].request.approver_role if earlier else None
        request = ApprovalRequest(
            approval_id=f"apr_{secrets.token_hex(12)}",
            run_id=env.run_id,
            reason=reason,
            approver_role=role,
            call=call.model_copy(update={"arguments": shown or {}}),
            requested_at=now,
            kind=UnknownOutcome.kind,
        )
        stored = StoredRequest(
            request=request,
            app=claim.run.app,
            tenant=env.tenant,
            task=env.task,
            requested_by=env.principal.id,
            place=record.place,
            round=record.open_attempts[-1].number,
            requirements=(Requirement(source="governor", reason=reason, role=role),),
            redacted_args=shown,
            idempotency_key=idempotency_key(env.run_id, record),
            channels=earlier[0].channels if earlier else (),
        )
        timeline.note_request(stored)
        questions.append(stored)
    return questions


async def withdraw_questions(run: Run) -> None:
    """A run that is retried deals with its writes itself again, and asks anew where it must."""
    for stored in [each for each in run.requests if each.is_open and each.outlives_run]:
        withdrawn = stored.withdrawn(run.host.clock.now())
        # If an answer came first, it has woken the run, and the next pass takes it up.
        if (await run.writer.retrying(partial(run.host.store.save_request, withdrawn))).saved:
            run.requests.replace(withdrawn)


def _unasked(journal: Journal, requests: Iterable[StoredRequest]) -> Iterator[CallRecord]:
    dealt_with = {(each.place, each.round) for each in requests if _deals_with_it(each)}
    for record in journal.records.values():
        if not record.is_finished and record.open_attempts:
            last = record.open_attempts[-1]
            if last.outcome is Outcome.UNKNOWN and (record.place, last.number) not in dealt_with:
                yield record


def _deals_with_it(stored: StoredRequest) -> bool:
    """One that has expired is opened again when it is stored, by `StoredRequest.closed`."""
    if stored.request.kind != UnknownOutcome.kind or stored.status == RequestStatus.WITHDRAWN:
        return False
    # Someone chose to run the call again, and the run has ended before it could.
    return not (stored.status == RequestStatus.RESOLVED and stored.votes[-1].decision == "retry")
