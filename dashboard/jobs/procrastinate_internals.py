"""All that relies on procrastinate's tables, or on behaviour that it doesn't document.

pyproject.toml caps procrastinate's version for the sake of this file: check it before raising the
cap. The library is imported inside the functions, because SQLite installations never need it.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from dashboard.core.background import repeat
from dashboard.core.database import connection_options
from dashboard.core.sql import Sql, Transaction
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.support.jsonsafe import digest_of

if TYPE_CHECKING:
    from procrastinate import PsycopgConnector

# Queued jobs are stored under this name, so it must never change.
ADVANCE_TASK = "harnessweaver.advance"
RECONNECTING = "The job queue is unavailable. Reconnecting."

# What procrastinate's `defer` runs, here on the connection whose transaction holds the run.
_DEFER = """
    SELECT procrastinate_defer_jobs_v1(ARRAY[
        ROW(:queue, :task, 0, NULL, NULL,
            jsonb_build_object('app', CAST(:app AS text), 'run_id', CAST(:run_id AS text)), NULL)
    ]::procrastinate_job_to_defer_v1[])
"""
_DELETE_FINISHED = """
    DELETE FROM procrastinate_jobs WHERE task_name = :task AND status = 'todo' AND NOT EXISTS (
        SELECT 1 FROM runs_run WHERE run_id = args ->> 'run_id' AND ended_at IS NULL
    )
"""


def queue_name(app: str) -> str:
    """A digest, because the name becomes part of a PostgreSQL channel's, which must be short."""
    return f"app-{digest_of(app)}"


def defer_job(current: Transaction, app: str, run_id: str) -> None:
    """Ask a worker to advance the run. SQLite needs no job: its dispatcher reads the runs' rows."""
    if current.is_postgres:
        current.send(_DEFER, queue=queue_name(app), task=ADVANCE_TASK, app=app, run_id=run_id)


def delete_jobs_of_finished_runs() -> None:
    """Such jobs remain when no worker loads a run's app and its own script finishes the run."""
    if (sql := Sql()).is_postgres:
        sql.run(_DELETE_FINISHED, task=ADVANCE_TASK)


def reconnecting_connector() -> "PsycopgConnector":
    """Procrastinate's own connector stops listening for good if one attempt to reconnect fails."""
    from procrastinate import PsycopgConnector
    from procrastinate.connector import Notify

    class Connector(PsycopgConnector):
        async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
            listen = partial(super().listen_notify, on_notification, list(channels))

            async def until_an_outage() -> None:
                with queue_outages_as_unavailable():
                    await listen()

            await repeat(until_an_outage)

    logging.getLogger("asyncio").addFilter(_is_no_outage)
    return Connector(kwargs=connection_options(), min_size=1, max_size=2, timeout=5)


@contextmanager
def queue_outages_as_unavailable() -> Iterator[None]:
    from procrastinate.exceptions import ConnectorException

    try:
        yield
    except ConnectorException as error:
        raise StoreUnavailable(RECONNECTING) from error


def _is_no_outage(record: logging.LogRecord) -> bool:
    """In an outage asyncio would log a traceback for each job that can't be marked as finished."""
    from procrastinate.exceptions import ConnectorException

    return not (record.exc_info and isinstance(record.exc_info[1], ConnectorException))
