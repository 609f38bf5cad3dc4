"""All that relies on daphne's insides: running its server, and limiting request bodies in it.

pyproject.toml caps daphne's version for the sake of this file: check it before raising the cap.
"""

import asyncio
import gc
import socket
import time
from collections.abc import Callable
from typing import Any

# This import installs daphne's reactor, so it must come before any other that loads Twisted.
from daphne.server import Server, reactor, twisted_loop

# isort: split
from daphne.http_protocol import WebRequest
from django.conf import settings
from django.urls import get_resolver
from django.utils.module_loading import import_string

from dashboard.core import background
from dashboard.gateway import exchange as gateway
from dashboard.server.bodylimit import MAX_BODY_BYTES, REFUSAL
from dashboard.server.host import Host

_ANSWER_SECONDS = 2
# Closing at once would reset the connection under a client that is still sending, and it would
# never read the answer. What arrives meanwhile is dropped.
_LINGER_SECONDS = 5

_RESPONSE = (
    b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\n"
    b"Connection: close\r\nContent-Length: %d\r\n\r\n%s"
)


def run_daphne(listener: socket.socket, apps: Host, on_ready: Callable[[], object]) -> None:
    """Serve on a socket that is already bound, with the host's background work in the same loop."""
    application = import_string(settings.ASGI_APPLICATION)
    # Imports every view now, rather than during the first request.
    get_resolver().url_patterns  # noqa: B018
    # What is loaded by now is never freed, and a garbage collection over it would stall requests.
    gc.freeze()
    # Daphne insists on an endpoint, but it can't bind one to our socket, so `live` adopts that.
    server = Server(application, endpoints=["adopted below"], signal_handlers=False)
    server.endpoints = []

    async def live() -> None:
        try:
            _limit_bodies(server)
            await apps.start(background.registered())
            port = reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
            # Twisted has its own copy, and the port is freed only when both are closed.
            listener.close()
            on_ready()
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


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    """Daphne takes in a whole body before the application sees any, so the limit must be here."""

    _limit, _refusal = MAX_BODY_BYTES, REFUSAL
    _received = 0
    _refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        # The request is told its path only once the body is in, but its channel has it already.
        if self.channel._path.startswith(gateway.PREFIX.encode()):
            self._limit, self._refusal = gateway.MAX_BODY_BYTES, gateway.REFUSAL
        if length is not None and length > self._limit:
            # Otherwise Twisted would go on to invite the body.
            self.requestHeaders.removeHeader(b"Expect")
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if self._refused:
            return
        self._received += len(data)
        if self._received > self._limit:
            self._refuse()
        else:
            super().handleContentChunk(data)

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:
        if self._refused:
            self.channel.loseConnection()
        else:
            super().requestReceived(command, path, version)

    def _refuse(self) -> None:
        self._refused = True
        self.channel.write(_RESPONSE % (len(self._refusal), self._refusal))
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.channel.loseConnection)


def _limit_bodies(server: Any) -> None:
    """Call this once the server runs, since its HTTP factory doesn't exist before."""
    build = server.http_factory.buildProtocol

    def build_limited(address: object) -> Any:
        protocol = build(address)
        protocol.requestFactory = _LimitedRequest
        return protocol

    server.http_factory.buildProtocol = build_limited
