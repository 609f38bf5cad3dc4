"""Picks the confidence at which a routing stage is right most often."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

_THRESHOLDS = [step / 100 for step in range(101)]


class Trial(NamedTuple):
    """One labelled text and the answer to it. None stands for no option."""

    line: int
    text: str
    expected: str | None
    choice: str | None
    # An answer that needs no threshold has 1.
    confidence: float

    def choice_at(self, threshold: float) -> str | None:
        return self.choice if self.confidence >= threshold else None


@dataclass(frozen=True)
class Score:
    threshold: float
    accuracy: float
    # None where the file has no rows of the kind.
    in_scope_accuracy: float | None
    out_of_scope_accuracy: float | None


@dataclass(frozen=True)
class Confusion:
    expected: str | None
    chosen: str | None
    count: int
    line: int
    example: str


def score_at(trials: Sequence[Trial], threshold: float) -> Score:
    right = [
        (trial.expected is None, trial.choice_at(threshold) == trial.expected) for trial in trials
    ]
    return Score(
        threshold,
        accuracy=sum(correct for _, correct in right) / len(right),
        in_scope_accuracy=_share([correct for outside, correct in right if not outside]),
        out_of_scope_accuracy=_share([correct for outside, correct in right if outside]),
    )


def best_score(trials: Sequence[Trial]) -> Score:
    """The middle of the widest run of best thresholds, which leaves room on either side."""
    scores = [score_at(trials, threshold) for threshold in _THRESHOLDS]
    runs = [list(run) for _, run in groupby(scores, key=lambda score: score.accuracy)]
    widest = max(runs, key=lambda run: (run[0].accuracy, len(run)))
    return widest[len(widest) // 2]


def confusions_at(trials: Sequence[Trial], threshold: float) -> list[Confusion]:
    """Each kind of mistake with its first example, the commonest first."""
    mistakes = [
        ((trial.expected, trial.choice_at(threshold)), trial)
        for trial in trials
        if trial.choice_at(threshold) != trial.expected
    ]
    first = dict(reversed(mistakes))
    return [
        Confusion(*kind, count, first[kind].line, first[kind].text)
        for kind, count in Counter(kind for kind, _ in mistakes).most_common()
    ]


def _share(outcomes: list[bool]) -> float | None:
    return sum(outcomes) / len(outcomes) if outcomes else None
