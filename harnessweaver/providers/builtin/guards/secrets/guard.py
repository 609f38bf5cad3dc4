"""The `secrets.scan` guard."""

import re
from collections.abc import Iterator
from typing import Literal, get_args

from pydantic import Field

from harnessweaver import provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.guards.base import Span
from harnessweaver.providers.builtin.guards.fields import FieldGuard
from harnessweaver.providers.builtin.guards.linear import AsciiPattern
from harnessweaver.providers.builtin.guards.secrets import assignments
from harnessweaver.providers.builtin.guards.secrets.code import open_call
from harnessweaver.providers.builtin.guards.secrets.tokens import TOKENS, TokenKind

_ASSIGNED = "credential_assignment"
_OPENING = re.compile(
    rf"-----BEGIN|{assignments.NAME}|bearer|authorization"
    r"|(?:api|access|private|account|signing|encryption) $",
    re.IGNORECASE,
)
_REACH = 170


class SecretsConfig(Frozen):
    kinds: tuple[Literal[TokenKind, "credential_assignment"], ...] = Field(
        default=(*get_args(TokenKind), "credential_assignment"), min_length=1
    )
    replacement: str = "[SECRET]"


@provider(
    port="Guardrail",
    name="secrets.scan",
    config=SecretsConfig,
    deterministic=True,
    latency_class="fast",
)
class SecretsGuard(FieldGuard):
    """Blocks keys, tokens and passwords."""

    def __init__(self, config: SecretsConfig) -> None:
        super().__init__(config.replacement)
        self._kinds = frozenset(config.kinds)
        self._anything = AsciiPattern(
            "|".join((*TOKENS.values(), f"(?i:{assignments.ASSIGNMENT})"))
        )
        self._tokens = AsciiPattern("|".join(f"({pattern})" for pattern in TOKENS.values()))
        self._assignments = AsciiPattern(assignments.ASSIGNMENT, ignore_case=True)

    def find(self, text: str) -> list[Span]:
        if not self._anything.occurs_in(text):
            return []
        spans = (*self._find_tokens(text), *self._find_assignments(text))
        return [span for span in spans if span.type in self._kinds]

    def spans_under(self, label: str, value: str) -> list[Span]:
        found = assignments.field_value(label, value) if _ASSIGNED in self._kinds else None
        if found is None or value[found[0] :] == self._replacement:
            return []
        return [Span(*found, _ASSIGNED)]

    def unsettled_from(self, text: str) -> int:
        opening = _OPENING.search(text, max(len(text) - _REACH, 0))
        unsettled = opening.start() if opening else len(text)
        call = open_call(text, unsettled)
        # A private key whose last line is still to come.
        open_keys = (span.start for span in self._find_tokens(text) if span.end == len(text))
        return min((unsettled if call is None else call, *open_keys))

    def _find_tokens(self, text: str) -> Iterator[Span]:
        for found in self._tokens.finditer(text):
            yield Span(*found.span(), list(TOKENS)[(found.lastindex or 1) - 1])

    def _find_assignments(self, text: str) -> Iterator[Span]:
        for found in self._assignments.finditer(text):
            value = found.span(found.lastindex or 1)
            if secret := assignments.assigned_value(text, found.start(), *value):
                yield Span(*secret, _ASSIGNED)
