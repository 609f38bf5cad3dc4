"""Serves the dashboard and the API with daphne."""

import asyncio
import errno
import gc
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.urls import get_resolver
from django.utils.module_loading import import_string

from dashboard.database import uses_postgres
from dashboard.jobs import background
from dashboard.jobs.host import DEFAULT_CONCURRENCY, Host
from harnessweaver.spec import EffectiveSpec

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
_BACKLOG = 1_024
_ANSWER_SECONDS = 2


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
        _run_daphne(listener, apps, on_ready)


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


def _run_daphne(listener: socket.socket, apps: Host, on_ready: Callable[[str], object]) -> None:
    # Importing daphne's server installs its reactor, so it comes before anything of Twisted's.
    from daphne.server import Server, reactor, twisted_loop

    from dashboard.api.daphnelimit import limit_bodies

    application = import_string(settings.ASGI_APPLICATION)
    # Imports every view now, rather than during the first request.
    get_resolver().url_patterns  # noqa: B018
    # All of that stays for good, and a collection that walked it would stall a request.
    gc.freeze()
    server = Server(application, endpoints=["adopted below"], signal_handlers=False)
    server.endpoints = []

    async def live() -> None:
        try:
            limit_bodies(server)
            await apps.start(background.registered())
            port = reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
            address = _address_of(listener)
            # Twisted has its own copy, and the port is freed only when both are closed.
            listener.close()
            on_ready(address)
            await apps.until_asked_to_stop()
            port.stopListening()
            await asyncio.gather(apps.stop(), _requests_answered(server))
        finally:
            reactor.stop()

    started: list[asyncio.Task[None]] = []
    reactor.callWhenRunning(lambda: started.append(twisted_loop.create_task(live())))
    server.run()
    started[0].result()


async def _requests_answered(server: Any) -> None:
    """Streams never end by themselves, so the wait is short. Sockets aren't waited for."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    while time.monotonic() < deadline:
        if all(getattr(protocol, "finished", True) for protocol in server.connections):
            return
        await asyncio.sleep(0.05)


def _address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
