"""One request through an SDK's client, and the reading of its answer."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from harnessweaver import ModelResponse, StreamChunk
from harnessweaver.kit import JsonObject
from harnessweaver.providers.chatapi.failures import Failures
from harnessweaver.providers.chatapi.vendor import Vendor
from harnessweaver.wire import Answer, ServerError

if TYPE_CHECKING:
    import httpx2


@asynccontextmanager
async def post(
    vendor: Vendor, client: Any, path: str, body: JsonObject, options: JsonObject
) -> AsyncIterator["httpx2.Response"]:
    """The response, from a sync or an async client. An HTTP error is raised as a ServerError."""
    import httpx2

    from harnessweaver.providers.chatapi.bodies import readable_by_async

    # The raw response is asked for, because compatible servers bend the format further than the
    # SDKs' types allow.
    stream = bool(body.get("stream"))
    send = partial(
        client.post, path, body=body, cast_to=httpx2.Response, stream=stream, options=options
    )
    try:
        if inspect.iscoroutinefunction(client.post):
            response = await send()
        else:
            response = readable_by_async(await asyncio.to_thread(send))
    except vendor.sdk().APIStatusError as error:
        raise ServerError(error.body, error.status_code, error.response.headers) from None
    async with aclosing(response):
        yield response


async def exchange(
    posting: AbstractAsyncContextManager["httpx2.Response"], answer: Answer, failures: Failures
) -> AsyncGenerator[StreamChunk | ModelResponse]:
    """The answer's text as it comes, and then the whole response."""
    index = 0
    with failures.translated():
        try:
            async with posting as received, aclosing(answer.read(received)) as deltas:
                async for delta in deltas:
                    yield StreamChunk(index=index, delta=delta)
                    index += 1
        except ServerError as error:
            if not answer.take_error(error):
                raise
        response = answer.response()
    yield response


async def last_of(pieces: AsyncIterator[StreamChunk | ModelResponse]) -> ModelResponse:
    *_, response = [piece async for piece in pieces]
    assert isinstance(response, ModelResponse)
    return response
