"""A run's answer on its way to its readers."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from harnessweaver.contract.base import Json
from harnessweaver.contract.models import ModelRequest, ModelResponse, StreamChunk
from harnessweaver.engine.state.journal import Journal
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.support.jsonsafe import as_text


class Output:
    def __init__(self, timeline: Timeline, progress: Progress) -> None:
        self._timeline = timeline
        self._progress = progress
        # What the output stage last let through, and whether it has let anything through.
        self.value: Json = None
        self.is_released = False
        # A stream was held back from its readers until the output stage has seen all of it.
        self.is_buffered = False
        # An adapter's caller, who is shown streamed text as the guards release it.
        self.reader: Callable[[str], None] | None = None
        # The model's plain answers by their text, so that one which a handler returns can be
        # sent back for a repair.
        self.sources: dict[str, tuple[ModelRequest, ModelResponse]] = {}
        # Outputs that their type's validators have converted already, say from dollars to cents.
        self.converted: list[Json] = []
        self._withheld: dict[str, str] = {}
        self._checks = 0
        self._stores_chunks = True

    def stream_only_to(self, reader: Callable[[str], None] | None) -> None:
        """For a caller that is the stream's one reader, so that no chunk costs a commit."""
        self.reader, self._stores_chunks = reader, False

    def publish(self, text: str, finish_reason: str | None = None) -> None:
        if not self._stores_chunks:
            return
        chunk = StreamChunk(index=self._progress.chunks, delta=text, finish_reason=finish_reason)
        self._progress.chunks += 1
        self._timeline.event("chunk", chunk)

    def publish_buffered(self, value: Json) -> None:
        if self.is_buffered:
            self.publish(as_text(value), finish_reason="stop")

    def release(self, value: Json) -> None:
        self.value, self.is_released, self.is_buffered = value, True, False

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A block in which the output guards are at work."""
        self._checks += 1
        try:
            yield
        finally:
            self._checks -= 1

    def withhold(self, replacements: Mapping[str, str]) -> None:
        """Strings that a guard kept from the reader, each with what may be stored instead."""
        self._withheld.update((text, instead) for text, instead in replacements.items() if text)

    @property
    def may_hold_secrets(self) -> bool:
        """Whether the model's answers may hold text that must never be stored."""
        return bool(self._withheld or self._checks)

    def scrub(self, journal: Journal) -> None:
        """Take what was withheld out of the model answers that aren't stored yet."""
        if not self._withheld:
            return
        for index, row in enumerate(journal.pending):
            if row.kind == "model":
                fields = row.value.keys() & {"text", "output"}
                answer = {name: self._scrubbed(row.value[name]) for name in fields}
                journal.pending[index] = replace(row, value=row.value | answer)

    def _scrubbed(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._scrubbed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._scrubbed(item) for item in value]
        if type(value) is int:
            return self._withheld.get(str(value), value)
        if isinstance(value, str):
            for raw, cleaned in self._withheld.items():
                if raw.isdecimal():
                    value = _in_place_of_a_number(value, raw, cleaned)
                value = value.replace(raw, cleaned)
                # A typed answer is JSON text, in which the string appears quoted and escaped.
                for ascii_only in (True, False):
                    quoted = (json.dumps(text, ensure_ascii=ascii_only) for text in (raw, cleaned))
                    value = value.replace(*quoted)
        return value


def _in_place_of_a_number(json_text: str, digits: str, cleaned: str) -> str:
    """A typed answer must stay valid JSON, so what replaces a number is quoted."""
    number = re.compile(rf'("\s*:\s*){digits}(?=\s*[,}}])')
    return number.sub(lambda found: found[1] + json.dumps(cleaned), json_text)
