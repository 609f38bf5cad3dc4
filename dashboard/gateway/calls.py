"""A call through any door: it starts a run or joins one, and holds the client for a while.

async with make_call(exchange, caller, input, door="tools", default_hold=HOLD) as call:
    result = await call.outcome()
    await exchange.respond(200, ...)

The run goes on whatever becomes of the client. A final result counts as delivered if the block
has answered the exchange in full; otherwise an equal call can collect it.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from dashboard.core.database import in_database
from dashboard.core.sql import Sql, read
from dashboard.gateway import shared_threads, undelivered
from dashboard.gateway.callers import Caller
from dashboard.gateway.exchange import ClientLeft, Exchange
from dashboard.gateway.joining import digest_of_call, join
from dashboard.gateway.undelivered import Equal, Waiter
from dashboard.gateway.waiting import Wait, waiting_room
from dashboard.runs.tasks import key_of
from dashboard.store.creation import with_creation
from dashboard.store.leases import tenant_has_cap
from dashboard.store.rows import DOOR_ATTRIBUTE
from dashboard.store.writer import write
from dashboard.tenancy.actors import refreshed
from harnessweaver import RunResult, RunStatus
from harnessweaver.contract.base import Json
from harnessweaver.engine.lifecycle.starting import Start, create, new_run
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.results import read_result
from harnessweaver.errors import StoreUnavailable
from harnessweaver.support.jsonsafe import digest_of

# How often a waiting client is given a sign of life, where its door has a way to.
TICK_SECONDS = 5.0


@asynccontextmanager
async def make_call(
    exchange: Exchange,
    caller: Caller,
    input: Json,
    *,
    door: str,
    default_hold: timedelta,
    equal_if: Json = None,
    request_id: Json = None,
    prepare: Callable[[Run], object] = lambda run: None,
) -> AsyncIterator["Call"]:
    """`input` is the run's, for the runner. Calls are equal if it is, or else `equal_if`.

    `request_id` is what the client may later pass to `stop_waiting`. `prepare` is shown a new run
    before anything is stored.
    """
    call = Call(exchange, caller, default_hold)
    try:
        await call.begin(input, door, input if equal_if is None else equal_if, request_id, prepare)
        yield call
    finally:
        call.end()


async def stop_waiting(caller: Caller, request_id: Json) -> None:
    """The client no longer reads that request's response, though its connection may be open."""
    request = _request_digest(caller, request_id)
    await write(partial(undelivered.stop_waiting, tenant=caller.actor.tenant, request=request))


def _request_digest(caller: Caller, request_id: Json) -> str:
    return digest_of([caller.scope, caller.actor.key_id, request_id])


class Call:
    def __init__(self, exchange: Exchange, caller: Caller, default_hold: timedelta) -> None:
        self._exchange, self._caller, self._runtime = exchange, caller, caller.runtime
        self._room, self._wait = waiting_room(), Wait(exchange, caller)
        self._loop = asyncio.get_running_loop()
        hold = default_hold if caller.hold is None else caller.hold
        self._held_until = self._loop.time() + hold.total_seconds()
        # A short hold is about people. It must not cut off a call that is only being carried out.
        self._runs_until = self._loop.time() + max(hold, default_hold).total_seconds()
        self._first_pass: asyncio.Task[RunResult | None] | None = None
        self._result: RunResult | None = None
        self._thread = caller.thread
        self._is_capped = False
        self._was_followed = False
        self._is_final = False
        self._is_dismissed = False
        # Whether the run was started by an earlier request.
        self.is_earlier = False

    @property
    def run_id(self) -> str:
        return self._wait.run_id

    async def begin(
        self,
        input: Json,
        door: str,
        equal_if: Json,
        request_id: Json,
        prepare: Callable[[Run], object],
    ) -> None:
        caller, runtime, wait = self._caller, self._runtime, self._wait
        self._exchange.on_leaving = wait.stirred.set
        self._room.enter(wait)
        request = "" if request_id is None else _request_digest(caller, request_id)
        waiter = Waiter(wait.id, self._room.server, request)
        if caller.idempotency_key is None:
            digest = await digest_of_call(caller, equal_if)
            await self._room.note_digest(wait, digest)
            if run_id := await join(self._room, digest, partial(read, self._look), waiter):
                wait.run_id, self.is_earlier = run_id, True
                wait.stored.set()
                return
        else:
            await read(self._look)
        run = await new_run(runtime, self._start_of(input, door))
        prepare(run)
        wait.run_id = run.id
        if wait.digest is None:
            status = RunStatus.PENDING if self._is_capped else RunStatus.RUNNING
            wait.run_id = await asyncio.shield(create(run, status))
            self.is_earlier = wait.run_id != run.id
        if not self.is_earlier:
            self._first_pass = runtime.spawn(self._advance(run, waiter))
            self._first_pass.add_done_callback(lambda _: wait.stirred.set())

    def _look(self, sql: Sql) -> list[Equal]:
        """All that a call must read before it starts, in one trip to a database thread."""
        caller, now, digest = self._caller, self._runtime.clock.now(), self._wait.digest
        key = key_of(caller.actor, caller.idempotency_key)
        self._thread = caller.thread or shared_threads.name_for(sql, caller.sharers, key, now)
        self._is_capped = tenant_has_cap(sql, caller.actor.tenant)
        return [] if digest is None else undelivered.equal_to(sql, digest, now)

    def _start_of(self, input: Json, door: str) -> Start:
        caller = self._caller
        return Start(
            caller.task,
            input,
            caller.actor.principal,
            caller.actor.tenant,
            key_of(caller.actor, caller.idempotency_key),
            attributes={DOOR_ATTRIBUTE: door},
            thread=self._thread,
            end_user=caller.end_user,
        )

    async def _advance(self, run: Run, waiter: Waiter) -> RunResult | None:
        """Under a tenant's cap a run is queued first, since only taking a lease checks the cap."""
        digest = self._wait.digest
        with ExitStack() as stack:
            if digest is not None:
                add_row = partial(undelivered.add, run_id=run.id, digest=digest, waiter=waiter)
                stack.enter_context(with_creation(run.id, add_row, self._wait.stored))
            if not self._is_capped:
                return await self._runtime.drive(run, outlives_caller=True)
            if digest is not None:
                await create(run, RunStatus.PENDING)
            return await self._runtime.advance(run.id)

    async def outcome(
        self, on_tick: Callable[[RunResult | None], Awaitable[object]] | None = None
    ) -> RunResult:
        """The run's result once it has ended, or how it stands when the hold is over.

        `on_tick` is given how it stands when it begins to wait, and then every few seconds: None
        during its first pass. Raises a Refusal if the caller loses access, or ClientLeft.
        """
        result = await self._hold(on_tick)
        if self._was_followed and self._caller.thread is None:
            sharers, now = self._caller.sharers, self._runtime.clock.now()
            carry = partial(shared_threads.carry_on, sharers=sharers, run_id=self.run_id, now=now)
            await write(carry, self.run_id)
        self._is_final = result.status.is_terminal
        return result

    async def _hold(
        self, on_tick: Callable[[RunResult | None], Awaitable[object]] | None
    ) -> RunResult:
        wait, tick_at = self._wait, self._loop.time() + TICK_SECONDS
        if self._first_pass is None:
            self._follow()
        while True:
            wait.stirred.clear()
            was_waiting = self._waits_for_person()
            await self._catch_up()
            if self._exchange.has_left:
                raise ClientLeft
            if wait.refusal is not None:
                raise wait.refusal
            result, now = self._result, self._loop.time()
            if result is not None and result.status.is_terminal:
                return result
            until = self._held_until if self._waits_for_person() else self._runs_until
            is_over = now >= until or self._runtime.draining or self._is_dismissed
            if is_over and (result := result or await self._stored_result()):
                return result
            if now >= tick_at or self._waits_for_person() > was_waiting:
                tick_at = now + TICK_SECONDS
                if on_tick is not None:
                    await on_tick(self._result)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(tick_at if is_over else min(until, tick_at)):
                    await wait.stirred.wait()

    def _waits_for_person(self) -> bool:
        return self._result is not None and self._result.status == RunStatus.AWAITING_APPROVAL

    def _follow(self) -> None:
        self._room.follow(self._wait)
        self._wait.run_changed = self._was_followed = True

    async def _catch_up(self) -> None:
        wait = self._wait
        if self._first_pass is not None:
            if not self._first_pass.done():
                return
            self._result, self._first_pass = self._first_pass.result(), None
            if self._result is not None and self._result.status.is_terminal:
                return
            self._follow()
        if not wait.run_changed:
            return
        wait.run_changed = False
        try:
            result = await self._read_result()
            if result.status.is_terminal:
                # A key that was revoked a moment ago must not be given the result.
                wait.check_access(await in_database(refreshed, self._caller.actor))
            elif wait.digest is not None:
                self._is_dismissed = await read(undelivered.waiter_of, self.run_id) != wait.id
            self._result = result
        except StoreUnavailable:
            # The hold outlasts an outage, if there is anything to tell the client at its end.
            if self._result is None:
                raise
            wait.run_changed = True

    async def _stored_result(self) -> RunResult | None:
        """None if the first pass has yet to store the run: only what is durable is acknowledged."""
        if await self._runtime.store.load_run(self.run_id) is None:
            return None
        return await self._read_result()

    async def _read_result(self) -> RunResult:
        """With its timeline only if it was stopped, when that tells what had been done by then."""
        result = await read_result(self._runtime.store, self.run_id, trace=False)
        return await read_result(self._runtime.store, self.run_id) if result.error else result

    def end(self) -> None:
        delivered = self._is_final and self._exchange.is_answered
        self._room.leave(self._wait, delivered=delivered)
