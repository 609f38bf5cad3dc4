"""Posts each notice as JSON, signed as Standard Webhooks describes."""

import asyncio
import json
import logging
import os
from datetime import UTC, datetime, timedelta

from harnessweaver import ApprovalRequest, Duration, Envelope, RunResult, provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import headers_from_env, http_client, secret_from_env
from harnessweaver.ports import network_allowed
from harnessweaver.providers.builtin.channels.wording import LinkingConfig, WebAddress, message_id

DEFAULT_SECRET_ENV = "HARNESSWEAVER_WEBHOOK_SECRET"
UNSIGNED = (
    "Webhooks go out unsigned, so their receiver can't tell them from forgeries. "
    f"Set {DEFAULT_SECRET_ENV}, or name another variable in secret_env."
)
# The seconds to wait before each retry. These cover a brief failure; after a longer one the engine
# sends the notification again.
_PAUSES = (0.1, 0.5)
_TRY_AGAIN = (408, 425, 429)

logger = logging.getLogger("harnessweaver")


class WebhookConfig(LinkingConfig):
    url: WebAddress
    secret_env: str | None = None
    headers_env: dict[str, str] = {}
    timeout: Duration = timedelta(seconds=5)


@provider(
    port="ApprovalChannel",
    name="webhook",
    config=WebhookConfig,
    latency_class="slow",
    sample={"url": "https://hooks.example/harnessweaver"},
)
class WebhookChannel:
    def __init__(self, config: WebhookConfig) -> None:
        self._config = config

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        await self._deliver("approval.requested", request.requested_at, request, env)

    async def run_ended(self, result: RunResult, env: Envelope) -> None:
        await self._deliver("run.ended", result.ended_at or env.clock.now(), result, env)

    async def _deliver(
        self, event: str, at: datetime, subject: ApprovalRequest | RunResult, env: Envelope
    ) -> None:
        if not network_allowed():
            raise ProviderError("The webhook channel calls out, which test mode forbids.")
        data = {
            **subject.model_dump(mode="json", exclude={"trace"}),
            "tenant": env.tenant,
            "task": env.task,
            "principal": env.principal.id,
            "url": self._config.link(subject),
        }
        body = json.dumps({"type": event, "timestamp": at.isoformat(), "data": data})
        pauses = list(_PAUSES)
        while failure := await self._post(self._headers(message_id(subject), body), body):
            if not (failure.retryable and pauses):
                raise failure
            await asyncio.sleep(pauses.pop(0))

    async def _post(self, headers: dict[str, str], body: str) -> ProviderError | None:
        """Send the message.

        No error names the address, because many webhook addresses hold a token.
        """
        import httpx2

        seconds = self._config.timeout.total_seconds()
        try:
            async with (
                asyncio.timeout(seconds),
                http_client(seconds) as client,
                client.stream("POST", self._config.url, content=body, headers=headers) as response,
            ):
                status = response.status_code
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            problem = f"The webhook's receiver could not be reached ({type(error).__name__})."
            return ProviderError(problem, retryable=True)
        if response.is_success:
            return None
        return ProviderError(
            f"The webhook's receiver answered HTTP {status}.",
            retryable=response.is_server_error or status in _TRY_AGAIN,
        )

    def _headers(self, message: str, body: str) -> dict[str, str]:
        from standardwebhooks import Webhook

        # Real time, not the run's: the receiver compares it with its own clock.
        now = datetime.now(UTC)
        variable = self._config.secret_env or DEFAULT_SECRET_ENV
        try:
            headers = {
                **headers_from_env(self._config.headers_env),
                "content-type": "application/json",
                "webhook-id": message,
                "webhook-timestamp": str(int(now.timestamp())),
            }
            if self._config.secret_env or variable in os.environ:
                # Several secrets, while one is being replaced, give one signature each.
                signers = map(Webhook, secret_from_env(variable).split())
                signatures = (signer.sign(message, now, body) for signer in signers)
                headers["webhook-signature"] = " ".join(signatures)
            else:
                logger.warning(UNSIGNED)
        except LookupError as error:
            raise ProviderError(f"The webhook was not sent. {error}") from None
        except Exception:
            raise ProviderError(
                f"The webhook was not sent: {variable} must hold whsec_ and a base64 secret."
            ) from None
        return headers
