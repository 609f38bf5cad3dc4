"""Tools that are HTTP endpoints."""

import asyncio
import json
import logging
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import httpx2

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ToolError
from harnessweaver.engine.tools.transports.base import (
    Delivery,
    Transport,
    UnknownOutcome,
    quoting,
    require_network,
    without_secrets,
)
from harnessweaver.engine.tools.transports.http_request import request_parts
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.outbound import headers_from_env, http_client, secret_from_env

# Read at least this much, so that JSON is sanitized as JSON before it is cut to size.
_LEAST_READ_BYTES = 1_000_000
NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.InvalidURL,
)

# httpx2 logs the url of each request, and a tool's url holds arguments and may hold a secret.
_is_calling = ContextVar("is_calling_http_tool", default=False)
logging.getLogger("httpx2").addFilter(lambda record: not _is_calling.get())


class HttpTransport(Transport):
    """The key is always sent, but only `idempotent: true` says that the endpoint honours it."""

    def __init__(self, manifest: ToolManifest, max_output_bytes: int) -> None:
        self._name = manifest.name
        self._spec = manifest.spec
        self._max_bytes = max(self._spec.output.max_bytes or max_output_bytes, _LEAST_READ_BYTES)

    async def call(
        self, arguments: JsonObject, key: str, env: Envelope, *, delivery: Delivery | None = None
    ) -> Any:
        require_network(self._name)
        try:
            secret_headers = headers_from_env(self._spec.headers_env)
            secret_query = {
                name: secret_from_env(variable) for name, variable in self._spec.query_env.items()
            }
        except LookupError as error:
            raise ToolError(f"The tool {self._name!r} was not called. {error}") from None
        request = request_parts(self._spec, arguments, secret_query)
        _add_headers(request["headers"], secret_headers)
        request["headers"].update({"Idempotency-Key": key, "Accept-Encoding": "identity"})
        # Giving up on connecting before the tool's own timeout keeps that outcome a known one.
        timeout = httpx2.Timeout(None, connect=self._spec.timeout.total_seconds() / 2)
        unlogged = _is_calling.set(True)
        try:
            async with http_client(timeout) as client, client.stream(**request) as response:
                if response.is_client_error:
                    secrets = [*secret_headers.values(), *secret_query.values()]
                    raise await self._refusal(response, secrets)
                if not response.is_success:
                    raise UnknownOutcome(f"answered HTTP {response.status_code}")
                return _parsed(await self._read(response), response)
        except NEVER_SENT as error:
            raise ToolError(
                f"The tool {self._name!r} could not be reached ({type(error).__name__}). "
                "Check the url in its manifest."
            ) from None
        finally:
            _is_calling.reset(unlogged)

    async def _refusal(self, response: httpx2.Response, secrets: list[str]) -> ToolError:
        status, said = response.status_code, ""
        # The status has said that nothing happened, whether or not the reason arrives.
        with suppress(httpx2.HTTPError, TimeoutError):
            async with asyncio.timeout(self._spec.timeout.total_seconds() / 4):
                body = _parsed(await self._read(response), response)
            # JSON is written anew, because guards can't read what its escapes hide.
            said = body if isinstance(body, str) else _unescaped(body)
        return ToolError(quoting(f"HTTP {status}", without_secrets(said, secrets)), status=status)

    async def _read(self, response: httpx2.Response) -> str:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > self._max_bytes:
                # One byte over, so that the governor still marks the result as truncated.
                del body[self._max_bytes + 1 :]
                break
        return body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")


def _parsed(text: str, response: httpx2.Response) -> Any:
    if not text:
        return None
    if "json" not in response.headers.get("content-type", "json").lower():
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _unescaped(body: Any) -> str:
    return "" if body is None else json.dumps(to_json(body), ensure_ascii=False)


def _add_headers(headers: httpx2.Headers, secrets: dict[str, str]) -> None:
    for name, value in secrets.items():
        joins = name.lower() == "cookie" and name in headers
        headers[name] = f"{value}; {headers[name]}" if joins else value
