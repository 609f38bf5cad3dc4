"""Saves a vote, an escalation or an expiry, with its audit row and the run's wake-up."""

from collections.abc import Sequence

from dashboard.store import leases, outbox, payloads, queue, rows
from dashboard.store.hints import Change
from dashboard.store.sql import Transaction, assignments
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import Notice, SavedRequest
from harnessweaver.contract.requests import RequestStatus, StoredRequest

RUNTIME_ACTOR = "(runtime)"

# Locks the run's row and only then the request's, as the run's own commits do.
_OPEN_REQUEST = """
    SELECT (
        SELECT payload FROM approvals_request
        WHERE approval_id = :approval_id AND run_id = :run_id AND status = 'pending'
    )
    FROM runs_run WHERE run_id = :run_id {for_update}
"""


def save_request(
    current: Transaction, updated: StoredRequest, notices: Sequence[Notice], lease: float | None
) -> SavedRequest:
    """With a `lease`, in seconds, the caller takes the run where it is free."""
    run_id = updated.request.run_id
    found = current.one(_OPEN_REQUEST, run_id=run_id, approval_id=updated.request.approval_id)
    if found is None or found[0] is None:
        return SavedRequest(saved=False)
    row = rows.request_row(current, updated)
    replace = f"""
        UPDATE approvals_request SET {assignments(tuple(row)[2:])}
        WHERE approval_id = :approval_id AND status = 'pending' AND revision = :previous
    """
    if not current.run(replace, **row, previous=updated.revision - 1):
        return SavedRequest(saved=False)
    _audit(current, payloads.read_model(StoredRequest, found[0]), updated)
    outbox.post(current, notices, due_at=updated.request.requested_at)
    current.announce(Change(row["tenant"], run_id, requests_changed=True))
    if updated.is_open:
        return SavedRequest(saved=True)
    # Where the lease can't be had, the run is held or has a holder, and needs no job either.
    queue.wake(current, run_id, queue=lease is None)
    return SavedRequest(True, None if lease is None else leases.acquire(current, run_id, lease))


def _audit(current: Transaction, before: StoredRequest, after: StoredRequest) -> None:
    request = after.request
    actor = RUNTIME_ACTOR
    details: JsonObject = {
        "run_id": request.run_id,
        "requested_by": after.requested_by,
        "tool": request.call.name if request.call else None,
        "status": after.status,
        "before": before.redacted_args,
    }
    if after.votes and after.votes != before.votes:
        vote = after.votes[-1]
        action, actor = "approval.answered", vote.approver.id
        details |= {
            "decision": vote.decision,
            "reason": vote.reason,
            "after": vote.redacted_args if vote.decision == "edit" else before.redacted_args,
        }
    elif after.is_open:
        action = "approval.escalated"
        details |= {"from_role": before.request.approver_role, "to_role": after.escalate_to}
    else:
        expired = after.status == RequestStatus.EXPIRED
        action = "approval.expired" if expired else "approval.closed"
    current.audit(rows.text(after.tenant), actor, action, request.approval_id, details)
