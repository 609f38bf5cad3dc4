"""Finds the earlier call that a retry stands for: an equal one that no client is waiting on."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from dashboard.gateway import undelivered
from dashboard.gateway.callers import Caller
from dashboard.gateway.undelivered import Equal, Waiter
from dashboard.gateway.waiting import WaitingRoom
from dashboard.store.writer import write
from harnessweaver.contract.base import Json
from harnessweaver.support.jsonsafe import digest_of
from harnessweaver.support.masking import fingerprint

# A server that has been silent this long is taken for dead, and its clients for gone. If it was
# only slow, two clients share one call, which is the smaller mistake.
SILENCE_SECONDS = 3.0

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.1


async def digest_of_call(caller: Caller, call: Json) -> str:
    """Keyed, so that it gives away nothing of arguments that could be guessed."""
    what = digest_of([caller.scope, _with_whole_numbers(call)])
    return fingerprint(await caller.runtime.fingerprint_key(), caller.actor.tenant, what)


def _with_whole_numbers(value: Json) -> Json:
    """A model that wrote 250 may well write 250.0 when it tries again."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


async def join(
    room: WaitingRoom, digest: str, look: Callable[[], Awaitable[list[Equal]]], waiter: Waiter
) -> str | None:
    """The id of the run that the waiter now waits on, or None if this is a new call.

    `look` reads the equal calls that are undelivered.

    A row that names a waiter on another server proves nothing: that server may just have been
    killed, or not yet have recorded that its client left. So the answer is put off until the row
    changes, or the server shows a sign of life from after this call arrived, or stays silent.
    """
    arrived_at, pause = None, _FIRST_PAUSE
    while True:
        # A delivered call may be forgotten here during the read, and its row still be read.
        waits = room.waits_for(digest)
        found = await look()
        if not found:
            return None
        arrived_at = arrived_at or found[0].read_at
        taken = {each.id for each in (*waits, *room.waits_for(digest)) if not each.is_given_up}
        is_in_doubt = False
        for equal in found:
            if equal.server == room.server:
                is_free = equal.waiter not in taken
            else:
                is_free = _is_abandoned(equal)
                is_in_doubt |= not is_free and equal.seen_at <= arrived_at
            take = partial(undelivered.take, equal=equal, waiter=waiter)
            if is_free and await write(take, equal.run_id):
                return equal.run_id
            # Whoever changed the row in the meantime may only have marked it as free.
            is_in_doubt |= is_free
        if not is_in_doubt:
            return None
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


def _is_abandoned(equal: Equal) -> bool:
    return not equal.waiter or equal.read_at - equal.seen_at > SILENCE_SECONDS
