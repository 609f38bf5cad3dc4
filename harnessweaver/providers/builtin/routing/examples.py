"""Example utterances, and how a text's likeness to them becomes a decision."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self, TypeAlias

from pydantic import ConfigDict, RootModel, model_validator

from harnessweaver import Decision, DecisionRequest
from harnessweaver.kit import Frozen, SpecPath, read_labelled, read_yaml, words_of

_MAX_FILE_BYTES = 10 * 1024 * 1024
Utterances: TypeAlias = dict[str, tuple[str, ...]]

SAMPLE_UTTERANCES = {"billing": ["I was charged twice"], "shipping": ["Where is my parcel?"]}


class _UtterancesFile(RootModel[Utterances]):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class _NestedUtterancesFile(Frozen):
    utterances: Utterances


class ExamplesConfig(Frozen):
    utterances: Utterances = {}
    file: SpecPath | None = None

    @cached_property
    def examples(self) -> dict[str, list[str]]:
        """Each option's utterances, from the spec and the file together."""
        examples: dict[str, list[str]] = defaultdict(list)
        spellings: dict[str, str] = {}
        for source in (self.utterances, _read_utterances(self.file) if self.file else {}):
            for option, texts in source.items():
                name = spellings.setdefault(option.casefold(), option)
                examples[name] += [text for text in texts if text.strip()]
        return {option: texts for option, texts in examples.items() if texts}

    @model_validator(mode="after")
    def _has_examples(self) -> Self:
        if not self.examples:
            raise ValueError("this stage needs examples. Give it utterances, or a file of them")
        return self


def _read_utterances(path: Path) -> Utterances:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        document = read_yaml(path, limit=_MAX_FILE_BYTES)
        if isinstance(document.value, dict) and isinstance(document.value.get("utterances"), dict):
            return document.validate(_NestedUtterancesFile).utterances
        return document.validate(_UtterancesFile).root
    grouped = defaultdict(list)
    for row in read_labelled(path):
        grouped[row.label].append(row.text)
    return {option: tuple(texts) for option, texts in grouped.items() if option}


class ExampleDecider(ABC):
    """Chooses the option whose examples, taken together, are most like the text."""

    def __init__(self, config: ExamplesConfig) -> None:
        self._examples = config.examples
        self._verbatim: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for option, texts in self._examples.items():
            for text in texts:
                self._verbatim[tuple(words_of(text))].add(option)

    @abstractmethod
    async def similarities(self, text: str) -> Mapping[str, float]:
        """The cosine of the text and each option's mean vector."""

    async def __call__(self, request: DecisionRequest) -> Decision:
        words = tuple(words_of(request.text or ""))
        # Letter case is ignored, so that a file's label "Billing" matches the router's option
        # "billing".
        options = {option.casefold(): option for option in request.options or self._examples}
        offered = {
            name: options[name.casefold()] for name in self._examples if name.casefold() in options
        }
        if not request.text or not words or not offered:
            return Decision.abstain("There is no text, or no option has examples.")
        same = self._verbatim.get(words, set()).intersection(offered)
        if len(same) == 1:
            return Decision.probabilistic(
                offered[same.pop()], 1.0, reason="The text is an example."
            )
        scores = await self.similarities(request.text)
        best, *others = sorted(offered, key=lambda option: -scores[option])
        if not scores[best] > 0:
            return Decision.abstain("The text is like none of the examples.")
        return Decision.probabilistic(
            offered[best], _confidence(scores[best], scores[others[0]] if others else 0)
        )


def _confidence(best: float, runner_up: float) -> float:
    """The confidence in the best option.

    A close second lowers it, because text that fits no option tends to be about equally near to
    several.
    """
    return round(min(1.5 * (best - 0.5 * max(runner_up, 0)), 1.0), 4)
