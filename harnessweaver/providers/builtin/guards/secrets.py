"""The `secrets.scan` guard."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

from pydantic import Field

from harnessweaver import provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.guards.base import PatternGuard, Span
from harnessweaver.providers.builtin.guards.linear import AsciiPattern

Kind: TypeAlias = Literal[
    "private_key",
    "aws_access_key",
    "github_token",
    "slack_token",
    "anthropic_key",
    "openai_key",
    "google_api_key",
    "jwt",
    "credential_assignment",
]

_KEY_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
# Where two match at one place, the first wins.
_TOKENS: dict[Kind, str] = {
    "private_key": rf"-----BEGIN {_KEY_LABEL}(?s:.*?)(?:-----END {_KEY_LABEL}|\z)",
    "aws_access_key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "github_token": r"(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,})",
    "slack_token": r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}"
    r"|hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
    "anthropic_key": r"\bsk-ant-[\w-]{16,}",
    "openai_key": r"\bsk-(?:(?:proj|svcacct|admin|live|test)-[\w-]{16,}|[\w-]*\w{20}[\w-]*)",
    "google_api_key": r"AIza[\w-]{30,}",
    "jwt": r"\beyJ[\w-]{7,}\.[\w-]{3,}\.[\w-]*",
}

_NAME = (
    r"pass(?:word|wd|phrase)|pwd|secret|credentials?"
    r"|(?:api|access|secret|private|account|signing|encryption)[_ -]?key|token"
)
_VALUE = r"""("[^"\n]{6,128}"|'[^'\n]{6,128}'|[^\s"'\x7f][^\s"'&\x7f]{5,})"""
_ASSIGNMENT = (
    rf"""(?:{_NAME})\\?["']?(?: {{0,3}}(?::=|=>|[:=]) {{0,3}}| is:? ){_VALUE}"""
    r"|(?:\bbearer|authorization: basic) ([\w.~+/=-]{16,})"
    r"|://[^\s:/@]*:([^\s/@]{3,})@"
)
# An ampersand ends a value only where another parameter follows, as in a query string.
_REST_OF_VALUE = re.compile(r"""(?:&(?![\w.-]{1,40}=)[^\s"'&\x7f]{0,128}){0,8}""")
_OPENING = re.compile(
    rf"-----BEGIN|{_NAME}|bearer|authorization|(?:api|access|private|account|signing|encryption) $",
    re.IGNORECASE,
)
_REACH = 170
# These tokens say where a list goes on, or which request this is. They open nothing.
_HARMLESS_TOKEN = re.compile(
    r"(?:page|next|pagination|continuation|cursor|sync|idempotency)[_ -]?$", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"[\[<].*[\]>]\W*|\$\{.*|\$[A-Z_]+|\{.*|%\(.*|(.)\1+\W*|[A-Za-z_.]+[(\[].*"
    r"|(?i:your[_ -].*|https?://.*|(?:null|none|true|false|string|redacted|required|hidden|undefined)\W*)"
)
# A value's start shows whether it is a placeholder or prose, and those two patterns backtrack.
_TELLING_CHARACTERS = 256
_WORDS = re.compile(r"[(*`]*[A-Za-z][a-z]*(?:[-/][a-z]+)*[.,;:!?)*`]*")


class SecretsConfig(Frozen):
    kinds: tuple[Kind, ...] = Field(default=get_args(Kind), min_length=1)
    replacement: str = "[SECRET]"


@provider(
    port="Guardrail",
    name="secrets.scan",
    config=SecretsConfig,
    deterministic=True,
    latency_class="fast",
)
class SecretsGuard(PatternGuard):
    """Blocks keys, tokens and passwords."""

    def __init__(self, config: SecretsConfig) -> None:
        super().__init__(config.replacement)
        self._kinds = frozenset(config.kinds)
        self._anything = AsciiPattern("|".join((*_TOKENS.values(), f"(?i:{_ASSIGNMENT})")))
        self._tokens = AsciiPattern("|".join(f"({pattern})" for pattern in _TOKENS.values()))
        self._assignments = AsciiPattern(_ASSIGNMENT, ignore_case=True)

    def find(self, text: str) -> list[Span]:
        if not self._anything.occurs_in(text):
            return []
        spans = (*self._find_tokens(text), *self._find_assignments(text))
        return [span for span in spans if span.type in self._kinds]

    def unsettled_from(self, text: str) -> int:
        opening = _OPENING.search(text, max(len(text) - _REACH, 0))
        unsettled = opening.start() if opening else len(text)
        # A private key whose last line is still to come.
        open_keys = (span.start for span in self._find_tokens(text) if span.end == len(text))
        return min((unsettled, *open_keys))

    def _find_tokens(self, text: str) -> Iterator[Span]:
        for found in self._tokens.finditer(text):
            yield Span(*found.span(), list(_TOKENS)[(found.lastindex or 1) - 1])

    def _find_assignments(self, text: str) -> Iterator[Span]:
        for found in self._assignments.finditer(text):
            start, end = found.span(found.lastindex or 1)
            lead = text[found.start() : start].lower()
            quoted = text[start] in "\"'"
            if quoted:
                start, end = start + 1, end - 1
            elif rest := _REST_OF_VALUE.match(text, end):
                end = rest.end()
            if lead.startswith("token") and (
                end - start < 12
                or _HARMLESS_TOKEN.search(text, max(found.start() - 14, 0), found.start())
            ):
                continue
            # "Password: forgotten" is prose, where `password=forgotten` is a setting.
            is_prose = not quoted and "=" not in lead and not lead.startswith("://")
            telling_end = min(end, start + _TELLING_CHARACTERS)
            if is_prose and _WORDS.fullmatch(text, start, telling_end):
                continue
            if not _PLACEHOLDER.fullmatch(text, start, telling_end):
                yield Span(start, end, "credential_assignment")
