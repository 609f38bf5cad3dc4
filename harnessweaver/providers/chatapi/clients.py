"""One pool of connections to a server, and the sending of a request over it."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any

from harnessweaver.kit import Json, JsonObject
from harnessweaver.providers.chatapi.exchange import post
from harnessweaver.providers.chatapi.vendor import Vendor
from harnessweaver.wire import ServerError

if TYPE_CHECKING:
    import httpx2


class Client:
    """Sends through the SDK, which for a cloud signs each request and works out its address."""

    def __init__(self, vendor: Vendor, sdk: Any, http: "httpx2.AsyncClient") -> None:
        self.vendor = vendor
        # The SDK's client, and the HTTP client that it was given.
        self.sdk = sdk
        self.http = http
        self.calls = 0

    def post(
        self, path: str, body: JsonObject, headers: Mapping[str, str]
    ) -> AbstractAsyncContextManager["httpx2.Response"]:
        """An HTTP error is raised as a ServerError."""
        options = {"follow_redirects": False, "headers": headers}
        return post(self.vendor, self.sdk, path, body, options)


class FixedKeyClient(Client):
    """For a server whose address and headers never change, so that the SDK is asked for them once.

    The SDK would work them out for each request, which costs about as much as sending it.
    """

    def __init__(self, vendor: Vendor, sdk: Any, http: "httpx2.AsyncClient") -> None:
        super().__init__(vendor, sdk, http)
        self._urls: dict[str, httpx2.URL] = {}
        # As the SDKs do, it tells the server how long it will wait.
        http.headers["x-stainless-read-timeout"] = str(http.timeout.read)
        for name, value in [*sdk.auth_headers.items(), *sdk.default_headers.items()]:
            # The SDK lists a header that has no setting too, with a marker for its value.
            if isinstance(value, str):
                http.headers[name] = value

    @asynccontextmanager
    async def post(
        self, path: str, body: JsonObject, headers: Mapping[str, str]
    ) -> AsyncIterator["httpx2.Response"]:
        import httpx2

        request = self.http.build_request("POST", self._url(path), json=body, headers=headers)
        try:
            response = await self.http.send(
                request, stream=bool(body.get("stream")), follow_redirects=False
            )
        # Raised as the SDK would, since its errors are how we know that no answer had begun.
        except httpx2.TimeoutException as error:
            raise self.vendor.sdk().APITimeoutError(request=request) from error
        # Some failures of TLS reach us as they are, and not as an error of httpx.
        except Exception as error:
            raise self.vendor.sdk().APIConnectionError(request=request) from error
        async with aclosing(response):
            if not response.is_success:
                said = _json_in(await response.aread())
                raise ServerError(said, response.status_code, response.headers)
            yield response

    def _url(self, path: str) -> "httpx2.URL":
        if path not in self._urls:
            # The SDK ends its address with a slash.
            url = self.sdk.base_url.join(path.lstrip("/"))
            self._urls[path] = url.copy_merge_params(self.sdk.default_query)
        return self._urls[path]


def _json_in(body: bytes) -> Json:
    """A proxy's page of HTML has no codes for us."""
    try:
        return json.loads(body)
    except ValueError:
        return None
