"""Guards that read a field's name as the label of its value."""

import re
from abc import abstractmethod
from collections.abc import Collection

from harnessweaver import GuardResult
from harnessweaver.providers.builtin.guards.base import PatternGuard, Span, merge_overlaps
from harnessweaver.providers.builtin.guards.scanning import paced, scan

_LONGEST_LABEL = 56
_WORD_BREAK = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


def label_of(key: str) -> str:
    """The last words of a key: "home Phone" for `homePhone`."""
    return _WORD_BREAK.sub(" ", key[-_LONGEST_LABEL:])


class FieldGuard(PatternGuard):
    @abstractmethod
    def spans_under(self, label: str, value: str) -> list[Span]:
        """The matches in a value that stands under this label."""

    async def check_under_keys(self, content: str, keys: Collection[str]) -> GuardResult:
        """A key can only add to what is found in a string."""
        work = (len(content) + _LONGEST_LABEL) * (1 + len(keys))
        return await scan(lambda: self._result(content, self.spans_in_field(content, keys)), work)

    async def check_number(self, digits: str, key: str) -> GuardResult:
        """A JSON number is read only with its key, which may also say that it is harmless."""
        return self._result(digits, self.spans_under(label_of(key), digits))

    def spans_in_field(self, content: str, keys: Collection[str]) -> list[Span]:
        spans = self.spans(content)
        for key in paced(keys):
            spans += self.spans_under(label_of(key), content)
        return merge_overlaps(spans) if spans else spans
