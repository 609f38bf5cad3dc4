"""The promises of StateStore and Memory. Every id is fresh, so a store need not be empty."""

from datetime import timedelta
from typing import Any

import harnessweaver as hw
from harnessweaver.contract.envelope import new_run_id
from harnessweaver.testing.conformance import samples
from harnessweaver.testing.conformance.samples import NOW, TENANT, TEXT
from harnessweaver.testing.conformance.subject import Subject, expect

_VALUE = {"text": TEXT, "accents": "é🙂", "numbers": [1, 2.5], "nothing": None}
_MINUTE = timedelta(minutes=1)


async def save_a_run(store: Any, input: Any) -> None:
    """Save one run.

    Nothing is returned, because the determinism check would take the run's fresh id for a different
    result.
    """
    await saved_run(store, input)


async def saved_run(store: Any, input: Any = _VALUE, *, task: str = "check") -> hw.RunRecord:
    env = samples.envelope().model_copy(update={"task": task})
    record = hw.RunRecord(
        run_id=env.run_id,
        tenant=env.tenant,
        task=task,
        status=hw.RunStatus.RUNNING,
        envelope=env,
        input=input,
        created_at=NOW,
        updated_at=NOW,
    )
    await store.put_run(record)
    expect(await store.get_run(env.run_id) == record, "get_run must return what put_run saved.")
    return record


async def waiting_run(store: Any) -> hw.Checkpoint:
    run_id = (await saved_run(store)).run_id
    checkpoint = hw.Checkpoint(
        run_id=run_id, task="check", input=_VALUE, approval=samples.approval_request(run_id)
    )
    await store.put_checkpoint(checkpoint)
    return checkpoint


async def keeps_runs(subject: Subject) -> None:
    async with subject.built() as store:
        expect(await store.get_run(new_run_id()) is None, "An unknown run must be None.")
        record = await saved_run(store)
        done = hw.RunStatus.COMPLETED
        result = hw.RunResult(run_id=record.run_id, task="check", status=done, output=_VALUE)
        ended = record.model_copy(update={"status": done, "result": result})
        await store.put_run(ended)
        expect(await store.get_run(record.run_id) == ended, "put_run must replace the record.")


async def keeps_checkpoints(subject: Subject) -> None:
    async with subject.built() as store:
        first = await waiting_run(store)
        for checkpoint in (first, first.model_copy(update={"resume": _VALUE})):
            await store.put_checkpoint(checkpoint)
            found = await store.get_checkpoint(first.run_id)
            expect(found == checkpoint, "get_checkpoint must return the latest checkpoint.")
        for _ in range(2):
            await store.delete_checkpoint(first.run_id)
            expect(await store.get_checkpoint(first.run_id) is None, "It must stay deleted.")


async def keeps_events_in_order(subject: Subject) -> None:
    async with subject.built() as store:
        run_id, other = [(await saved_run(store)).run_id for _ in range(2)]
        running = hw.RunStatus.RUNNING
        events = [
            hw.RunEvent(run_id=run_id, seq=seq, at=NOW, type="status", status=running)
            for seq in range(1, 12)
        ]
        for event in events:
            await store.append_event(event)
        expect(list(await store.events(run_id)) == events, "events must come back in order.")
        expect(not await store.events(other), "One run's events must not show under another.")


async def keeps_recordings_by_seq(subject: Subject) -> None:
    async with subject.built() as store:
        run_id, other = [(await saved_run(store)).run_id for _ in range(2)]
        answer = hw.ModelResponse(text=TEXT)
        calls = [
            hw.RecordedCall(run_id=run_id, seq=seq, kind="model", digest=digest, response=answer)
            for seq, digest in ((10, "last"), (2, "replaced"), (1, "first"), (2, "second"))
        ]
        for call in calls:
            await store.append_recording(call)
        expect(
            list(await store.recording(run_id)) == [calls[2], calls[3], calls[0]],
            "recording must be in seq order, and a repeated seq must replace the call.",
        )
        expect(not await store.recording(other), "One run's calls must not show under another.")


async def keeps_one_sample_per_run(subject: Subject) -> None:
    async with subject.built() as store:
        task, other = new_run_id(), new_run_id()
        saved = []
        for minute, name in enumerate((task, other, task)):
            sample = hw.OnlineSample(
                run_id=(await saved_run(store, task=name)).run_id,
                task=name,
                tenant=TENANT,
                at=NOW + minute * _MINUTE,
                status=hw.RunStatus.COMPLETED,
                grades={"exact": hw.Grade.of(True)},
            )
            saved.append(sample)
            await store.put_sample(sample)
            await store.put_sample(sample)
        promise = "samples must hold one sample for each run, oldest first"
        expect(list(await store.samples(task)) == saved[::2], f"{promise}, of the given task.")
        everything = [sample for sample in await store.samples() if sample.task in (task, other)]
        expect(everything == saved, f"{promise}.")


async def remember_and_forget(memory: Any, value: Any) -> None:
    space = (TENANT, new_run_id(), "")
    await memory.put(space, "key", "older", expires_at=None)
    await memory.put(space, "key", value, expires_at=None)
    expect(await memory.get(space, "key", now=NOW) == value, "get must return the latest value.")
    expect(await memory.entries(space, now=NOW) == {"key": value}, "entries must list each key.")
    await memory.delete(space, "key")
    expect(await memory.get(space, "key", now=NOW) is None, "A deleted key must be None.")


async def expires_entries(subject: Subject) -> None:
    async with subject.built() as memory:
        space, later = (TENANT, new_run_id(), ""), NOW + 2 * _MINUTE
        await memory.put(space, "key", _VALUE, expires_at=NOW + _MINUTE)
        promise = "An entry must last until expires_at, by the `now` that is given"
        expect(await memory.get(space, "key", now=NOW) == _VALUE, f"{promise}.")
        expect(not await memory.entries(space, now=later), f"{promise}, and no longer.")
        expect(await memory.get(space, "key", now=later) is None, f"{promise}, and no longer.")


async def keeps_namespaces_apart(subject: Subject) -> None:
    async with subject.built() as memory:
        who = new_run_id()
        own = (TENANT, who, "task")
        await memory.put(own, "key", _VALUE, expires_at=None)
        for other in (("other", who, "task"), (TENANT, new_run_id(), "task"), (TENANT, who, "")):
            seen = await memory.get(other, "key", now=NOW) or await memory.entries(other, now=NOW)
            expect(not seen, "An entry must not show under another tenant, principal or task.")
        await memory.delete(own, "key")
