"""The body limit inside daphne, which takes in a whole body before the application sees any."""

import asyncio
from typing import Any

from daphne.http_protocol import WebRequest

from dashboard.api.bodylimit import MAX_BODY_BYTES, REFUSAL

# Closing at once would reset the connection under a client that is still sending, and it would
# never read the answer. What arrives meanwhile is dropped.
_LINGER_SECONDS = 5

_RESPONSE = (
    b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\n"
    b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(REFUSAL), REFUSAL)
)


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    _received = 0
    _refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        if length is not None and length > MAX_BODY_BYTES:
            # Otherwise Twisted would go on to invite the body.
            self.requestHeaders.removeHeader(b"Expect")
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if self._refused:
            return
        self._received += len(data)
        if self._received > MAX_BODY_BYTES:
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
        self.channel.write(_RESPONSE)
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.channel.loseConnection)


def limit_bodies(server: Any) -> None:
    """Call from a daphne Server's `ready_callable`, when its HTTP factory exists."""
    build = server.http_factory.buildProtocol

    def build_limited(address: object) -> Any:
        protocol = build(address)
        protocol.requestFactory = _LimitedRequest
        return protocol

    server.http_factory.buildProtocol = build_limited
