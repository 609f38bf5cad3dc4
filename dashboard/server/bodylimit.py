"""Refuse oversized request bodies under any ASGI server."""

import json
from collections.abc import Awaitable, Callable

from dashboard.core.asgi import Message, Receive, Send

MAX_BODY_BYTES = 2 * 1024 * 1024

REFUSAL = json.dumps(
    {
        "code": "too_large",
        "message": "The request's body is larger than 2 MB. Send a reference to the data instead.",
        "details": {},
    }
).encode()


class BodyLimit:
    """Answers 413 at the declared length, or at the chunk that passes the limit."""

    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.application(scope, receive, send)
        if _declares_too_much(scope):
            return await _refuse(send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= MAX_BODY_BYTES:
                return message
            # Django reads the whole body before it answers, so nothing has been sent yet.
            await _refuse(send)
            return {"type": "http.disconnect"}

        return await self.application(scope, receive_within_limit, send)


def _declares_too_much(scope: Message) -> bool:
    length = dict(scope["headers"]).get(b"content-length", b"")
    return bool(length.isdigit() and float(length) > MAX_BODY_BYTES)


async def _refuse(send: Send) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(REFUSAL))]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": REFUSAL})
