"""What `serve` and `worker` check before they take any work."""

import logging
from collections.abc import Iterable

from django.core.management.base import CommandError

from dashboard.core.database import connection_options, outages_as_unavailable, uses_postgres
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.variables import variables_of

logger = logging.getLogger(__name__)

_ROUNDS = 3


def warn_of_missing_variables(specs: Iterable[EffectiveSpec]) -> None:
    """Only a warning: the app's other tools work, and a web process may have no use for it."""
    for spec in specs:
        for variable in variables_of(spec):
            if not variable.is_set:
                message = "%s, %s: Set the environment variable %s."
                logger.warning(message, spec.name, variable.place, variable.name)


def check_model(spec: EffectiveSpec) -> None:
    """Say now that an API key is missing, rather than fail every run."""
    if (selection := spec.models.selection) is not None:
        getattr(spec.build("ModelProvider", selection), "check_ready", lambda: None)()


def refuse_transaction_pooler() -> None:
    if uses_postgres() and _shares_sessions():
        raise CommandError(
            "DATABASE_URL leads to a connection pooler in transaction or statement mode, which "
            "moves a connection between PostgreSQL's sessions. That loses LISTEN, prepared "
            "statements and session locks, which the store relies on. Connect directly, or put the "
            "pooler in session mode (for PgBouncer, pool_mode = session)."
        )


def _shares_sessions() -> bool:
    """Two connections must each keep a server process of their own.

    A pooler that reuses its latest server connection gives both the same one. One that takes
    turns gives one of them a second.
    """
    import psycopg

    options = connection_options()
    options.update(autocommit=True, prepare_threshold=None)
    with (
        outages_as_unavailable(),
        psycopg.connect(**options) as first,
        psycopg.connect(**options) as second,
    ):
        seen = {
            (client is first, client.execute("SELECT pg_backend_pid()").fetchone())
            for client in (first, first, second, second) * _ROUNDS
        }
    return not len(seen) == len({process for _, process in seen}) == 2
