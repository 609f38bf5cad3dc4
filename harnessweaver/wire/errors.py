"""The errors that servers send: read for their codes, and written for our own clients.

A server's own message may quote the prompt or the key, so it is never kept.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from harnessweaver.contract.base import Json, JsonObject

# Neither pattern lets a sentence or a key through.
_CODE = re.compile(r"[A-Za-z_]{1,64}")
_PARAMETER = re.compile(r"[a-z_]{1,40}(\.[a-z_]{1,40}|\[\d{1,6}\]){0,8}")

# An error inside a stream has no HTTP status of its own.
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "validationException": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "throttlingException": 429,
}


_TYPE_OF_STATUS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Problem(NamedTuple):
    status: int
    code: str
    message: str
    parameter: str | None = None


def openai_error(problem: Problem) -> JsonObject:
    usual = "api_error" if problem.status >= 500 else "invalid_request_error"
    kind = _TYPE_OF_STATUS.get(problem.status, usual)
    fields = {"message": problem.message, "param": problem.parameter, "code": problem.code}
    return {"error": {"type": kind, **fields}}


def anthropic_error(problem: Problem) -> JsonObject:
    return {"type": "error", **openai_error(problem)}


class EndedEarly(Exception):
    """A stream stopped before the model said that it had finished."""


class ServerError(Exception):
    """An error body, sent with an HTTP error's status or in place of part of an answer."""

    def __init__(
        self, body: Json, http_status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self.http_status = http_status
        self.headers = headers or {}
        # Google wraps the body in a list.
        body = _object(body[0] if isinstance(body, list) and body else body)
        self.fields = _object(body.get("error", body))

    @property
    def codes(self) -> list[str]:
        """The most specific comes first."""
        labels = [
            self.fields.get("error_code"),
            _object(self.fields.get("details")).get("error_code"),
            *(self.fields.get(key) for key in ("code", "type", "status")),
            self.headers.get("x-amzn-errortype", "").partition(":")[0],
        ]
        return [
            label
            for label in labels
            if isinstance(label, str) and label != "error" and _CODE.fullmatch(label)
        ]

    @property
    def parameter(self) -> str | None:
        """The field of the request that the server refused."""
        name = self.fields.get("param")
        return name if isinstance(name, str) and _PARAMETER.fullmatch(name) else None

    @property
    def status(self) -> int:
        """The HTTP status, or else the one that such an error would have had."""
        if self.http_status:
            return self.http_status
        if isinstance(number := self.fields.get("code"), int) and number:
            return number
        statuses = (_STATUS_OF_CODE.get(code) for code in self.codes)
        return next(filter(None, statuses), 400 if self.parameter else 500)


def _object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}
