"""`openai.azure`: OpenAI's models as deployments of an Azure resource."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from pydantic import field_validator

from harnessweaver import provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import SpecReference
from harnessweaver.providers.chatapi.clients import Client
from harnessweaver.providers.chatapi.endpoint import Endpoint, setting_or_variable
from harnessweaver.providers.openai.models import OpenAIConfig, OpenAIModel
from harnessweaver.providers.openai.vendor import OPENAI
from harnessweaver.wire import CHAT, RESPONSES

_AZURE = replace(
    OPENAI,
    base_url_env="AZURE_OPENAI_ENDPOINT",
    key_envs={"AZURE_OPENAI_API_KEY": "api_key", "AZURE_OPENAI_AD_TOKEN": "azure_ad_token"},
)


class AzureConfig(OpenAIConfig):
    api: Literal["responses", "chat"] = "responses"
    api_version: str | None = None
    # A function that returns a Microsoft Entra token. It is called before each request.
    token_provider: SpecReference = None

    @field_validator("token_provider")
    @classmethod
    def _can_be_called(cls, function: Any) -> Any:
        if function is not None and not callable(function):
            raise ValueError("name a function that returns a token, as in desk.azure:token")
        return function


class _AzureEndpoint(Endpoint):
    """Azure's dated APIs have a client of their own. Its v1 API takes OpenAI's usual client."""

    _client_class = Client
    is_vendors_own = True

    def __init__(self, config: AzureConfig) -> None:
        super().__init__(_AZURE, config)
        self._azure = config

    @property
    def base_url(self) -> str:
        if self.given_url is None:
            raise ProviderError(
                "Azure needs your resource's address: set models.base_url, or the environment "
                f"variable {_AZURE.base_url_env}."
            )
        return self.given_url

    @property
    def _api_version(self) -> str | None:
        address = urlsplit(self.base_url)
        if address.path.rstrip("/").endswith("/v1"):
            return None
        in_the_address = parse_qs(address.query).get("api-version", [None])[-1]
        return setting_or_variable(self._azure.api_version or in_the_address, "OPENAI_API_VERSION")

    def _client_url(self) -> str:
        address = urlsplit(self.base_url)
        path = address.path.rstrip("/")
        if "openai" not in path.split("/") and not path.endswith("/v1"):
            path += "/openai"
        if not self._api_version and path.endswith("/openai"):
            path += "/v1"
        return address._replace(path=path).geturl()

    def _build_client(self, sdk: Any, **arguments: Any) -> Any:
        return (sdk.AsyncAzureOpenAI if self._api_version else sdk.AsyncOpenAI)(**arguments)

    def _credentials(self) -> dict[str, Any]:
        if self._azure.token_provider is None:
            credential = self._key(required=True)
        else:
            credential = {"azure_ad_token_provider": self._fresh_token}
        if self._api_version:
            return {**credential, "api_version": self._api_version}
        return {"api_key": next(iter(credential.values()))}

    async def _fresh_token(self) -> str:
        fetch: Callable[[], Any] = self._azure.token_provider
        try:
            # Azure's usual provider blocks while it renews a token.
            token = await asyncio.to_thread(fetch)
            return str(await token if inspect.isawaitable(token) else token)
        except Exception as error:
            raise ProviderError(
                f"Signing in to Azure failed: models.token_provider raised {type(error).__name__}."
            ) from None


@provider(port="ModelProvider", name="azure", config=AzureConfig, latency_class="slow")
class AzureOpenAI(OpenAIModel):
    def __init__(self, config: AzureConfig) -> None:
        dialect = CHAT if config.api == "chat" else RESPONSES
        super().__init__(config, _AzureEndpoint(config), dialect)
        self.model_advice = "on Azure, a model's name in the spec is the name of your deployment"
