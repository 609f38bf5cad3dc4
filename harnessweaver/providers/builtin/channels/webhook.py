"""Posts each notice as JSON, signed as Standard Webhooks describes."""

import json
import logging
import os
from datetime import UTC, datetime, timedelta
from functools import partial

from harnessweaver import ApprovalRequest, Duration, Envelope, RunResult, provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import headers_from_env, secret_from_env
from harnessweaver.ports import network_allowed
from harnessweaver.providers.builtin.channels.posting import post
from harnessweaver.providers.builtin.channels.wording import LinkingConfig, WebAddress, message_id

DEFAULT_SECRET_ENV = "HARNESSWEAVER_WEBHOOK_SECRET"
UNSIGNED = (
    "Webhooks go out unsigned, so their receiver can't tell them from forgeries. "
    f"Set {DEFAULT_SECRET_ENV}, or name another variable in secret_env."
)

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
        self._has_warned = False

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
        headers = partial(self._headers, message_id(subject), body)
        await post("The webhook's receiver", self._config.url, body, headers, self._config.timeout)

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
            elif not self._has_warned:
                self._has_warned = True
                logger.warning(UNSIGNED)
        except LookupError as error:
            raise ProviderError(f"The webhook was not sent. {error}") from None
        except Exception:
            raise ProviderError(
                f"The webhook was not sent: {variable} must hold whsec_ and a base64 secret."
            ) from None
        return headers
