"""Tells SQLite how selective the indexes of runs are. PostgreSQL finds out by itself."""

import asyncio

from dashboard.core.database import in_database
from dashboard.core.sql import Sql

# With fewer, any plan is quick, and their spread says little about the runs to come.
FEWEST_RUNS = 5_000
_PAUSE_SECONDS = 600

_HAS_STATISTICS = "SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'"
_RUNS_THEN = "SELECT CAST(stat AS integer) FROM sqlite_stat1 WHERE idx = 'run_by_time'"


async def keep_statistics() -> None:
    await in_database(refresh_statistics)
    await asyncio.sleep(_PAUSE_SECONDS)


def refresh_statistics() -> bool:
    """Run ANALYZE, which blocks writers, only if the runs have doubled. Returns whether it ran."""
    sql = Sql()
    if sql.is_postgres:
        return False
    then = sql.column(_RUNS_THEN) if sql.one(_HAS_STATISTICS) else []
    [now] = sql.column("SELECT count(*) FROM runs_run")
    if now < max(FEWEST_RUNS, 2 * sum(then)):
        return False
    sql.run("ANALYZE runs_run")
    return True
