"""Telling the channels of a run's new requests, for as long as nobody has answered one."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from harnessweaver.contract.durable import Notice
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine.run.run import Run

_POLL_SECONDS = 0.1


async def notify(run: Run, notices: Sequence[Notice]) -> list[str]:
    """Returns the ids of the notices that arrived. The rest stay in the outbox.

    The run keeps its lease meanwhile, so that a failure can go on its timeline. Nobody else can
    advance it then, so it stops waiting for a slow channel as soon as it has something to do.
    """
    delivered: list[str] = []
    requests = {each.request.approval_id: each for each in run.requests}
    by_channel = defaultdict(list)
    for notice in notices:
        by_channel[notice.channel].append(notice)

    async def tell(in_order: list[Notice]) -> None:
        for notice in in_order:
            request = requests[notice.approval_id or ""]
            if failure := await run.host.outbox.deliver(notice, request, run.env):
                details = {"approval_id": notice.approval_id}
                run.timeline.note("approval_notify_failed", details, notice.channel, reason=failure)
            else:
                delivered.append(notice.notice_id)

    # Side by side, so that a channel which hangs keeps no other from telling people.
    telling = [asyncio.create_task(tell(in_order)) for in_order in by_channel.values()]
    try:
        while True:
            done, pending = await asyncio.wait(telling, timeout=_POLL_SECONDS)
            for task in done:
                task.result()
            if not pending or run.state.halt or await _has_work(run):
                return list(delivered)
    finally:
        for task in telling:
            task.cancel()


async def _has_work(run: Run) -> bool:
    with suppress(StoreUnavailable):
        stored = await run.host.store.requests(run.id)
        awaited = (each for each in stored if each.request.approval_id in run.requests.awaited)
        return not all(each.is_open for each in awaited)
    return False
