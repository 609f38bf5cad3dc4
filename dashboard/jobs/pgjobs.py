"""Takes jobs from procrastinate. A job names a run; the run's own row stays the truth."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import procrastinate
from procrastinate.connector import Notify
from procrastinate.exceptions import ConnectorException

from dashboard.database import connection_options
from dashboard.jobs.background import repeat, spawn
from dashboard.jobs.dispatcher import Dispatcher
from dashboard.store.queue import ADVANCE_TASK, queue_name
from harnessweaver.contract.errors import StoreUnavailable

_STALLED_SECONDS = 30
_RECONNECTING = "The job queue is unavailable. Reconnecting."


class _Connector(procrastinate.PsycopgConnector):
    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        """Procrastinate's gives up for good, unnoticed, if one attempt to reconnect fails."""
        listen = partial(super().listen_notify, on_notification, list(channels))

        async def until_an_outage() -> None:
            with _outages_as_unavailable():
                await listen()

        await repeat(until_an_outage)


async def take_jobs(dispatcher: Dispatcher, name: str) -> None:
    """Raises when the database goes away. Runs in flight outlive it."""
    logging.getLogger("asyncio").addFilter(_is_no_outage)
    connector = _Connector(kwargs=connection_options(), min_size=1, max_size=2, timeout=5)
    app = procrastinate.App(connector=connector)

    @app.task(name=ADVANCE_TASK)
    async def advance(app: str, run_id: str) -> None:
        await dispatcher.advance(app, run_id)

    with _outages_as_unavailable():
        async with app.open_async():
            retrying = spawn(repeat(lambda: _retry_stalled(app), _STALLED_SECONDS))
            try:
                await app.run_worker_async(
                    queues=[queue_name(loaded) for loaded in dispatcher.runtimes],
                    name=name,
                    concurrency=dispatcher.capacity,
                    fetch_job_polling_interval=0.25,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    shutdown_graceful_timeout=0,
                )
            finally:
                retrying.cancel()
    # A worker whose background task fails may just return.
    raise StoreUnavailable(_RECONNECTING)


def _is_no_outage(record: logging.LogRecord) -> bool:
    """Procrastinate leaves it to asyncio to log each job that it couldn't mark as finished."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectorException))


async def _retry_stalled(app: procrastinate.App) -> None:
    """Those of a worker that died. Their runs were most likely recovered long since."""
    with _outages_as_unavailable():
        for job in await app.job_manager.get_stalled_jobs(
            task_name=ADVANCE_TASK, seconds_since_heartbeat=_STALLED_SECONDS
        ):
            await app.job_manager.retry_job(job)


@contextmanager
def _outages_as_unavailable() -> Iterator[None]:
    try:
        yield
    except ConnectorException as error:
        raise StoreUnavailable(_RECONNECTING) from error
