"""`anthropic.bedrock`: Claude on Amazon Bedrock."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from harnessweaver import provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import require
from harnessweaver.providers.anthropic.messages import AnthropicConfig, AnthropicModel
from harnessweaver.providers.anthropic.vendor import ANTHROPIC
from harnessweaver.providers.chatapi.clients import Client
from harnessweaver.providers.chatapi.endpoint import Endpoint, setting_or_variable


def _sign_in_errors() -> tuple[type[Exception], ...]:
    require("boto3", "bedrock")
    errors = require("botocore.exceptions", "bedrock")
    # The SDK raises RuntimeError when boto3 finds no credentials at all.
    return (errors.BotoCoreError, errors.ClientError, RuntimeError)


_BEDROCK = replace(
    ANTHROPIC,
    base_url_env="ANTHROPIC_BEDROCK_BASE_URL",
    key_envs={"AWS_BEARER_TOKEN_BEDROCK": "api_key"},
    sign_in_errors=_sign_in_errors,
)


class BedrockConfig(AnthropicConfig):
    region: str | None = Field(default=None, pattern=r"^[a-z0-9-]+$")
    profile: str | None = None


def with_plain_streams(client: Any) -> Any:
    """Bedrock streams in AWS's binary frames. The SDK turns them into server-sent events for a
    client that has middleware, so it is given one that does nothing.
    """
    sdk = ANTHROPIC.sdk()
    if isinstance(client, sdk.AsyncAnthropicBedrock):
        return client.with_middleware(_pass_on)
    if isinstance(client, sdk.AnthropicBedrock):
        return client.with_middleware(lambda request, call_next: call_next(request))
    return client


async def _pass_on(request: Any, call_next: Any) -> Any:
    return await call_next(request)


class _BedrockEndpoint(Endpoint):
    _client_class = Client
    credentials_advice = "check your AWS credentials, and that they may invoke this model"

    def __init__(self, config: BedrockConfig) -> None:
        super().__init__(_BEDROCK, config)
        self._bedrock = config

    @property
    def base_url(self) -> str:
        return self.given_url or f"https://bedrock-runtime.{self._region}.amazonaws.com"

    @property
    def _region(self) -> str:
        region = setting_or_variable(self._bedrock.region, "AWS_REGION", "AWS_DEFAULT_REGION")
        if region is None:
            raise ProviderError(
                "Bedrock needs a region: set models.region, or the environment variable AWS_REGION."
            )
        return region

    def _build_client(self, sdk: Any, **arguments: Any) -> Any:
        return with_plain_streams(sdk.AsyncAnthropicBedrock(**arguments))

    def _credentials(self) -> dict[str, Any]:
        """Without a Bedrock API key, the SDK signs each request with AWS's usual credentials."""
        key, profile = self._key(required=False), self._bedrock.profile
        if key and profile:
            raise ProviderError(
                "Bedrock takes an API key or a profile, but both are set. Remove models.profile, "
                f"or unset the environment variable {self._key_envs()[0]}."
            )
        return {**key, "aws_region": self._region, "aws_profile": profile}


@provider(port="ModelProvider", name="bedrock", config=BedrockConfig, latency_class="slow")
class AnthropicBedrock(AnthropicModel):
    model_advice = "use the id of a model or an inference profile that this region offers"

    def __init__(self, config: BedrockConfig) -> None:
        super().__init__(config, _BedrockEndpoint(config))
