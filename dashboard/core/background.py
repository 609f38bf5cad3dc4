"""Work that lasts as long as the process serves."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeAlias

from harnessweaver.contract.errors import StoreUnavailable

Job: TypeAlias = Callable[[], Awaitable[object]]

logger = logging.getLogger(__name__)

_registered: list[Job] = []


def register(job: Job) -> Job:
    """Have `serve` run an async function, and start it again if it fails or returns.

    Call it from an AppConfig's `ready`, or when `dashboard.asgi` is imported.
    """
    if job not in _registered:
        _registered.append(job)
    return job


def registered() -> tuple[Job, ...]:
    return tuple(_registered)


def spawn(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    """Start a task that inherits nothing from the request or the run that happens to start it."""
    return asyncio.create_task(work, context=contextvars.Context())


async def repeat(job: Job, pause: float = 1) -> None:
    """Run a job over and over. An outage is logged once, however long it lasts."""
    in_outage = False
    while True:
        try:
            await job()
            in_outage = False
        except StoreUnavailable as error:
            if not in_outage:
                logger.warning("%s", error)
            in_outage = True
        except Exception:
            logger.exception("A background job failed, and will be started again.")
        await asyncio.sleep(pause)
