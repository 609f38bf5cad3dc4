"""As little of HTTP/1.1 as it takes, since a real client costs more than what it would measure."""

import asyncio
import json
import re
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlsplit

from benchmarks.service import cpu_ms

# No two requests are equal, so that none can be answered from a cache.
_numbers = count(1)


@dataclass(frozen=True)
class Target:
    url: str
    # The server's process.
    pid: int
    headers: Mapping[str, str]
    # Given a new number each time. Without it the request is a GET.
    body: Callable[[int], object] | None
    # What every answer must hold.
    expected: str

    def request(self) -> bytes:
        address = urlsplit(self.url)
        body = json.dumps(self.body(next(_numbers))) if self.body else ""
        headers = {"host": address.netloc, "content-type": "application/json", **self.headers}
        lines = [
            f"{'POST' if self.body else 'GET'} {self.url.partition(address.netloc)[2]} HTTP/1.1",
            *(f"{name}: {value}" for name, value in headers.items()),
            f"content-length: {len(body)}",
        ]
        return "\r\n".join([*lines, "", body]).encode()


@dataclass(frozen=True)
class Figures:
    median_ms: float
    per_second: float
    cpu_ms: float


async def read_message(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The head and the body of a request or a response that states its length."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


async def send_load(target: Target, calls: int, in_flight: int = 1) -> Figures:
    address, tickets = urlsplit(target.url), iter(range(calls))
    taken: list[float] = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for _ in tickets:
            request, sent = target.request(), time.perf_counter()
            writer.write(request)
            head, body = await read_message(reader)
            taken.append((time.perf_counter() - sent) * 1000)
            if not head.startswith(b"HTTP/1.1 2") or target.expected.encode() not in body:
                raise RuntimeError(f"{target.url} answered:\n{(head + body).decode()}")
        writer.close()

    cpu, started = cpu_ms([target.pid]), time.perf_counter()
    await asyncio.gather(*(client() for _ in range(in_flight)))
    per_second = calls / (time.perf_counter() - started)
    return Figures(statistics.median(taken), per_second, (cpu_ms([target.pid]) - cpu) / calls)
