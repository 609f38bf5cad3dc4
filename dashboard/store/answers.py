"""Saves a vote, an escalation or an expiry, with its audit row and the run's wake-up."""

from collections import defaultdict

from dashboard.audit.trail import record_in
from dashboard.core.hints import Change
from dashboard.core.sql import Transaction, assignments
from dashboard.store import leases, outbox, queue, reads, rows, totals
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.durable import Announcement, Revision, SavedRequest
from harnessweaver.contract.requests import RequestStatus, StoredRequest, Vote
from harnessweaver.support.money import shown_amounts

RUNTIME_ACTOR = "(runtime)"

# Whoever writes a run's requests locks the run's row first.
_LOCK = "SELECT end_user FROM runs_run WHERE run_id = :run_id {for_update}"


def revise_request(
    current: Transaction,
    run_id: str,
    approval_id: str,
    revise: Revision,
    *,
    announce: Announcement | None = None,
    acquire_for: str | None,
    lease: float,
) -> SavedRequest:
    locked = current.send(_LOCK, run_id=run_id)
    requests = {each.request.approval_id: each for each in reads.requests(current, run_id)}
    stored = requests.get(approval_id)
    if stored is None or not stored.is_open or (updated := revise(stored)) is None:
        return SavedRequest(saved=False, request=stored)
    requests[approval_id] = updated
    row = rows.request_row(current, updated)
    changes = assignments(tuple(row)[2:])
    current.send(f"UPDATE approvals_request SET {changes} WHERE approval_id = :approval_id", **row)
    if updated.request.kind != "timer":
        _audit(current, stored, updated, end_user=locked.first()[0])
    totals.settle(current, updated.settled_shares)
    notices = announce(stored, updated) if announce else ()
    outbox.post(current, notices, due_at=updated.request.requested_at)
    claim = None
    if (acquires := acquire_for == updated.app) and not updated.is_open:
        claim = leases.wake_and_acquire(current, run_id, lease, list(requests.values()))
    current.announce(
        Change(row["tenant"], run_id, requests_changed=True, status_changed=claim is not None)
    )
    if claim is None and not updated.is_open:
        # Where the lease can't be had, the run is held or has a holder, and needs no job either.
        queue.wake(current, run_id, queue=not acquires)
    return SavedRequest(True, claim, updated)


def _audit(
    current: Transaction, before: StoredRequest, after: StoredRequest, end_user: str
) -> None:
    request = after.request
    actor = RUNTIME_ACTOR
    details: JsonObject = {
        "run_id": request.run_id,
        "requested_by": after.requested_by,
        "tool": request.call.name if request.call else None,
        "status": after.status,
        "before": _kept(before),
    }
    if end_user:
        details["end_user"] = end_user
    sides: dict[str, StoredRequest | Vote] = {"before": before}
    if request.kind != "approval":
        details["kind"] = request.kind
    if request.earlier_calls:
        earlier = before.redacted().request.earlier_calls
        details["earlier_calls"] = [{"tool": c.name, "arguments": c.arguments} for c in earlier]
    if after.votes and after.votes != before.votes:
        vote = after.votes[-1]
        action, actor = "approval.answered", vote.approver.id
        details |= {
            "decision": vote.decision,
            "reason": vote.reason,
            "after": _kept(vote) if vote.decision == "edit" else _kept(before),
        }
        stages = after.tally().stages_of(vote)
        more = {"changed": vote.changed, "reference": vote.reference, "stages": stages}
        details |= {name: value for name, value in more.items() if value}
        if vote.decision == "edit":
            sides["after"] = vote
    elif after.is_open:
        action = "approval.escalated"
        details |= {"from_role": before.request.approver_role, "to_role": _deputy(before, after)}
    else:
        expired = after.status == RequestStatus.EXPIRED
        action = "approval.expired" if expired else "approval.closed"
    details |= _fingerprints_and_amounts(sides, after.input_schema)
    record_in(current, rows.text(after.tenant), actor, action, request.approval_id, details)


def _kept(holder: StoredRequest | Vote) -> JsonObject | None:
    return holder.masked.arguments if holder.masked else holder.redacted_args


def _fingerprints_and_amounts(sides: dict[str, StoredRequest | Vote], schema: Json) -> JsonObject:
    """Each under `before`, and for an edit also under `after`."""
    found: defaultdict[str, JsonObject] = defaultdict(dict)
    for side, holder in sides.items():
        if holder.masked and holder.masked.fingerprints:
            found["fingerprints"][side] = holder.masked.fingerprints
        if amounts := shown_amounts(holder.redacted_args or {}, schema):
            found["amounts"][side] = amounts
    return found


def _deputy(before: StoredRequest, after: StoredRequest) -> str | None:
    pairs = zip(before.requirements, after.requirements, strict=True)
    passed = (after.passed_to(new) for old, new in pairs if not before.passed_to(old))
    return next(filter(None, passed), None)
