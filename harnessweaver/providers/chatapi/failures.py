"""One plain sentence for each way that a call can fail.

A server's own message may quote the prompt or the key, so only its status and codes are kept.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from harnessweaver.errors import ProviderError
from harnessweaver.providers.chatapi.vendor import Vendor
from harnessweaver.wire import EndedEarly, ServerError, given

_UNKNOWN_MODEL = {
    *("model_not_found", "model_decommissioned", "model_deprecated"),
    *("DeploymentNotFound", "ResourceNotFoundException"),
}
# These come with HTTP 429, but waiting a moment doesn't help.
_OUT_OF_CREDIT = {"insufficient_quota", "billing_error", "billing_hard_limit_reached"}
_SPEND_CAPS = {
    *("enforced_spend_limit_reached", "contract_spend_limit_reached"),
    "linked_organization_spend_limit_reached",
}
_TOO_LONG = {"context_length_exceeded", "exceed_context_size_error"}


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What to change, which depends on whether a spec or the caller's code made the request."""

    credentials: str
    model: str
    # By the request's field. Any other field gets `other_parameter`.
    parameters: Mapping[str, str] = field(default_factory=dict)
    other_parameter: str = "change it, or leave it out"


@dataclass(frozen=True)
class Failures:
    vendor: Vendor
    base_url: str
    model: str | None
    advice: Advice

    @contextmanager
    def translated(self) -> Iterator[None]:
        import httpx2

        sdk = self.vendor.sdk()
        try:
            yield
        except ServerError as error:
            raise self._refused(error) from None
        except (sdk.APITimeoutError, httpx2.TimeoutException) as error:
            was_sent = not isinstance(error.__cause__, httpx2.ConnectTimeout | httpx2.PoolTimeout)
            raise self._error("did not answer in time.", retryable=True, partial=was_sent) from None
        except (sdk.APIConnectionError, httpx2.RequestError, EndedEarly) as error:
            sentence = "broke off before the answer was complete."
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ProxyError):
                sentence = "can't be reached; check its address and that it is running."
            # The SDK's own error means that not even the headers of an answer came.
            had_begun = not isinstance(error, sdk.APIConnectionError)
            raise self._error(sentence, retryable=True, partial=had_begun) from None
        except self.vendor.sign_in_errors():
            sentence = f"was not called, because signing in failed; {self.advice.credentials}."
            raise self._error(sentence) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            sentence = f"does not answer as the {self.vendor.sync_client} API does; check base_url."
            raise self._error(sentence) from None

    def _refused(self, error: ServerError) -> ProviderError:
        status, codes = error.status, error.codes
        retryable = (
            (status in (408, 409, 429) or status >= 500)
            and not (_OUT_OF_CREDIT | _SPEND_CAPS).intersection(codes)
            and error.headers.get("x-should-retry") != "false"
        )
        what, advice = self._explain(error)
        said = [f"HTTP {status}"] if error.http_status else []
        evidence = ", ".join([*said, *codes[:1]]) or "in the middle of its answer"
        details = given(
            status=status,
            server_code=next(iter(codes), None),
            param=error.parameter,
            retry_after=_retry_after(error.headers) if retryable else None,
        )
        sentence = f"{what} ({evidence}){advice and '; '}{advice}."
        return self._error(sentence, retryable=retryable, **details)

    def _explain(self, error: ServerError) -> tuple[str, str]:
        status, codes, parameter = error.status, set(error.codes), error.parameter
        if status == 404 or codes & _UNKNOWN_MODEL or parameter == "model":
            return f"does not know the model {self.model!r}, or has retired it", self.advice.model
        if codes & _SPEND_CAPS:
            return "says that the account has reached its spend cap", "raise it with the vendor"
        if status == 402 or codes & _OUT_OF_CREDIT:
            return "says that the account is out of credit", ""
        if status in (401, 403):
            return "refused access", self.advice.credentials
        if status == 429:
            return "is limiting the rate of requests", ""
        if status < 400:
            return "answered with a redirect", "set base_url to the final address"
        if codes & _TOO_LONG:
            return (
                f"says that the conversation is too long for the model {self.model!r}",
                "shorten it, or choose a model with a larger context window",
            )
        if parameter and status < 500:
            outermost = parameter.replace("[", ".").partition(".")[0]
            advice = self.advice.parameters.get(outermost, self.advice.other_parameter)
            return f"refused the parameter {parameter} for the model {self.model!r}", advice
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
