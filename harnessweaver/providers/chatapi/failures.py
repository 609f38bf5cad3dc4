"""One plain sentence for each way that a call can fail.

A server's own message may quote the prompt or the key, so only its status and code are kept.
"""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from harnessweaver.errors import ProviderError
from harnessweaver.kit import Json
from harnessweaver.providers.chatapi.vendor import Vendor

_CODE = re.compile(r"[a-z]+(_[a-z]+){0,6}")
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class ReportedError(Exception):
    """The server said 200, and then sent an error."""

    def __init__(self, error: Json) -> None:
        super().__init__()
        self.error = error


class EndedEarly(Exception):
    """A stream stopped before the model said that it had finished."""


@dataclass(frozen=True)
class Failures:
    vendor: Vendor
    base_url: str
    model: str | None
    key_advice: str

    @contextmanager
    def translated(self) -> Iterator[None]:
        import httpx2

        sdk = self.vendor.sdk()
        try:
            yield
        except sdk.APIStatusError as error:
            raise self._refused(error.status_code, error.body, error.response.headers) from None
        except ReportedError as reported:
            raise self._refused(None, reported.error, {}) from None
        except (sdk.APITimeoutError, httpx2.TimeoutException):
            raise self._error("did not answer in time.", retryable=True) from None
        except (sdk.APIConnectionError, httpx2.RequestError, EndedEarly) as error:
            sentence = "broke off before the answer was complete."
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ProxyError):
                sentence = "can't be reached; check its address and that it is running."
            raise self._error(sentence, retryable=True) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            sentence = f"does not answer as the {self.vendor.sync_client} API does; check base_url."
            raise self._error(sentence) from None

    def _refused(self, status: int | None, body: Json, headers: Mapping[str, str]) -> ProviderError:
        error = body.get("error", body) if isinstance(body, dict) else None
        labels = [error.get("code"), error.get("type")] if isinstance(error, dict) else []
        codes = [label for label in labels if isinstance(label, str) and _CODE.fullmatch(label)]
        said = [f"HTTP {status}"] if status else []
        if status is None:
            statuses = (
                label if isinstance(label, int) else _STATUS_OF_CODE.get(str(label))
                for label in labels
            )
            status = next(filter(None, statuses), 500)
        retryable = (status in (408, 409, 429) or status >= 500) and (
            "insufficient_quota" not in codes and headers.get("x-should-retry") != "false"
        )
        what, advice = self._explain(status, codes)
        evidence = ", ".join([*said, *codes[:1]]) or "in the middle of its answer"
        details: dict[str, Any] = {"retryable": retryable, "status": status}
        if retryable and (wait := _retry_after(headers)) is not None:
            details["retry_after"] = wait
        return self._error(f"{what} ({evidence}){advice and '; '}{advice}.", **details)

    def _explain(self, status: int, codes: list[str]) -> tuple[str, str]:
        if status in (401, 403):
            return "refused access", self.key_advice
        if status == 404:
            return f"does not know the model {self.model!r}", "check its name and base_url"
        if status == 402 or "insufficient_quota" in codes:
            return "says that the account is out of credit", ""
        if status == 429:
            return "is limiting the rate of requests", ""
        if status < 400:
            return "answered with a redirect", "set base_url to the final address"
        return "failed" if status >= 500 else "rejected the request", ""

    def _error(self, predicate: str, **details: Any) -> ProviderError:
        # A URL's user, path and query can each hold a credential.
        address = urlsplit(self.base_url)
        origin = f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
        return ProviderError(f"The model server at {origin} {predicate}", **details)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(header, "")) / per_second) < math.inf:
                return seconds
    with suppress(ValueError, TypeError):
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, (moment - datetime.now(UTC)).total_seconds())
    return None
