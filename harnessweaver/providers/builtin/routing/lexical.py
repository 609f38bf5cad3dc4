"""The `lexical` stage: TF-IDF over the words of example utterances."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from harnessweaver import provider
from harnessweaver.kit import STOP_WORDS, rarity, stem, words_of
from harnessweaver.providers.builtin.routing.examples import (
    SAMPLE_UTTERANCES,
    ExampleDecider,
    ExamplesConfig,
)

_STOP_WORD_WEIGHT = 0.35


@provider(
    port="Decider",
    name="lexical",
    config=ExamplesConfig,
    deterministic=True,
    latency_class="fast",
    sample={"utterances": SAMPLE_UTTERANCES},
)
class LexicalDecider(ExampleDecider):
    """Routes by the words that a text shares with each option's examples."""

    def __init__(self, config: ExamplesConfig) -> None:
        super().__init__(config)
        texts = [text for examples in self._examples.values() for text in examples]
        holding = Counter(term for text in texts for term in set(map(stem, words_of(text))))
        self._rarity = {term: rarity(count, len(texts)) for term, count in holding.items()}
        self._unseen_rarity = rarity(1, len(texts))
        self._means = {option: self._mean(examples) for option, examples in self._examples.items()}

    async def similarities(self, text: str) -> dict[str, float]:
        vector = self._vector(text)
        return {
            option: sum(weight * mean.get(term, 0) for term, weight in vector.items())
            for option, mean in self._means.items()
        }

    def _mean(self, texts: list[str]) -> dict[str, float]:
        total: dict[str, float] = defaultdict(float)
        for text in texts:
            for term, weight in self._vector(text).items():
                total[term] += weight
        return _unit(total)

    def _vector(self, text: str) -> dict[str, float]:
        return _unit(
            {
                stem(word): self._rarity.get(stem(word), self._unseen_rarity)
                * (_STOP_WORD_WEIGHT if word in STOP_WORDS else 1)
                for word in words_of(text)
            }
        )


def _unit(vector: Mapping[str, float]) -> dict[str, float]:
    length = math.hypot(*vector.values())
    return {term: weight / length for term, weight in vector.items()}
