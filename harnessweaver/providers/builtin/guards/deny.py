"""`regex.deny` and `topic.deny`: the patterns and words that an app forbids."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from harnessweaver import provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.guards.base import PatternGuard, Span
from harnessweaver.providers.builtin.guards.folding import PLAIN, VERBATIM
from harnessweaver.providers.builtin.guards.linear import compile_linear
from harnessweaver.providers.builtin.guards.prefixes import prefix_pattern
from harnessweaver.providers.builtin.guards.scanning import LONGEST_OPENING, matches, paced

# Each search is linear, but `a.*b|a` reads to the end for every match. This caps their sum.
_MOST_CHARACTERS_READ = 2_000_000_000
_FEWEST_MATCHES = 1_000
_PHRASES_PER_READING = 200
# Thai, Chinese and Japanese put no spaces between words.
_WORD_CHARACTER = r"[^\W\u0e00-\u0e7f\u3040-\u9fff]"


def _usable_pattern(pattern: str) -> str:
    try:
        compiled = compile_linear(pattern)
    except ValueError as error:
        raise ValueError(
            f"this is not an RE2 pattern ({error}). RE2 matches in linear time, so it has no "
            "backreferences and no lookaround"
        ) from None
    if compiled.search(""):
        raise ValueError("this pattern matches the empty text. Make it need a character")
    return pattern


def _usable_phrase(phrase: str) -> str:
    if not PLAIN.apply(phrase).strip():
        raise ValueError("a topic's word can't be blank")
    return phrase


class RegexConfig(Frozen):
    patterns: tuple[Annotated[str, AfterValidator(_usable_pattern)], ...] = Field(min_length=1)
    ignore_case: bool = False
    replacement: str = "[REDACTED]"


@provider(
    port="Guardrail",
    name="regex.deny",
    config=RegexConfig,
    deterministic=True,
    latency_class="fast",
    sample={"patterns": [r"\bPRJ-\d{4}\b"]},
)
class RegexGuard(PatternGuard):
    """Blocks text that matches any of the patterns, as written or once it is undisguised."""

    foldings = (VERBATIM, PLAIN)

    def __init__(self, config: RegexConfig) -> None:
        super().__init__(config.replacement)
        self._patterns = [
            compile_linear(pattern, ignore_case=config.ignore_case) for pattern in config.patterns
        ]
        self._prefixes = [
            compile_linear(prefix_pattern(pattern), ignore_case=config.ignore_case)
            for pattern in config.patterns
        ]
        self._readings = len(config.patterns)

    def find(self, text: str) -> Iterator[Span]:
        most = max(_MOST_CHARACTERS_READ // (len(text) + 1), _FEWEST_MATCHES)
        for index, pattern in paced(enumerate(self._patterns)):
            for count, found in paced(enumerate(pattern.finditer(text))):
                if count == most:
                    yield Span(found.start(), len(text), f"patterns[{index}]")
                    break
                if found[0]:
                    yield Span(*found.span(), f"patterns[{index}]")

    def unsettled_from(self, text: str) -> int:
        under_way = (prefix.search(text) for prefix in self._prefixes)
        return min((found.start() for found in under_way if found), default=len(text))


class TopicConfig(Frozen):
    topics: dict[str, tuple[Annotated[str, AfterValidator(_usable_phrase)], ...]] = Field(
        min_length=1
    )
    replacement: str = "[REDACTED]"


@provider(
    port="Guardrail",
    name="topic.deny",
    config=TopicConfig,
    deterministic=True,
    latency_class="fast",
    sample={"topics": {"legal": ["lawsuit", "legal advice"]}},
)
class TopicGuard(PatternGuard):
    """Blocks text that holds any of a topic's words or phrases, whole and in any letter case."""

    foldings = (PLAIN,)

    def __init__(self, config: TopicConfig) -> None:
        super().__init__(config.replacement)
        topics = {topic: _spellings(phrases) for topic, phrases in config.topics.items() if phrases}
        # Literals can't make Python's engine backtrack, and it has the lookaround that RE2 lacks.
        self._patterns = {
            topic: re.compile("|".join(map(_whole_phrase, phrases)), re.IGNORECASE)
            for topic, phrases in topics.items()
        }
        self._openings = {
            topic: re.compile(rf"(?=\S)(?:{'|'.join(map(_first_word, phrases))})", re.IGNORECASE)
            for topic, phrases in topics.items()
        }
        # Each phrase is tried at each character.
        self._readings = 1 + sum(map(len, topics.values())) // _PHRASES_PER_READING
        self._most_breaks = max(
            (len(self.breaks.findall(phrase)) for phrases in topics.values() for phrase in phrases),
            default=0,
        )

    def find(self, text: str) -> Iterator[Span]:
        for topic, pattern in self._patterns.items():
            for found in matches(pattern, text, opening=self._openings[topic]):
                yield Span(*found.span(), topic)

    def unsettled_from(self, text: str) -> int:
        ends = [0, *(found.end() for found in self.breaks.finditer(text))]
        return ends[max(len(ends) - 1 - self._most_breaks, 0)]


def _spellings(phrases: tuple[str, ...]) -> list[str]:
    """Each phrase with its accents composed and not, longest first so that it wins."""
    plain = [PLAIN.apply(phrase).strip() for phrase in phrases]
    spellings = {unicodedata.normalize(form, text) for text in plain for form in ("NFC", "NFD")}
    return sorted(spellings, key=lambda phrase: (-len(phrase), phrase))


def _first_word(phrase: str) -> str:
    return re.escape(phrase.split()[0][:LONGEST_OPENING])


def _whole_phrase(phrase: str) -> str:
    pattern = r"[ \t\r\n]+".join(map(re.escape, phrase.split()))
    before, after = (re.match(_WORD_CHARACTER, edge) for edge in (phrase[0], phrase[-1]))
    return (
        (f"(?<!{_WORD_CHARACTER})" if before else "")
        + pattern
        + (f"(?!{_WORD_CHARACTER})" if after or unicodedata.combining(phrase[-1]) else "")
    )
