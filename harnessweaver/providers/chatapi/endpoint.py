"""A configured server: its address, its key, and the SDK clients that reach it."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from harnessweaver import Duration
from harnessweaver.errors import ProviderError
from harnessweaver.kit import Frozen, JsonObject, headers_from_env
from harnessweaver.ports import network_allowed
from harnessweaver.providers.chatapi.failures import Failures
from harnessweaver.providers.chatapi.vendor import Vendor

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 10.0
# A client's pool looks over all its connections at every request, so many calls get many clients.
_CALLS_PER_CLIENT = 32
# Without some key the SDKs refuse to start, or go looking for one in the user's files.
_NO_KEY = "none"


class EndpointConfig(Frozen):
    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    timeout: Duration = Field(default=timedelta(minutes=2), gt=timedelta(0))

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url is not None and not _is_http(url):
            raise ValueError("write a whole address, such as http://127.0.0.1:8080/v1")
        return url


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def require_network() -> None:
    if not network_allowed():
        raise ProviderError(
            "Model calls are off in test mode (harness_for_test, or HARNESSWEAVER_TEST_MODE=1); "
            "use the scripted model."
        )


@dataclass(slots=True)
class _Client:
    sdk: Any
    calls: int = 0


class Endpoint:
    def __init__(self, vendor: Vendor, config: EndpointConfig) -> None:
        self._vendor = vendor
        self._config = config
        # A client's connections belong to the event loop that opened them.
        self._clients: dict[asyncio.AbstractEventLoop, list[_Client]] = {}

    @property
    def base_url(self) -> str:
        variable = self._vendor.base_url_env
        url = self._config.base_url or os.environ.get(variable, "").strip() or self._vendor.base_url
        if not _is_http(url):
            raise ProviderError(f"{variable} must be a whole address, starting with http or https.")
        return url

    @property
    def is_vendors_own(self) -> bool:
        return urlsplit(self.base_url).hostname == urlsplit(self._vendor.base_url).hostname

    async def connect(self) -> list[_Client]:
        """This event loop's clients. Nothing is sent yet."""
        require_network()
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            credential = self.credential()
            # Importing an SDK takes about a second, which would stall every other run in the loop.
            sdk = await asyncio.to_thread(self._vendor.sdk)
            for closed in [other for other in list(self._clients) if other.is_closed()]:
                self._clients.pop(closed, None)
            if loop not in self._clients:
                self._clients[loop] = [self._new_client(sdk, credential)]
        return self._clients[loop]

    @asynccontextmanager
    async def post(self, path: str, body: JsonObject) -> AsyncIterator["httpx2.Response"]:
        """The unread response. A failure in reading it becomes a ProviderError too."""
        import httpx2

        advice = f"check the key in {self._key_envs()[0]}"
        client = self._with_room(await self.connect())
        client.calls += 1
        try:
            with Failures(self._vendor, self.base_url, body.get("model"), advice).translated():
                # Raw: compatible servers bend the format further than the SDKs' types allow.
                response = await client.sdk.post(
                    path,
                    body=body,
                    cast_to=httpx2.Response,
                    stream=True,
                    options={"follow_redirects": False},
                )
                try:
                    yield response
                finally:
                    await response.aclose()
        finally:
            client.calls -= 1

    async def aclose(self) -> None:
        by_loop, self._clients = self._clients, {}
        for loop, clients in by_loop.items():
            for client in clients:
                if loop is asyncio.get_running_loop():
                    await client.sdk.close()
                elif loop.is_running():
                    asyncio.run_coroutine_threadsafe(client.sdk.close(), loop)

    def _with_room(self, clients: list[_Client]) -> _Client:
        for client in clients:
            if client.calls < _CALLS_PER_CLIENT:
                return client
        clients.append(self._new_client(self._vendor.sdk(), self.credential()))
        return clients[-1]

    def _key_envs(self) -> list[str]:
        named = self._config.api_key_env
        return [named] if named else list(self._vendor.key_envs)

    def credential(self) -> dict[str, str]:
        """The client's key argument. A compatible server is allowed to need none."""
        for variable in self._key_envs():
            if os.environ.get(variable, "").strip():
                try:
                    key = headers_from_env({"Authorization": variable})["Authorization"]
                except LookupError as error:
                    raise ProviderError(str(error)) from None
                return {self._vendor.key_envs.get(variable, "api_key"): key}
        if self._config.api_key_env or self.is_vendors_own:
            raise ProviderError(
                f"The model needs an API key: set the environment variable {self._key_envs()[0]}."
            )
        return {"api_key": _NO_KEY}

    def _new_client(self, sdk: Any, credential: dict[str, str]) -> _Client:
        import httpx2

        seconds = self._config.timeout.total_seconds()
        client = getattr(sdk, self._vendor.async_client)(
            base_url=self.base_url,
            timeout=httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            max_retries=0,
            **credential,
            **self._vendor.client_options,
        )
        return _Client(client)
