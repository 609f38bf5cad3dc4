"""The `pii.regex` guard."""

import re
from typing import Literal, TypeAlias, get_args

from pydantic import Field

from harnessweaver import GuardAction, provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.guards.base import PatternGuard, Span, merge_overlaps
from harnessweaver.providers.builtin.guards.fields import FieldGuard
from harnessweaver.providers.builtin.guards.linear import AsciiPattern
from harnessweaver.providers.builtin.guards.pii import addresses, cues, numbers
from harnessweaver.providers.builtin.guards.scanning import paced

Entity: TypeAlias = Literal["EMAIL", "PHONE", "CREDIT_CARD", "SSN", "IP_ADDRESS", "IBAN"]

# The longest number, and the words read after it.
_REACH = 48 + 32
_DIGIT = re.compile(r"\d")


class PiiConfig(Frozen):
    entities: tuple[Entity, ...] = Field(default=get_args(Entity), min_length=1)
    replacement: str = "[{entity}]"


@provider(
    port="Guardrail", name="pii.regex", config=PiiConfig, deterministic=True, latency_class="fast"
)
class PiiGuard(FieldGuard):
    """Redacts emails, phones, cards, IBANs, SSNs and IP addresses."""

    proposal = GuardAction.REDACT
    finds_private_data = True
    foldings = (cues.WITH_CUES,)
    # Not after a plus sign, which may open a phone number.
    breaks = re.compile(rf"(?<![+ ]){PatternGuard.breaks.pattern}")

    def __init__(self, config: PiiConfig) -> None:
        super().__init__(config.replacement)
        self._entities = frozenset(config.entities)
        self._anything = AsciiPattern(
            "|".join((addresses.EMAIL, addresses.IBAN, addresses.IPV6, numbers.NUMBER))
        )
        self._addresses = (
            (AsciiPattern(addresses.EMAIL), addresses.email_at),
            (AsciiPattern(addresses.IBAN_START), addresses.iban_at),
            (AsciiPattern(addresses.IPV6), addresses.ipv6_at),
        )

    def spans_under(self, label: str, value: str) -> list[Span]:
        """Reads `{"phone": "4155550132"}` as `phone: 4155550132`."""
        if not _DIGIT.search(value, 0, cues.WINDOW):
            return []
        lead = f"{label}: "
        return [
            span._replace(start=span.start - len(lead), end=span.end - len(lead))
            for span in paced(self.spans(lead + value))
            if span.start >= len(lead)
        ]

    def find(self, text: str) -> list[Span]:
        if not self._anything.occurs_in(text):
            return []
        # Every kind is looked for, so that an IBAN that is let through isn't taken for a phone.
        spans = merge_overlaps(
            span
            for candidates, confirm in self._addresses
            for candidate in candidates.finditer(text)
            for span in confirm(text, *candidate.span())
        )
        found = list(numbers.find_numbers(_masked(text, spans)))
        spans = sorted(spans + found)
        # Two numbers side by side read as one, until one of them is taken out.
        if any(_has_neighbour(text, span) for span in found):
            spans += numbers.find_numbers(_masked(text, spans))
        return [span for span in spans if span.type in self._entities]

    def unsettled_from(self, text: str) -> int:
        digit = _DIGIT.search(text, max(len(text) - _REACH, 0))
        number_starts = digit.start() - len("(+") if digit else len(text)
        return cues.first_telling_word(text, max(number_starts - cues.WINDOW, 0))


def _has_neighbour(text: str, span: Span) -> bool:
    return (span.start > 1 and text[span.start - 2].isdigit()) or text.startswith("+", span.end)


def _masked(text: str, spans: list[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for span in spans:
        pieces += text[done : span.start], "@" * (span.end - span.start)
        done = span.end
    return "".join(pieces) + text[done:]
