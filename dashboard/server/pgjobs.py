"""Takes jobs from procrastinate. A job names a run; the run's own row stays the truth."""

import procrastinate

from dashboard.core.background import repeat, spawn
from dashboard.jobs.procrastinate_internals import (
    ADVANCE_TASK,
    RECONNECTING,
    queue_name,
    queue_outages_as_unavailable,
    reconnecting_connector,
)
from dashboard.server.dispatcher import Dispatcher
from harnessweaver.contract.errors import StoreUnavailable

_STALLED_SECONDS = 30


async def take_jobs(dispatcher: Dispatcher, name: str) -> None:
    """Raises when the database goes away. Runs in flight outlive it."""
    app = procrastinate.App(connector=reconnecting_connector())

    @app.task(name=ADVANCE_TASK)
    async def advance(app: str, run_id: str) -> None:
        await dispatcher.advance(app, run_id)

    with queue_outages_as_unavailable():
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
    raise StoreUnavailable(RECONNECTING)


async def _retry_stalled(app: procrastinate.App) -> None:
    """Requeue the jobs of dead workers. A job whose run was already recovered does nothing."""
    with queue_outages_as_unavailable():
        for job in await app.job_manager.get_stalled_jobs(
            task_name=ADVANCE_TASK, seconds_since_heartbeat=_STALLED_SECONDS
        ):
            await app.job_manager.retry_job(job)
