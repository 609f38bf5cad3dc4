"""Tells an MCP request that did nothing from one whose outcome is unknown, and says why."""

import os
from contextvars import ContextVar
from typing import Self

import httpx2

from harnessweaver.contract.errors import ToolError
from harnessweaver.engine.tools.transports.base import UnknownOutcome, quoting, without_secrets
from harnessweaver.engine.tools.transports.http import NEVER_SENT
from harnessweaver.spec.model.manifest import McpServer

_ADVICE = {
    401: "Check the credentials in its headers_env.",
    403: "Check what the credentials in its headers_env may do.",
    429: "It has had too many requests. Try again later.",
}

_current: ContextVar["Exchange | None"] = ContextVar("mcp_exchange", default=None)


class Exchange:
    """Collects the HTTP responses to the requests that are made inside a `with` block.

    The SDK reports a 401 and a 500 as the same error, and only the first means that nothing
    happened. It sends each request in its caller's context, which is how `note_response` finds
    the exchange.
    """

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._responses: list[httpx2.Response] = []
        self._is_listening = True

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)

    def stop_listening(self) -> None:
        self._is_listening = False

    async def note(self, response: httpx2.Response) -> None:
        if self._is_listening and response.request.method == "POST" and not response.is_redirect:
            if response.is_client_error:
                await response.aread()
            self._responses.append(response)

    @property
    def session_is_forgotten(self) -> bool:
        """The specification has a server answer 404 then, and many answer 400."""
        return self._was_not_accepted and any(
            response.status_code in (400, 404) and "mcp-session-id" in response.request.headers
            for response in self._responses
        )

    def outcome_of_call(self, error: Exception) -> ToolError | UnknownOutcome:
        from mcp.shared.exceptions import MCPError
        from mcp.types import (
            INVALID_PARAMS,
            METHOD_NOT_FOUND,
            MISSING_REQUIRED_CLIENT_CAPABILITY,
            URL_ELICITATION_REQUIRED,
        )

        refusals = (
            INVALID_PARAMS,
            METHOD_NOT_FOUND,
            MISSING_REQUIRED_CLIENT_CAPABILITY,
            URL_ELICITATION_REQUIRED,
        )
        if not isinstance(error, MCPError):
            return UnknownOutcome(f"broke off with {type(error).__name__}")
        # Once a request is accepted, a failure to connect is only that of resuming its answer.
        turned_away = self._was_not_accepted and (
            bool(self._responses) or isinstance(error.__cause__, NEVER_SENT)
        )
        server_failed = any(response.is_server_error for response in self._responses)
        if turned_away or (error.code in refusals and not server_failed):
            return self.as_tool_error(error)
        said = words_of(self._server, error.message)
        return UnknownOutcome(f"failed with the MCP error {error.code}", said)

    def as_tool_error(self, error: BaseException) -> ToolError:
        """For a request that changed nothing. It is `retryable` if the cause may soon pass."""
        from mcp.shared.exceptions import ConnectionClosedError, MCPError

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolError):
            return error
        if self._responses and self._responses[-1].is_error:
            return self._http_error(self._responses[-1], error)
        if isinstance(error, FileNotFoundError | PermissionError) and self._server.command:
            return ToolError(
                f"The MCP server could not be reached: its command {self._server.command[0]!r} "
                f"can't be run ({error.strerror}). Install it, or mend the manifest."
            )
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            message = self._quoting(f"The MCP server refused ({error.code})", error.message)
            return ToolError(message, retryable=True)
        cause = type(error.__cause__ or error).__name__
        setting = "url" if self._server.url else "command"
        message = f"The MCP server could not be reached ({cause}). Check its {setting}."
        return ToolError(message, retryable=True)

    @property
    def _was_not_accepted(self) -> bool:
        return all(response.is_client_error for response in self._responses)

    def _http_error(self, response: httpx2.Response, error: BaseException) -> ToolError:
        status, said = response.status_code, ""
        if response.is_client_error:
            # The SDK has taken the message out of a body that is a JSON-RPC error.
            said = str(error) if b'"jsonrpc"' in response.content else response.text
        sentence = self._quoting(f"The MCP server answered HTTP {status}", said)
        message = f"{sentence} {_ADVICE.get(status, '')}".strip()
        return ToolError(message, status=status, retryable=status not in (401, 403))

    def _quoting(self, sentence: str, said: str) -> str:
        return quoting(sentence, words_of(self._server, said))


async def note_response(response: httpx2.Response) -> None:
    """The HTTP client's event hook."""
    if (exchange := _current.get()) is not None:
        await exchange.note(response)


def words_of(server: McpServer, said: str) -> str:
    """What a server said, without the secrets that it was given."""
    variables = (*server.headers_env.values(), *server.pass_env)
    return without_secrets(said, (os.environ.get(variable, "") for variable in variables))
