"""One HTTP request and its response, straight on ASGI: Django's stack costs more than a run."""

import asyncio
from collections.abc import Callable, Mapping

import pydantic_core

from dashboard.core.asgi import Message, Receive, Send
from dashboard.core.jsontext import parse_json
from dashboard.gateway.refusals import Refusal
from harnessweaver.contract.base import Json
from harnessweaver.errors import ValidationFailed

PREFIX = "/gateway/"
MAX_BODY_BYTES = 16 * 1024 * 1024
TOO_LARGE = "The request's body is larger than the gateway's limit of 16 MB. Send less at once."
# For a server that refuses before any door is reached. The vendors' clients read `error`.
_PROBLEM = {"code": "too_large", "message": TOO_LARGE, "details": {}}
REFUSAL = pydantic_core.to_json(
    _PROBLEM | {"type": "error", "error": {"type": "request_too_large", **_PROBLEM}}
)

_ALWAYS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
# The second keeps nginx from holding events back.
_STREAM = {"content-type": "text/event-stream", "x-accel-buffering": "no"}


class ClientLeft(Exception):
    """The client closed the connection, so there is nobody to answer."""


class Exchange:
    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.method: str = scope["method"]
        # By lowercase name. Read as UTF-8, in which bytes that aren't become lone surrogates.
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode(errors="surrogateescape")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._receive, self._send = receive, send
        self._listening: asyncio.Task[None] | None = None
        self.is_streaming = False
        # Whether the whole response was written while the connection was open.
        self.is_answered = False
        self.has_left = False
        self.on_leaving: Callable[[], object] = lambda: None

    async def read_body(self) -> bytes:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and float(declared) > MAX_BODY_BYTES:
            raise Refusal(413, "too_large", TOO_LARGE)
        body, has_more = bytearray(), True
        while has_more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientLeft
            body += message.get("body", b"")
            if len(body) > MAX_BODY_BYTES:
                raise Refusal(413, "too_large", TOO_LARGE)
            has_more = message.get("more_body", False)
        self._listening = asyncio.create_task(self._listen())
        return bytes(body)

    async def read_json(self, *, if_empty: bytes = b"") -> Json:
        try:
            return parse_json(await self.read_body() or if_empty)
        except ValidationFailed as error:
            raise Refusal(400, "invalid_json", error.message) from None

    async def respond(
        self, status: int, body: Json, headers: Mapping[str, str] | None = None
    ) -> None:
        """A body of None is sent as no body."""
        content = b"" if body is None else pydantic_core.to_json(body)
        own = {"content-length": str(len(content))}
        if content:
            own["content-type"] = "application/json"
        await self._start(status, {**own, **(headers or {})})
        await self.write(content, is_last=True)

    async def start_stream(self, headers: Mapping[str, str] | None = None) -> None:
        """Begin a response of server-sent events, unless it has begun."""
        if not self.is_streaming:
            self.is_streaming = True
            await self._start(200, {**_STREAM, **(headers or {})})

    async def write(self, content: bytes, *, is_last: bool = False) -> None:
        if not self.has_left:
            await self._send(
                {"type": "http.response.body", "body": content, "more_body": not is_last}
            )
            self.is_answered = is_last

    def close(self) -> None:
        if self._listening is not None:
            self._listening.cancel()

    async def _start(self, status: int, headers: Mapping[str, str]) -> None:
        pairs = {**_ALWAYS, **headers}.items()
        encoded = [(name.encode(), value.encode()) for name, value in pairs]
        if not self.has_left:
            await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def _listen(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.has_left = True
        self.on_leaving()
