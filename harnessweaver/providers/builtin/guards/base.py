"""What the pattern guards share: finding through disguises, redacting, and cutting a stream."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, NamedTuple

from harnessweaver import Envelope, Finding, GuardAction, GuardResult
from harnessweaver.providers.builtin.guards.folding import OTHER, SKELETON, Folded, Folding
from harnessweaver.providers.builtin.guards.scanning import paced, scan

_CUTS_TRIED = 12
# Trying a cut reads the text again, and the first cuts that are tried nearly always do.
_CUT_READINGS = 4


class Span(NamedTuple):
    start: int
    end: int
    type: str
    score: float | None = None


def merge_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Put spans in order, and join those that overlap under the type of the first."""
    merged: list[Span] = []
    for span in paced(sorted(paced(spans), key=lambda span: (span.start, -span.end))):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=span.end)
    return merged


def redaction(
    text: str, spans: list[Span], replacement: str, *, action: GuardAction, private: bool
) -> GuardResult:
    """A result that names the types found and quotes none of the text."""
    pieces: list[str] = []
    done = 0
    for span in paced(spans):
        pieces += text[done : span.start], replacement.replace("{entity}", span.type)
        done = span.end
    return GuardResult(
        action=action,
        content="".join(pieces) + text[done:],
        reason=f"Found {', '.join(dict.fromkeys(span.type for span in spans))}.",
        findings=tuple(Finding(**span._asdict(), private=private) for span in paced(spans)),
        score=max((span.score for span in spans if span.score is not None), default=None),
    )


class PatternGuard(ABC):
    proposal: ClassVar[GuardAction] = GuardAction.BLOCK
    finds_private_data: ClassVar[bool] = False
    foldings: ClassVar[tuple[Folding, ...]] = (SKELETON,)
    # A stream is only ever cut at the end of one of these.
    breaks: ClassVar[re.Pattern[str]] = re.compile(rf"[ \t\r\n\u3001\u3002{OTHER}]+")

    def __init__(self, replacement: str) -> None:
        self._replacement = replacement
        # How many times over a text is read, which decides how long a short text is.
        self._readings = 1
        self._allow = GuardResult.allow()

    @abstractmethod
    def find(self, text: str) -> Iterable[Span]:
        """The matches in a folded text."""

    @abstractmethod
    def unsettled_from(self, text: str) -> int:
        """The first place in a folded text that could bear on a match that isn't final yet.

        `text` ends at a break: the word that is still arriving always stays back.
        """

    async def check(self, content: str, env: Envelope) -> GuardResult:
        work = len(content) * self._readings
        return await scan(lambda: self._result(content, self.spans(content)), work)

    def _result(self, content: str, spans: list[Span]) -> GuardResult:
        if not spans:
            return self._allow
        return redaction(
            content, spans, self._replacement, action=self.proposal, private=self.finds_private_data
        )

    def holdback(self, text: str) -> int:
        """How many of the last characters must wait for more of the stream."""
        return len(text) - self._last_cut(text)

    async def holdback_off_loop(self, text: str) -> int:
        """The same, for the runtime, which must not be held up by a long text."""
        return await scan(lambda: self.holdback(text), len(text) * self._readings * _CUT_READINGS)

    def _last_cut(self, text: str) -> int:
        cuts = sorted(set.intersection(*map(self._settled_cuts, self._views(text))))
        whole = self.spans(text) if cuts else []
        # A settled match may still lean on words across a cut, so each cut is tried out.
        for cut in reversed(cuts[-_CUTS_TRIED:]):
            rest = [
                span._replace(start=span.start + cut, end=span.end + cut)
                for span in self.spans(text[cut:])
            ]
            if self.spans(text[:cut]) + rest == whole:
                return cut
        return 0

    def _settled_cuts(self, view: Folded) -> set[int]:
        ends = [found.end() for found in paced(self.breaks.finditer(view.text))]
        limit = self.unsettled_from(view.text[: ends[-1]]) if ends else 0
        return {view.end_of(end) for end in paced(ends) if end <= limit}

    def _views(self, text: str) -> list[Folded]:
        foldings = self.foldings[:1] if text.isascii() else self.foldings
        return [Folded(text, folding) for folding in foldings]

    def spans(self, text: str) -> list[Span]:
        """The matches in a text as it was written, in order."""
        if text.isascii():
            spans = list(paced(self.find(text)))
        else:
            spans = [
                span._replace(start=view.start_of(span.start), end=view.end_of(span.end))
                for view in self._views(text)
                for span in paced(self.find(view.text))
            ]
        if not spans:
            return spans
        return merge_overlaps(span for span in spans if not self._is_redacted(text, span))

    def _is_redacted(self, text: str, span: Span) -> bool:
        """Whether a match lies inside a replacement, so that redacting twice changes nothing."""
        mark = self._replacement
        return text.find(mark, max(span.end - len(mark), 0), span.start + len(mark)) >= 0
