"""Response bodies that are read as they come, between sync and async code."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Self

import httpx2


class Pipe(httpx2.AsyncByteStream, httpx2.SyncByteStream):
    """A body that a task writes. Its error reaches the reader, and closing the body cancels it.

    The task never waits for the reader, so it ends even if the body is dropped unread.
    """

    def __init__(self, write: Callable[[Callable[[bytes], None]], Coroutine[None, None, None]]):
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._writer = asyncio.create_task(write(self._chunks.put_nowait))
        self._writer.add_done_callback(self._end)
        self._first: bytes | None = None

    async def opened(self) -> Self:
        """Wait for the first bytes, so that what goes wrong before them is raised by the call."""
        try:
            self._first = await self._next()
        except asyncio.CancelledError:
            await self.aclose()
            raise
        return self

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunk = self._first
        while chunk is not None:
            yield chunk
            chunk = await self._next()

    def __iter__(self) -> Iterator[bytes]:
        chunk = self._first
        while chunk is not None:
            yield chunk
            chunk = asyncio.run_coroutine_threadsafe(self._next(), self._writer.get_loop()).result()

    async def aclose(self) -> None:
        self._writer.cancel()
        await asyncio.wait([self._writer])

    def close(self) -> None:
        self._writer.get_loop().call_soon_threadsafe(self._writer.cancel)

    async def _next(self) -> bytes | None:
        chunk = await self._chunks.get()
        if chunk is None:
            self._writer.result()
        return chunk

    def _end(self, writer: asyncio.Task[None]) -> None:
        if not writer.cancelled():
            # The reader is given the error, so asyncio needn't log it.
            writer.exception()
        self._chunks.put_nowait(None)


class _InThreads(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._response.iter_bytes()
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk

    async def aclose(self) -> None:
        self._response.close()


def readable_by_async(response: httpx2.Response) -> httpx2.Response:
    """A sync client's unread response, as an async client would have given it."""
    headers = response.headers.copy()
    headers.pop("content-encoding", None)
    return httpx2.Response(
        response.status_code, headers=headers, stream=_InThreads(response), request=response.request
    )
