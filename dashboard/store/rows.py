"""The columns that copy from a payload what lists filter and sort by."""

from typing import Any

from dashboard.core.sql import Sql
from dashboard.store import payloads
from dashboard.store.inbox_columns import inbox_columns
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import StoredRun
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine import Use
from harnessweaver.support.jsonsafe import clean_text, digest_of

# The envelope's attribute that names the gateway's door. A call's children inherit it.
DOOR_ATTRIBUTE = "gateway_door"


def text(value: object) -> str:
    return "" if value is None else clean_text(str(value))


def key_digest(tenant: str, task: str | None, key: str) -> str:
    return digest_of([tenant, task or "", key])


def _door_of(attributes: JsonObject) -> str:
    door = attributes.get(DOOR_ATTRIBUTE)
    return door if isinstance(door, str) else ""


def run_row(sql: Sql, run: StoredRun) -> dict[str, Any]:
    record, envelope = run.record, run.record.envelope
    return {
        "run_id": record.run_id,
        "app": text(run.app),
        "tenant": text(record.tenant),
        "task": text(record.task),
        "task_version": text(envelope.task_version),
        "principal": text(envelope.principal.id),
        "end_user": text(envelope.end_user),
        "thread": text(envelope.thread),
        "thread_id": run.thread_id,
        "parent_run_id": envelope.parent_run_id,
        "door": _door_of(envelope.attributes),
        "status": record.status.value,
        "resumable": run.resumable,
        "created_at": sql.moment(record.created_at),
        "updated_at": sql.moment(record.updated_at),
        "profiles": payloads.dump(run.profiles),
        "origin": payloads.write_origin(run),
        "input": payloads.dump(record.input),
        **(result_columns(record.result) if record.result else {}),
    }


def result_columns(result: RunResult) -> dict[str, Any]:
    error = result.error if result.status.is_terminal else None
    return {
        "result": payloads.pack(result),
        "cause": text(error.details.get("code") or error.code) if error else None,
        "cause_source": text(error.details.get("source")) if error else "",
        "input_tokens": result.usage.input_tokens,
        "output_tokens": result.usage.output_tokens,
        "cost_usd": result.cost_usd,
        "cost_known": result.cost_known,
    }


def children_columns(progress: JsonObject) -> dict[str, Any]:
    """Empty for a run without children, whose commits then write no more than they must."""
    if not (stored := progress.get("children_use")):
        return {}
    used = Use.load(stored)
    return {
        "children_input_tokens": used.input_tokens,
        "children_output_tokens": used.output_tokens,
        "children_cost_usd": float(used.cost_usd),
    }


def request_row(sql: Sql, stored: StoredRequest) -> dict[str, Any]:
    request = stored.request
    risk = request.tool.risk if request.tool else None
    return {
        "approval_id": request.approval_id,
        "run_id": request.run_id,
        "app": text(stored.app),
        "tenant": text(stored.tenant),
        "task": text(stored.task),
        "status": stored.status.value,
        "kind": request.kind,
        "tool": text(request.call.name if request.call else None),
        "risk": text(risk),
        "approver_role": text(request.approver_role),
        "requested_by": text(stored.requested_by),
        "answered_by": text(stored.votes[-1].approver.id if stored.votes else None),
        "revision": stored.revision,
        "requested_at": sql.moment(request.requested_at),
        "expires_at": sql.moment(request.expires_at),
        "due_at": sql.moment(stored.due_at),
        "resolved_at": sql.moment(stored.resolved_at),
        "payload": payloads.pack(stored),
        **inbox_columns(stored),
    }
