"""The StateStore port. The engine uses the durable protocol instead, on the same runs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from dashboard.core.hints import Change
from dashboard.core.sql import Sql, Transaction, read
from dashboard.store import commits, payloads, reads, rows, samples
from dashboard.store.writer import write
from harnessweaver.contract.durable import StoredRun
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.contract.runs import Checkpoint, RecordedCall, RunEvent, RunRecord
from harnessweaver.stores.recordings import as_recording

_CLAIM = """
    UPDATE runs_checkpoint SET approval_id = :approval_id, payload = :payload
    WHERE run_id = :run_id AND approval_id = :waits_on
"""


class PortMethods:
    async def put_run(self, record: RunRecord) -> None:
        await write(partial(_put_run, record=record), record.run_id)

    async def get_run(self, run_id: str) -> RunRecord | None:
        run = await read(reads.run, run_id)
        return run.record if run else None

    async def put_checkpoint(self, checkpoint: Checkpoint) -> None:
        await _replace("runs_checkpoint", _checkpoint_row(checkpoint), "run_id")

    async def get_checkpoint(self, run_id: str) -> Checkpoint | None:
        return await read(_checkpoint, run_id)

    async def delete_checkpoint(self, run_id: str) -> None:
        statement = "DELETE FROM runs_checkpoint WHERE run_id = :run_id"
        await write(lambda current: current.run(statement, run_id=run_id), run_id)

    async def claim_approval(self, checkpoint: Checkpoint, approval_id: str) -> bool:
        values = {**_checkpoint_row(checkpoint), "waits_on": approval_id}
        return bool(await write(lambda current: current.run(_CLAIM, **values), checkpoint.run_id))

    async def claim_idempotency(self, tenant: str, task: str, key: str, run_id: str) -> str:
        return await write(lambda current: commits.claim_key(current, tenant, task, key, run_id))

    async def append_event(self, event: RunEvent) -> None:
        row = {
            "run_id": event.run_id,
            "last_seq": event.seq,
            "chunks": event.type == "chunk",
            "payload": payloads.write_events([event]),
        }
        await _replace("runs_eventbatch", row, "run_id, last_seq")

    async def events(self, run_id: str) -> Sequence[RunEvent]:
        return await read(reads.events_after, run_id, -1)

    async def append_recording(self, call: RecordedCall) -> None:
        row = {"run_id": call.run_id, "seq": call.seq, "payload": payloads.pack(call)}
        await _replace("runs_recordedcall", row, "run_id, seq")

    async def recording(self, run_id: str) -> Sequence[RecordedCall]:
        return await read(_recording, run_id)

    async def put_sample(self, sample: OnlineSample) -> None:
        await write(partial(samples.put, sample=sample), sample.run_id)

    async def samples(self, task: str | None = None) -> Sequence[OnlineSample]:
        return await read(samples.oldest_first, task)

    async def aclose(self) -> None:
        """The threads and their connections belong to the process, and other stores use them."""


async def _replace(table: str, row: dict[str, Any], key: str) -> None:
    await write(lambda current: current.insert(table, row, replace_on=key), row["run_id"])


def _put_run(current: Transaction, record: RunRecord) -> None:
    known = reads.run(current, record.run_id) or StoredRun(record, "", "", resumable=False)
    run = StoredRun(
        record,
        known.app,
        known.spec_digest,
        known.resumable,
        known.input_digest,
        {},
        known.profiles,
    )
    ended_at = current.moment(record.updated_at) if record.status.is_terminal else None
    row = {"result": "", **rows.run_row(current, run), "ended_at": ended_at, "queued_at": None}
    current.insert("runs_run", row, replace_on="run_id")
    current.announce(Change(row["tenant"], record.run_id, status_changed=True))


def _checkpoint_row(checkpoint: Checkpoint) -> dict[str, Any]:
    return {
        "run_id": checkpoint.run_id,
        "approval_id": checkpoint.approval.approval_id if checkpoint.approval else None,
        "payload": payloads.pack(checkpoint),
    }


def _checkpoint(sql: Sql, run_id: str) -> Checkpoint | None:
    row = sql.one("SELECT payload FROM runs_checkpoint WHERE run_id = :run_id", run_id=run_id)
    return payloads.read_model(Checkpoint, row[0]) if row else None


def _recording(sql: Sql, run_id: str) -> list[RecordedCall]:
    calls = {}
    if sql.one("SELECT 1 FROM runs_run WHERE run_id = :run_id AND recorded", run_id=run_id):
        calls = {call.seq: call for call in as_recording(run_id, reads.journal(sql, run_id))}
    appended = "SELECT seq, payload FROM runs_recordedcall WHERE run_id = :run_id"
    for seq, payload in sql.all(appended, run_id=run_id):
        calls[seq] = payloads.read_model(RecordedCall, payload)
    return [calls[seq] for seq in sorted(calls)]
