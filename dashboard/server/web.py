"""Serves the dashboard and the API with daphne."""

import errno
import socket
from collections.abc import Callable, Sequence

from django.core.management.base import CommandError

from dashboard.core.database import uses_postgres
from dashboard.server.host import DEFAULT_CONCURRENCY, Host
from harnessweaver.spec import EffectiveSpec

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
_BACKLOG = 1_024


def serve(
    specs: Sequence[EffectiveSpec],
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    concurrency: int = DEFAULT_CONCURRENCY,
    on_ready: Callable[[str], object],
    prepare: Callable[[], object] = lambda: None,
) -> None:
    """Serve until SIGTERM or Ctrl-C. Twisted allows this once in a process.

    `prepare` runs once the port is taken and the database migrated, before any run advances.
    `on_ready` is given the server's address, and runs in its event loop.
    """
    with _listen(host, port) as listener:
        apps = Host(specs, None if uses_postgres() else concurrency)
        prepare()
        # Importing daphne's server installs Twisted's reactor, which other commands don't want.
        from dashboard.server.daphne_internals import run_daphne

        address = _address_of(listener)
        run_daphne(listener, apps, lambda: on_ready(address))


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise CommandError("--port must be between 0 and 65535.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            message = f"Port {port} is already in use: choose another with --port."
        elif number == errno.EACCES:
            message = f"This user may not listen on port {port}: choose another with --port."
        else:
            message = f"{host!r} is not an address of this machine: check --host."
        raise CommandError(message) from None
    listener.setblocking(False)
    return listener


def _address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
