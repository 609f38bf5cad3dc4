"""Serves the dashboard and the API with daphne."""

import socket
from collections.abc import Callable, Sequence

from dashboard.core.database import uses_postgres
from dashboard.server.host import DEFAULT_CONCURRENCY, Host
from dashboard.server.listening import LOOPBACK, address_of, listen
from harnessweaver.spec import EffectiveSpec

DEFAULT_HOST = LOOPBACK
DEFAULT_PORT = 8000


def serve(
    specs: Sequence[EffectiveSpec],
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    concurrency: int = DEFAULT_CONCURRENCY,
    metrics: socket.socket | None = None,
    on_ready: Callable[[str], object],
    prepare: Callable[[], object] = lambda: None,
) -> None:
    """Serve until SIGTERM or Ctrl-C. Twisted allows this once in a process.

    `prepare` runs once the port is taken and the database migrated, before any run advances.
    `on_ready` is given the server's address, and runs in its event loop.
    """
    with listen(host, port) as listener:
        apps = Host(specs, None if uses_postgres() else concurrency, metrics)
        prepare()
        # Importing daphne's server installs Twisted's reactor, which other commands don't want.
        from dashboard.server.daphne_internals import run_daphne

        address = address_of(listener)
        run_daphne(listener, apps, lambda: on_ready(address))
