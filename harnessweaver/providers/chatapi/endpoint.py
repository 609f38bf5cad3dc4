"""A configured server: its address, its credentials, and the SDK clients that reach it."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, field_validator

from harnessweaver import Duration
from harnessweaver.errors import ProviderError
from harnessweaver.kit import Frozen, JsonObject, headers_from_env
from harnessweaver.ports import network_allowed
from harnessweaver.providers.chatapi.clients import Client, FixedKeyClient
from harnessweaver.providers.chatapi.vendor import Vendor

if TYPE_CHECKING:
    import ssl

    import httpx2

_CONNECT_SECONDS = 10.0
# A client's pool looks over all its connections at every request, which gets slow when there are
# many. So calls beyond this number are given another client.
_CALLS_PER_CLIENT = 8
# Without some key the SDKs refuse to start, or go looking for one in the user's files.
_NO_KEY = "none"

_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]
_HeaderValue = Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$", coerce_numbers_to_str=True)]


class EndpointConfig(Frozen):
    base_url: str | None = None
    api_key_env: _Variable | None = None
    headers: dict[_HeaderName, _HeaderValue] = {}
    headers_env: dict[_HeaderName, _Variable] = {}
    # As in the SDKs. A reasoning model can be silent for minutes before it answers.
    timeout: Duration = Field(default=timedelta(minutes=10), gt=timedelta(0))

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


def setting_or_variable(setting: str | None, *variables: str) -> str | None:
    values = (os.environ.get(variable, "").strip() for variable in variables)
    return setting or next(filter(None, values), None)


class Endpoint:
    """A vendor's own API, or a server like it. A cloud's subclass chooses another client."""

    _client_class: type[Client] = FixedKeyClient

    def __init__(self, vendor: Vendor, config: EndpointConfig) -> None:
        self.vendor = vendor
        self._config = config
        # A client's connections belong to the event loop that opened them.
        self._clients: dict[asyncio.AbstractEventLoop, list[Client]] = {}

    @property
    def given_url(self) -> str | None:
        """The address in the settings or the environment, if there is one."""
        url = setting_or_variable(self._config.base_url, self.vendor.base_url_env)
        if url is not None and not _is_http(url):
            raise ProviderError(
                f"{self.vendor.base_url_env} must be a whole address, starting with http or https."
            )
        return url

    @property
    def base_url(self) -> str:
        return self.given_url or self.vendor.base_url

    @property
    def is_vendors_own(self) -> bool:
        return urlsplit(self.base_url).hostname == urlsplit(self.vendor.base_url).hostname

    @property
    def credentials_advice(self) -> str:
        return f"check the key in {self._key_envs()[0]}"

    def client_arguments(self) -> dict[str, Any]:
        """Raises ProviderError if a setting or a variable is missing. It imports no SDK."""
        named = {**self._config.headers, **_from_env(self._config.headers_env)}
        arguments = {**self._credentials(), **self.vendor.client_options, "default_headers": named}
        if url := self._client_url():
            # The SDKs add a request's path to the very end of the address, even after a query.
            address = urlsplit(url)
            arguments["base_url"] = address._replace(query="", fragment="").geturl()
            arguments["default_query"] = dict(parse_qsl(address.query, keep_blank_values=True))
        return arguments

    def _client_url(self) -> str | None:
        return self.base_url

    def _build_client(self, sdk: Any, **arguments: Any) -> Any:
        return getattr(sdk, self.vendor.async_client)(**arguments)

    def _credentials(self) -> dict[str, Any]:
        """A compatible server is allowed to need no key."""
        return self._key(required=self.is_vendors_own) or {"api_key": _NO_KEY}

    def _key(self, *, required: bool) -> dict[str, Any]:
        """The key, under the name of the client's argument for it."""
        arguments = self.vendor.key_envs
        for variable in self._key_envs():
            if os.environ.get(variable, "").strip():
                argument = arguments.get(variable) or next(iter(arguments.values()))
                return {argument: _from_env({"Authorization": variable})["Authorization"]}
        if required or self._config.api_key_env:
            raise ProviderError(
                f"The model needs an API key: set the environment variable {self._key_envs()[0]}."
            )
        return {}

    def _key_envs(self) -> list[str]:
        named = self._config.api_key_env
        return [named] if named else list(self.vendor.key_envs)

    async def connect(self) -> list[Client]:
        """This event loop's clients. Nothing is sent yet."""
        require_network()
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            # Importing an SDK takes about a second, which would stall every other run in the loop.
            await asyncio.to_thread(self._load_sdk)
            for closed in [other for other in list(self._clients) if other.is_closed()]:
                self._clients.pop(closed, None)
            if loop not in self._clients:
                self._clients[loop] = [self._new_client()]
        return self._clients[loop]

    @asynccontextmanager
    async def post(
        self, path: str, body: JsonObject, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator["httpx2.Response"]:
        client = self._with_room(await self.connect())
        client.calls += 1
        try:
            async with client.post(path, body, headers or {}) as response:
                yield response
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

    def _load_sdk(self) -> None:
        """A missing key or extra is reported before the slow import."""
        self.client_arguments()
        self.vendor.sign_in_errors()
        self.vendor.sdk()
        _ = self._tls

    @cached_property
    def _tls(self) -> "ssl.SSLContext":
        """Shared by the clients, since reading the trusted certificates is slow."""
        import httpx2

        return httpx2.create_ssl_context()

    def _with_room(self, clients: list[Client]) -> Client:
        for client in clients:
            if client.calls < _CALLS_PER_CLIENT:
                return client
        clients.append(self._new_client())
        return clients[-1]

    def _new_client(self) -> Client:
        import httpx2

        seconds = self._config.timeout.total_seconds()
        timeout = httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        sdk, arguments = self.vendor.sdk(), self.client_arguments()
        http = sdk.DefaultAsyncHttpxClient(timeout=timeout, verify=self._tls)
        arguments |= {"http_client": http, "timeout": timeout, "max_retries": 0}
        return self._client_class(self.vendor, self._build_client(sdk, **arguments), http)


def _from_env(headers_env: Mapping[str, str]) -> dict[str, str]:
    try:
        return headers_from_env(headers_env)
    except LookupError as error:
        raise ProviderError(str(error)) from None
