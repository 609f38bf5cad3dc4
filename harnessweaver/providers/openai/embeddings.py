"""`openai.embeddings`: the Embeddings API."""

import json
from collections.abc import Sequence

from pydantic import Field

from harnessweaver import provider
from harnessweaver.providers.chatapi.endpoint import Endpoint, EndpointConfig
from harnessweaver.providers.chatapi.failures import Advice, Failures
from harnessweaver.providers.openai.vendor import OPENAI
from harnessweaver.wire import given


class EmbeddingsConfig(EndpointConfig):
    model: str = "text-embedding-3-small"
    dimensions: int | None = Field(default=None, gt=0)
    batch_size: int = Field(default=256, gt=0, le=2048)


@provider(port="Embedder", name="embeddings", config=EmbeddingsConfig, latency_class="slow")
class OpenAIEmbeddings:
    def __init__(self, config: EmbeddingsConfig) -> None:
        self._config = config
        self._endpoint = Endpoint(OPENAI, config)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        size, vectors = self._config.batch_size, []
        for start in range(0, len(texts), size):
            vectors += await self._embed_batch(texts[start : start + size])
        return vectors

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def _embed_batch(self, texts: Sequence[str]) -> list[list[float]]:
        body = given(
            model=self._config.model,
            # The API refuses an empty string.
            input=[text or " " for text in texts],
            dimensions=self._config.dimensions,
            encoding_format="float",
        )
        endpoint = self._endpoint
        await endpoint.connect()
        advice = Advice(credentials=endpoint.credentials_advice, model="check model and base_url")
        with Failures(OPENAI, endpoint.base_url, self._config.model, advice).translated():
            async with endpoint.post("/embeddings", body) as response:
                rows = json.loads(await response.aread())["data"]
            rows.sort(key=lambda row: row.get("index") or 0)
            if len(rows) != len(texts):
                raise ValueError("not one vector for each text")
            return [[float(value) for value in row["embedding"]] for row in rows]
