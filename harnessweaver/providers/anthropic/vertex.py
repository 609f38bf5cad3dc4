"""`anthropic.vertex`: Claude on Google Cloud's Vertex AI."""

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

_VERTEX = replace(
    ANTHROPIC,
    # The SDK works out each region's own address. This one stands for them in error messages.
    base_url="https://aiplatform.googleapis.com",
    base_url_env="ANTHROPIC_VERTEX_BASE_URL",
    key_envs={"ANTHROPIC_VERTEX_ACCESS_TOKEN": "access_token"},
    sign_in_errors=lambda: (require("google.auth.exceptions", "vertex").GoogleAuthError,),
)


class VertexConfig(AnthropicConfig):
    region: str | None = Field(default=None, pattern=r"^[a-z0-9-]+$")
    project: str | None = None


class _VertexEndpoint(Endpoint):
    _client_class = Client
    credentials_advice = "check your Google Cloud credentials, and their access to the project"

    def __init__(self, config: VertexConfig) -> None:
        super().__init__(_VERTEX, config)
        self._vertex = config

    def _client_url(self) -> str | None:
        return self.given_url

    def _build_client(self, sdk: Any, **arguments: Any) -> Any:
        return sdk.AsyncAnthropicVertex(**arguments)

    def _credentials(self) -> dict[str, Any]:
        """Without an access token, the SDK uses Google's Application Default Credentials."""
        variables = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        project = setting_or_variable(self._vertex.project, *variables)
        region = setting_or_variable(self._vertex.region, "CLOUD_ML_REGION")
        # No region is assumed, because it decides where the data goes.
        for setting, variable, value in (
            ("project", variables[0], project),
            ("region", "CLOUD_ML_REGION", region),
        ):
            if value is None:
                raise ProviderError(
                    f"Vertex needs a {setting}: set models.{setting}, or the environment variable "
                    f"{variable}."
                )
        return {**self._key(required=False), "project_id": project, "region": region}


@provider(port="ModelProvider", name="vertex", config=VertexConfig, latency_class="slow")
class AnthropicVertex(AnthropicModel):
    model_advice = "check its name, and that it is enabled in this project and region"

    def __init__(self, config: VertexConfig) -> None:
        super().__init__(config, _VertexEndpoint(config))
