"""What adapters share: the error for what they can't govern, and a way in from sync code."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from functools import cache
from typing import TypeVar

from harnessweaver.contract.errors import PolicyDenied

_Result = TypeVar("_Result")
_starting = threading.Lock()


class Ungoverned(PolicyDenied, AttributeError):
    """It is an AttributeError too, so that `hasattr` on a stand-in answers False."""

    def __init__(self, what: str, advice: str = "Leave it out of this call.") -> None:
        super().__init__(
            f"HarnessWeaver can't govern {what}, so it is refused. {advice}", code="ungoverned"
        )


def run_blocking(work: Awaitable[_Result]) -> _Result:
    """Wait for `work` in a loop of its own, since the caller's thread may be running one."""

    async def awaited() -> _Result:
        return await work

    with _starting:
        loop = _background_loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(awaited(), loop)
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One for each process, because a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="harnessweaver-adapters", daemon=True).start()
    return loop
