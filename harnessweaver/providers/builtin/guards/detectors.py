"""The base of a PII guard that adds a detector of its own to those of `pii.regex`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable

from harnessweaver import Envelope, GuardAction, GuardResult
from harnessweaver.kit import BUILT_IN_MARK
from harnessweaver.providers.builtin.guards.base import Span, merge_overlaps, redaction
from harnessweaver.providers.builtin.guards.fields import label_of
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

    def entity_of_field(self, label: str) -> str | None:
        """What a field's whole value is, if its name says so. `firstName` comes as "first Name"."""
        return None

    async def check(self, content: str, env: Envelope) -> GuardResult:
        return await self.check_under_keys(content, ())

    async def check_under_keys(self, content: str, keys: Collection[str]) -> GuardResult:
        return await in_thread(lambda: self._result(content, self.spans(content, keys)))

    async def check_number(self, digits: str, key: str) -> GuardResult:
        spans = self._patterns.spans_under(label_of(key), digits) or self._as_field(digits, [key])
        return self._result(digits, [span for span in spans if span.type in self._entities])

    def _as_field(self, value: str, keys: Collection[str]) -> list[Span]:
        if not value.strip() or BUILT_IN_MARK.fullmatch(value):
            return []
        entities = (self.entity_of_field(label_of(key)) for key in keys)
        return [Span(0, len(value), entity) for entity in entities if entity]

    def _result(self, content: str, spans: list[Span]) -> GuardResult:
        if not spans:
            return GuardResult.allow()
        return redaction(content, spans, self._replacement, action=GuardAction.REDACT, private=True)

    def spans(self, text: str, keys: Collection[str] = ()) -> list[Span]:
        view = Folded(text, PLAIN)
        spans = self._patterns.spans_in_field(text, keys) + self._as_field(text, keys)
        spans = [span for span in spans if span.type in self._entities]
        # A detector would take an earlier redaction for a name.
        unredacted = BUILT_IN_MARK.sub(lambda found: " " * len(found[0]), view.text)
        spans += (
            span._replace(start=view.start_of(span.start), end=view.end_of(span.end))
            for span in paced(self.detect(unredacted))
        )
        return merge_overlaps(spans)
