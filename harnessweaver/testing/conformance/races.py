"""Races a StateStore's two claims, between tasks and between processes.

Run as a module, this is one racing process: it reads its orders, a line at a time.
"""

import asyncio
import base64
import json
import os
import pickle
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeAlias

import harnessweaver as hw
from harnessweaver.contract.envelope import new_run_id
from harnessweaver.testing.conformance import samples
from harnessweaver.testing.conformance.stores import saved_run, waiting_run
from harnessweaver.testing.conformance.subject import NotChecked, Subject, expect, find_plugin

# Calls a method of the store, by name.
_Racer: TypeAlias = Callable[..., Awaitable[Any]]

_ROUNDS = 10
_TASKS = 8
_PROCESSES = 3
# Sets a racer's answers apart from anything that the store prints.
_ANSWER = b"harnessweaver-answer "


async def claims_an_approval_once(subject: Subject) -> None:
    async with subject.built() as store:
        waiting = await waiting_run(store)
        answered = waiting.model_copy(update={"approval": None})
        claimed = await store.claim_approval(answered, "another_request")
        expect(
            not claimed and await store.get_checkpoint(waiting.run_id) == waiting,
            "claim_approval must change nothing unless the run waits on that very request.",
        )
        await _race_approvals(store, [partial(_call, store)] * _TASKS)


async def claims_a_key_once(subject: Subject) -> None:
    async with subject.built() as store:
        key = new_run_id()
        for tenant, task in ((samples.TENANT, "check"), ("other", "check"), ("other", "other")):
            run_id = new_run_id()
            owner = await store.claim_idempotency(tenant, task, key, run_id)
            expect(owner == run_id, "The first claim of a tenant's and task's key must own it.")
        await _race_keys([partial(_call, store)] * _TASKS)


async def claims_once_across_processes(subject: Subject) -> None:
    private = NotChecked("Its data isn't shared between processes.")
    async with subject.built() as store, subject.built() as twin, AsyncExitStack() as stack:
        run_id = (await saved_run(store)).run_id
        if await twin.get_run(run_id) is None:
            raise private
        racers = [await stack.enter_async_context(_process(subject)) for _ in range(_PROCESSES)]
        # This first call makes every process connect to the store, so that none has a head start in
        # the race.
        if not all(await asyncio.gather(*(racer("get_run", run_id) for racer in racers))):
            raise private
        await _race_approvals(store, racers)
        await _race_keys(racers)


async def _race_approvals(store: Any, racers: Sequence[_Racer]) -> None:
    for _ in range(_ROUNDS):
        run_id = (await waiting_run(store)).run_id
        approval_id = samples.approval_request(run_id).approval_id
        entries = [hw.Checkpoint(run_id=run_id, resume={"racer": n}) for n in range(len(racers))]
        won = await asyncio.gather(
            *(racer("claim_approval", entries[n], approval_id) for n, racer in enumerate(racers))
        )
        expect(won.count(True) == 1, f"{won.count(True)} racers won claim_approval, not one.")
        kept = await store.get_checkpoint(run_id)
        expect(kept == entries[won.index(True)], "The winner's checkpoint must be the one kept.")


async def _race_keys(racers: Sequence[_Racer]) -> None:
    for _ in range(_ROUNDS):
        key, run_ids = new_run_id(), [new_run_id() for _ in racers]
        owners = await asyncio.gather(
            *(
                racer("claim_idempotency", samples.TENANT, "check", key, run_ids[n])
                for n, racer in enumerate(racers)
            )
        )
        expect(
            len(set(owners)) == 1 and owners[0] in run_ids,
            "claim_idempotency must tell every racer the same owner, which is one of them.",
        )


async def _call(store: Any, method: str, *arguments: Any) -> Any:
    return await getattr(store, method)(*arguments)


@asynccontextmanager
async def _process(subject: Subject) -> AsyncIterator[_Racer]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    orders, answers = process.stdin, process.stdout
    assert orders is not None
    assert answers is not None

    def send(*order: Any) -> None:
        # Pickled only between this process and its own child: settings may be any Python value.
        orders.write(base64.b64encode(pickle.dumps(order)) + b"\n")

    async def racer(*order: Any) -> Any:
        send(*order)
        async for line in answers:
            if _ANSWER in line:
                return json.loads(line.partition(_ANSWER)[2])
        raise AssertionError("A racing process failed. Its error is in the captured stderr.")

    try:
        send(subject.target, subject.name, subject.folder)
        send(subject.settings)
        yield racer
    finally:
        orders.close()
        try:
            await asyncio.wait_for(process.wait(), 10)
        except TimeoutError:
            process.kill()
            await process.wait()


async def _next_order() -> Any:
    line = await asyncio.to_thread(sys.stdin.buffer.readline)
    return pickle.loads(base64.b64decode(line)) if line else None


async def _obey() -> None:
    target, name, folder = await _next_order()
    plugin = find_plugin(target)
    (store,) = (c for c in plugin.contributions() if (c.port, c.name) == ("StateStore", name))
    subject = Subject(target, plugin, store, folder)
    (subject.settings,) = await _next_order()
    async with subject.built() as instance:
        while order := await _next_order():
            answer = await _call(instance, *order)
            said = answer if isinstance(answer, str) else bool(answer)
            print(_ANSWER.decode(), json.dumps(said), flush=True)


if __name__ == "__main__":
    asyncio.run(_obey())
