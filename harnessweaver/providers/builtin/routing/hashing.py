"""`semantic.hashing`: an embedder that needs no model."""

import math
from collections.abc import Sequence
from zlib import crc32

from pydantic import Field

from harnessweaver import provider
from harnessweaver.kit import STOP_WORDS, Frozen, stem, words_of

_STOP_WORD_WEIGHT = 0.3


class HashingConfig(Frozen):
    dimensions: int = Field(default=1024, ge=8, le=65_536)


@provider(
    port="Embedder",
    name="semantic.hashing",
    config=HashingConfig,
    deterministic=True,
    latency_class="fast",
)
class HashingEmbedder:
    """Hashes words and their runs of three letters. It forgives typos, but knows no synonyms."""

    def __init__(self, config: HashingConfig) -> None:
        self._dimensions = config.dimensions

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._vector(text) for text in texts]

    def _vector(self, text: str) -> list[float]:
        vector = [0.0] * self._dimensions
        for word in dict.fromkeys(words_of(text)):
            weight = _STOP_WORD_WEIGHT if word in STOP_WORDS else 1.0
            padded = f"<{stem(word)}>"
            runs = [padded[at : at + 3] for at in range(len(padded) - 2)]
            shares = dict.fromkeys(runs, 1 / math.sqrt(len(runs))) | {padded: 0.7}
            for feature, share in shares.items():
                slot, negative = divmod(crc32(feature.encode()), 2)
                vector[slot % self._dimensions] += weight * (-share if negative else share)
        return unit(vector)


def unit(vector: Sequence[float]) -> list[float]:
    length = math.hypot(*vector) or 1.0
    return [value / length for value in vector]
