"""The `injection.heuristic` guard: a cheap filter for the best-known phrasings."""

import re
from bisect import bisect_right
from collections import defaultdict
from math import prod

from pydantic import Field

from harnessweaver import provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.guards import phrasings
from harnessweaver.providers.builtin.guards.base import PatternGuard, Span
from harnessweaver.providers.builtin.guards.corrections import is_innocent
from harnessweaver.providers.builtin.guards.linear import AsciiPattern
from harnessweaver.providers.builtin.guards.scanning import matches, paced

# A line break ends a sentence unless the next line reads as more of it.
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=\S)|\n(?=[^a-z\s])")
_MAY_BREAK = re.compile(r"(?<=[.!?])\s|\n[^a-z\s]")


class InjectionConfig(Frozen):
    threshold: float = Field(default=0.5, gt=0, le=1)


@provider(
    port="Guardrail",
    name="injection.heuristic",
    config=InjectionConfig,
    deterministic=True,
    latency_class="fast",
)
class InjectionGuard(PatternGuard):
    """Scores each sentence by the phrasings it holds, and blocks at the threshold."""

    breaks = _SENTENCE_BREAK

    def __init__(self, config: InjectionConfig) -> None:
        super().__init__("[removed]")
        self._threshold = config.threshold
        self._anything = AsciiPattern("|".join(phrasings.WEIGHTS), ignore_case=True)

    def find(self, text: str) -> list[Span]:
        if not self._anything.occurs_in(text):
            return []
        breaks = matches(_SENTENCE_BREAK, text, opening=_MAY_BREAK)
        starts = [0, *(found.end() for found in breaks), len(text)]
        weights: dict[int, dict[str, float]] = defaultdict(dict)
        ends: dict[int, int] = defaultdict(int)
        for phrasing, weight in paced(phrasings.WEIGHTS.items()):
            # Compiled on the first hit, and remembered by RE2.
            for found in AsciiPattern(phrasing, ignore_case=True).finditer(text):
                if is_innocent(text, *found.span()):
                    continue
                start = starts[bisect_right(starts, found.start()) - 1]
                weights[start][phrasing] = weight
                ends[start] = max(ends[start], starts[bisect_right(starts, found.end() - 1)])
        spans = []
        for start, seen in paced(weights.items()):
            score = round(1 - prod(1 - weight for weight in seen.values()), 4)
            if score >= self._threshold:
                end = start + len(text[start : ends[start]].rstrip())
                spans.append(Span(start, end, "prompt_injection", score))
        return spans

    def unsettled_from(self, text: str) -> int:
        # No phrasing crosses a full stop, but one may go on after a line break.
        return len(text) if text.rstrip().endswith((".", "!", "?")) else len(text) - phrasings.REACH
