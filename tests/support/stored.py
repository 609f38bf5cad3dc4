"""Runs, commits and requests as the engine would hand them to a store."""

from datetime import UTC, datetime

from harnessweaver.contract.approvals import ApprovalRequest
from harnessweaver.contract.durable import FIRST_FENCE, RunCommit, StoredRun
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Envelope, Principal
from harnessweaver.contract.requests import RequestStatus, Requirement, StoredRequest, Vote
from harnessweaver.contract.runs import RunEvent, RunRecord, TraceEvent
from harnessweaver.contract.tools import ToolCall, ToolInfo

NOW = datetime(2026, 1, 5, 9, tzinfo=UTC)


def a_run(run_id="run_1", *, app="desk", resumable=True, input=None, at=NOW, **envelope):
    envelope = {"tenant": "acme", "task": "refund", "principal": "ana", **envelope}
    envelope = Envelope.new(run_id=run_id, **envelope)
    record = RunRecord(
        run_id=run_id,
        tenant=envelope.tenant,
        task=envelope.task,
        status=RunStatus.PENDING,
        envelope=envelope,
        input=input,
        created_at=at,
        updated_at=at,
    )
    return StoredRun(record, app=app, spec_digest="spec", resumable=resumable, input_digest="in")


def a_commit(run_id="run_1", status="running", *, fence=FIRST_FENCE, at=NOW, **fields):
    return RunCommit(run_id, fence, at, RunStatus(status), fields.pop("progress", {}), **fields)


async def create(store, run=None, status="running", **fields):
    run = run or a_run()
    fields.setdefault("at", run.record.created_at)
    return await store.commit(a_commit(run.record.run_id, status, create=run, **fields))


def an_event(seq, run_id="run_1", **details):
    trace = TraceEvent(
        seq=seq, at=NOW, kind="hook", source="runtime", hook="tool.after", details=details
    )
    return RunEvent(run_id=run_id, seq=seq, at=NOW, type="trace", trace=trace)


def a_request(approval_id="apr_1", run_id="run_1", *, expires_at=None, quorum=1, **fields):
    request = ApprovalRequest(
        approval_id=approval_id,
        run_id=run_id,
        reason="Over the limit",
        approver_role="finance",
        call=ToolCall(id="call_1", name="pay", arguments={"card": "4111", "amount": 500}),
        tool=ToolInfo(name="pay", risk="high", side_effect="write_external"),
        requested_at=NOW,
        expires_at=expires_at,
    )
    requirement = Requirement(
        source="policy.rules[cap]", reason="Over", role="finance", quorum=quorum
    )
    usual = {
        "app": "desk",
        "tenant": "acme",
        "task": "refund",
        "requested_by": "ana",
        "place": "#1",
        "requirements": (requirement,),
        "redacted_args": {"card": "[CARD]", "amount": 500},
    }
    return StoredRequest(request=request, **{**usual, **fields})


def voted(stored, approver="fin", status="approved", decision="approve", **fields):
    vote = Vote(
        approver=Principal(id=approver), decision=decision, at=NOW, counts_as=("finance",), **fields
    )
    return stored.model_copy(
        update={
            "votes": (*stored.votes, vote),
            "status": RequestStatus(status),
            "revision": stored.revision + 1,
            "resolved_at": None if status == "pending" else NOW,
        }
    )


async def create_waiting(store, run=None, *requests):
    """A run that has given up its lease to wait; returns its first request."""
    run = run or a_run()
    run_id = run.record.run_id
    requests = requests or (a_request(run_id.replace("run", "apr"), run_id),)
    await create(store, run, "awaiting_approval", requests=requests, release=True)
    return requests[0]
