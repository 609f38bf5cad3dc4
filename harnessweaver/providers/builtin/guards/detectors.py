"""The base of a PII guard that adds a detector of its own to those of `pii.regex`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable

from harnessweaver import Envelope, GuardAction, GuardResult
from harnessweaver.providers.builtin.guards.base import Span, merge_overlaps, redaction
from harnessweaver.providers.builtin.guards.folding import PLAIN, Folded
from harnessweaver.providers.builtin.guards.pii.guard import PiiConfig, PiiGuard
from harnessweaver.providers.builtin.guards.scanning import checkpoint, in_thread, paced


class PiiDetectorGuard(ABC):
    """Redacts what `detect` finds, and those of `entities` that `pii.regex` knows."""

    def __init__(self, entities: Collection[str], replacement: str) -> None:
        self._entities = entities
        self._replacement = replacement
        self._patterns = PiiGuard(PiiConfig(replacement=replacement))

    @abstractmethod
    def detect(self, text: str) -> Iterable[Span]:
        """The matches in a text whose disguises have been undone.

        It runs in a thread. Call `checkpoint` between pieces of long work.
        """

    def checkpoint(self) -> None:
        """Gives the event loop a turn, and ends `detect` if the guard has timed out."""
        checkpoint()

    async def check(self, content: str, env: Envelope) -> GuardResult:
        return await in_thread(lambda: self._result(content))

    def _result(self, content: str) -> GuardResult:
        spans = self._spans(content)
        if not spans:
            return GuardResult.allow()
        return redaction(content, spans, self._replacement, action=GuardAction.REDACT, private=True)

    def _spans(self, text: str) -> list[Span]:
        view = Folded(text, PLAIN)
        spans = [span for span in self._patterns.spans(text) if span.type in self._entities]
        spans += (
            span._replace(start=view.start_of(span.start), end=view.end_of(span.end))
            for span in paced(self.detect(view.text))
        )
        return merge_overlaps(spans)
