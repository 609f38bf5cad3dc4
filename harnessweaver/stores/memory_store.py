"""A whole store in memory: the durable protocol, and the methods of the `StateStore` port."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harnessweaver.contract.durable import CommitAck, RunCommit, StoredRun
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.contract.runs import Checkpoint, RecordedCall, RunEvent, RunRecord
from harnessweaver.stores.memory import InMemoryRuns, Row
from harnessweaver.stores.recordings import as_recording
from harnessweaver.support.masking import new_key


class InMemoryStore(InMemoryRuns):
    """Past `max_finished_runs`, the run that finished first is forgotten."""

    def __init__(self, max_finished_runs: int) -> None:
        super().__init__()
        self._max_finished = max_finished_runs
        self._fingerprint_key = new_key()
        self._finished: dict[str, None] = {}
        # How many runs each thread has here. It is forgotten with the last of them.
        self._turns: Counter[str] = Counter()
        self._checkpoints: dict[str, Checkpoint] = {}
        self._appended: defaultdict[str, list[RunEvent]] = defaultdict(list)
        self._recordings: defaultdict[str, dict[int, RecordedCall]] = defaultdict(dict)

    async def commit(self, change: RunCommit) -> CommitAck:
        ack = await super().commit(change)
        if change.create is not None and change.create.thread_id is not None:
            self._turns[change.create.thread_id] += 1
        self._finished.pop(change.run_id, None)
        if change.status.is_terminal:
            if change.recorded:
                calls = as_recording(change.run_id, await self.journal(change.run_id))
                self._recordings[change.run_id] = {call.seq: call for call in calls}
            self._finished[change.run_id] = None
            if len(self._finished) > self._max_finished:
                self._forget(next(iter(self._finished)))
        return ack

    def _forget(self, run_id: str) -> None:
        del self._finished[run_id]
        run = self._rows.pop(run_id).run
        record = run.record
        if run.thread_id is not None:
            self._turns[run.thread_id] -= 1
            self._threads[run.thread_id].history.pop(run_id, None)
            if not self._turns[run.thread_id]:
                del self._turns[run.thread_id], self._threads[run.thread_id]
        if (key := record.envelope.idempotency_key) is not None:
            self._idempotency.pop((record.tenant, record.task or "", key), None)
        self._recordings.pop(run_id, None)
        self._samples.pop(run_id, None)

    async def fingerprint_key(self) -> str:
        return self._fingerprint_key

    async def put_run(self, record: RunRecord) -> None:
        row = self._rows.setdefault(record.run_id, Row(StoredRun(record, app="", spec_digest="")))
        row.run = replace(row.run, record=record)

    async def get_run(self, run_id: str) -> RunRecord | None:
        run = await self.load_run(run_id)
        return run.record if run else None

    async def put_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._checkpoints[checkpoint.run_id] = checkpoint

    async def get_checkpoint(self, run_id: str) -> Checkpoint | None:
        return self._checkpoints.get(run_id)

    async def delete_checkpoint(self, run_id: str) -> None:
        self._checkpoints.pop(run_id, None)

    async def claim_approval(self, checkpoint: Checkpoint, approval_id: str) -> bool:
        current = self._checkpoints.get(checkpoint.run_id)
        if not (current and current.approval and current.approval.approval_id == approval_id):
            return False
        self._checkpoints[checkpoint.run_id] = checkpoint
        return True

    async def claim_idempotency(self, tenant: str, task: str, key: str, run_id: str) -> str:
        return self._idempotency.setdefault((tenant, task, key), run_id)

    async def append_event(self, event: RunEvent) -> None:
        self._appended[event.run_id].append(event)

    async def events(self, run_id: str) -> Sequence[RunEvent]:
        return [*await self.events_after(run_id, 0), *self._appended.get(run_id, ())]

    async def append_recording(self, call: RecordedCall) -> None:
        self._recordings[call.run_id][call.seq] = call

    async def recording(self, run_id: str) -> Sequence[RecordedCall]:
        return sorted(self._recordings.get(run_id, {}).values(), key=lambda call: call.seq)

    async def recorded_runs(
        self, app: str, *, limit: int, tenant: str | None = None, task: str | None = None
    ) -> Sequence[tuple[str, str]]:
        runs = (self._rows[run_id].run for run_id in self._finished if run_id in self._recordings)
        records = [run.record for run in runs if run.app == app]
        return [
            (record.run_id, record.tenant)
            for record in sorted(records, key=lambda record: record.created_at)[::-1]
            if tenant in (None, record.tenant) and task in (None, record.task)
        ][:limit]

    async def put_sample(self, sample: OnlineSample) -> None:
        self._samples[sample.run_id] = sample

    async def samples(self, task: str | None = None) -> Sequence[OnlineSample]:
        matching = (sample for sample in self._samples.values() if task in (None, sample.task))
        return sorted(matching, key=lambda sample: sample.at)

    async def aclose(self) -> None:
        """There is nothing to close, and results stay readable afterwards."""
