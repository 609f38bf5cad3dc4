"""The `semantic` stage: embeddings of example utterances."""

import asyncio
import math
from itertools import islice
from operator import mul
from typing import Any

from pydantic import Field, model_validator

from harnessweaver import provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import Frozen, JsonObject
from harnessweaver.ports import Embedder, services
from harnessweaver.providers.builtin.routing.examples import (
    SAMPLE_UTTERANCES,
    ExampleDecider,
    ExamplesConfig,
)
from harnessweaver.providers.builtin.routing.hashing import HashingConfig, HashingEmbedder, unit

_BUILT_IN = "semantic.hashing"


class Encoder(Frozen):
    """An Embedder's name, alone or as `use` with its settings beside it or under `settings`."""

    use: str = _BUILT_IN
    settings: JsonObject = {}

    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"use": value}
        if isinstance(value, dict) and "settings" not in value:
            settings = {key: item for key, item in value.items() if key != "use"}
            return {"use": value.get("use", _BUILT_IN), "settings": settings}
        return value


class SemanticConfig(ExamplesConfig):
    encoder: Encoder = Field(default_factory=Encoder)


@provider(
    port="Decider",
    name="semantic",
    config=SemanticConfig,
    deterministic=True,
    sample={"utterances": SAMPLE_UTTERANCES},
)
class SemanticDecider(ExampleDecider):
    """Routes by meaning. The examples are embedded once, on the first call."""

    def __init__(self, config: SemanticConfig) -> None:
        super().__init__(config)
        self._encoder = config.encoder
        self._means: dict[str, list[float]] = {}
        self._learning = asyncio.Lock()

    async def similarities(self, text: str) -> dict[str, float]:
        async with self._learning:
            self._means = self._means or await self._mean_vectors()
        (vector,) = await self._embed([text])
        return {option: sum(map(mul, vector, mean)) for option, mean in self._means.items()}

    async def _mean_vectors(self) -> dict[str, list[float]]:
        vectors = iter(await self._embed([t for texts in self._examples.values() for t in texts]))
        return {
            option: unit([sum(values) for values in zip(*islice(vectors, len(texts)), strict=True)])
            for option, texts in self._examples.items()
        }

    async def _embed(self, texts: list[str]) -> list[list[float]]:
        vectors = await self._embedder().embed(texts)
        sizes = {len(vector) for vector in (*vectors, *self._means.values())}
        finite = all(math.isfinite(sum(vector)) for vector in vectors)
        if len(vectors) != len(texts) or len(sizes) != 1 or not finite:
            raise ProviderError(
                f"The embedder {self._encoder.use} must give each text one vector of finite "
                "numbers, all of the same length."
            )
        return list(map(unit, vectors))

    def _embedder(self) -> Embedder:
        if self._encoder.use == _BUILT_IN:
            return HashingEmbedder(HashingConfig.model_validate(self._encoder.settings))
        named: Embedder = services().provider("Embedder", self._encoder.use, self._encoder.settings)
        return named
