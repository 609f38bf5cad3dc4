"""What people do to a run, for the pages and the API alike. Each function checks access."""

from typing import Literal, TypeAlias

from django.utils import timezone

from dashboard.audit.trail import record_in
from dashboard.core.database import in_database
from dashboard.core.errors import WrongState
from dashboard.core.hints import Change
from dashboard.core.jsontext import UNSTORABLE_TEXT, is_storable
from dashboard.core.served import runtime_for
from dashboard.core.sql import Transaction, transaction
from dashboard.runs.listing import find_run
from dashboard.runs.models import Run
from dashboard.runs.timeline.interventions import CANCELLED, RETRIED
from dashboard.store import queue, reads, shared_store
from dashboard.tenancy.access import Action, Actor, allows
from dashboard.tenancy.actors import display_name
from harnessweaver import RunStatus
from harnessweaver.contract.base import JsonObject
from harnessweaver.engine import cancel_run
from harnessweaver.errors import PolicyDenied, ValidationFailed

MAX_NOTE = 2_000

RunAction: TypeAlias = Literal["cancel", "retry", "release", "close"]

_WHO_MAY: dict[RunAction, str] = {
    "cancel": "Only whoever started a run, or manages its task, can cancel it.",
    "retry": "Only whoever started a run and may still run its task, or manages it, can retry it.",
    "release": "Only someone who manages a run's task can release it.",
    "close": "Only someone who may approve or manage a run's task can close its escalation.",
}


def actions_for(actor: Actor, run: Run) -> list[RunAction]:
    """What the actor can do to the run as it stands."""
    suits: dict[RunAction, bool] = {
        "cancel": not RunStatus(run.status).is_terminal and not run.cancel_requested,
        "retry": run.can_retry,
        "release": run.hold == queue.RESTORED,
        "close": run.status == RunStatus.ESCALATED and run.closed_at is None,
    }
    return [action for action in suits if suits[action] and _may(actor, action, run)]


async def cancel(actor: Actor, run_id: str) -> None:
    """Cancelling a cancelled run changes nothing."""
    run = await in_database(_ask_to_cancel, actor, run_id)
    runtime = runtime_for(run.app)
    now = runtime.clock.now() if runtime else timezone.now()
    await cancel_run(shared_store(), run_id, now=now, runtime=runtime)


def _ask_to_cancel(actor: Actor, run_id: str) -> Run:
    """From this commit on the run will end, even if this process dies before it has ended it."""
    run = _run_for(actor, "cancel", run_id)
    if run.status == RunStatus.CANCELLED:
        return run
    with transaction() as current:
        # No job is queued, because this process goes on to end the run before it responds.
        asked = queue.request_cancel(current, run_id, queue=False)
        if asked and not run.cancel_requested:
            _audit(current, actor, CANCELLED, run, {"task": run.task})
    if not asked:
        raise WrongState("This run has already ended, so there is nothing to cancel.")
    return run


def retry(actor: Actor, run_id: str) -> None:
    run = _run_for(actor, "retry", run_id)
    with transaction() as current:
        reopened = queue.reopen(current, run_id)
        if reopened:
            # The timeline numbers a retry by how often the run has ended.
            events = reads.events_after(current, run_id, 0)
            ends = sum(event.status.is_terminal for event in events if event.status)
            details = {"cause": run.cause, "number": ends}
            _audit(current, actor, RETRIED, run, details)
    if not reopened:
        raise WrongState(
            "Only a failed run that kept its journal can be retried, or one that a spend limit "
            "blocked."
        )


def release(actor: Actor, run_id: str) -> None:
    run = _run_for(actor, "release", run_id)
    with transaction() as current:
        released = queue.release_hold(run_id)
        if released:
            _audit(current, actor, "run.released", run, {"hold": queue.RESTORED})
    if not released:
        raise WrongState("This run is not held for review. A paused one goes on with its switch.")


def close_escalation(actor: Actor, run_id: str, note: str) -> None:
    run = _run_for(actor, "close", run_id)
    note = _checked_note(note)
    still_open = Run.objects.filter(pk=run_id, status=RunStatus.ESCALATED, closed_at=None)
    with transaction() as current:
        closed = still_open.update(closed_at=timezone.now(), closed_by=actor.id, closing_note=note)
        if closed:
            details = {"run_id": run_id, "requested_by": run.principal, "note": note}
            _audit(current, actor, "escalation.closed", run, details)
            current.announce(Change(run.tenant, run_id, status_changed=True))
    if not closed:
        run.refresh_from_db(fields=["closed_by"])
        done = f"{display_name(run.tenant, run.closed_by)} has already closed this escalation."
        raise WrongState(done if run.closed_by else "This run is not escalated.")


def _audit(current: Transaction, actor: Actor, action: str, run: Run, details: JsonObject) -> None:
    whose = {"requested_by": run.principal, "end_user": run.end_user} if run.end_user else {}
    record_in(current, run.tenant, actor.id, action, run.pk, details | whose)


def _checked_note(note: str) -> str:
    note = note.replace("\r\n", "\n").strip()
    if not is_storable(note):
        message = UNSTORABLE_TEXT
    elif not 0 < len(note) <= MAX_NOTE:
        message = f"Say what was done about it, in up to {MAX_NOTE} characters."
    else:
        return note
    raise ValidationFailed(message, errors=[{"path": ["note"], "message": message}])


def _run_for(actor: Actor, action: RunAction, run_id: str) -> Run:
    run = find_run(actor, run_id, or_escalation=action == "close")
    if not _may(actor, action, run):
        raise PolicyDenied(_WHO_MAY[action], action=action)
    return run


def _may(actor: Actor, action: RunAction, run: Run) -> bool:
    task, is_own = run.task or None, run.principal == actor.id
    besides_managers = {
        "cancel": is_own,
        "retry": is_own and allows(actor, Action.RUN, task),
        "release": False,
        "close": allows(actor, Action.APPROVE, task),
    }
    return besides_managers[action] or allows(actor, Action.MANAGE, task)
