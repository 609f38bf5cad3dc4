"""Posting a notice to an HTTP endpoint."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from harnessweaver.errors import ProviderError
from harnessweaver.kit import http_client

# The seconds to wait before each retry. These cover a brief failure; after a longer one the engine
# sends the notification again.
_PAUSES = (0.1, 0.5)
_TRY_AGAIN = (408, 425, 429)


async def post(
    receiver: str, url: str, body: str, headers: Callable[[], dict[str, str]], timeout: timedelta
) -> None:
    """Errors say `receiver` and never the address, because many addresses hold a token."""
    pauses = list(_PAUSES)
    while failure := await _attempt(receiver, url, body, headers(), timeout.total_seconds()):
        if not (failure.retryable and pauses):
            raise failure
        await asyncio.sleep(pauses.pop(0))


async def _attempt(
    receiver: str, url: str, body: str, headers: dict[str, str], seconds: float
) -> ProviderError | None:
    import httpx2

    try:
        async with (
            asyncio.timeout(seconds),
            http_client(seconds) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            status = response.status_code
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        problem = f"{receiver} could not be reached ({type(error).__name__})."
        return ProviderError(problem, retryable=True)
    if response.is_success:
        return None
    return ProviderError(
        f"{receiver} answered HTTP {status}.",
        retryable=response.is_server_error or status in _TRY_AGAIN,
    )
