"""The `grounded.citations` guard."""

import re
from itertools import islice

from pydantic import Field

from harnessweaver import Envelope, Finding, GuardAction, GuardResult, provider
from harnessweaver.kit import BUILT_IN_MARK, Frozen
from harnessweaver.ports import current_services
from harnessweaver.providers.builtin.guards.scanning import matches, paced, scan

# A Markdown link is not a citation.
_BRACKETS = re.compile(r"\[([^\[\]\n]{1,200})\](?!\()")
_ID = re.compile(r"(?![A-Z_]{3,}$)\w\S*")  # [EMAIL] and [SECRET] are redactions.
# Citations just after a full stop belong to the sentence before it.
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\b[DM]r)(?<!\b[Mv]s)(?<!\bMrs)(?<!\bNo)"
    r"[.!?][\"')*]{0,3}(?: ?\[[^\[\]\n]{1,200}\](?!\()){0,20}(?=\s|$)(?! [a-z])|\n|$"
)
_MAY_END_SENTENCE = re.compile(r"[.!?\n]|$")
_WORD = re.compile(r"[^\s.,:;!?*|-]\S*")
_HEADING = re.compile(r"\s*#{1,6} ")
_IDS_SHOWN = 10


class CitationsConfig(Frozen):
    min_supported: float = Field(default=0.9, ge=0, le=1)
    min_words: int = Field(default=4, ge=1)
    require_known: bool = True


@provider(
    port="Guardrail",
    name="grounded.citations",
    config=CitationsConfig,
    deterministic=True,
    latency_class="fast",
)
class CitationsGuard:
    """Asks for a repair unless enough sentences cite, as `[id]`, context that the run was given."""

    def __init__(self, config: CitationsConfig) -> None:
        self._config = config

    async def check(self, content: str, env: Envelope) -> GuardResult:
        harness = current_services.get()
        known = harness.context_ids if harness else frozenset()
        return await scan(lambda: self._result(content, known), len(content))

    def _result(self, content: str, known: frozenset[str]) -> GuardResult:
        uncited, unknown, claims, start = [], [], 0, 0
        for stop in matches(_SENTENCE_END, content, opening=_MAY_END_SENTENCE):
            sentence, place = content[start : stop.end()], {"start": start, "end": stop.end()}
            start = stop.end()
            cited = cited_ids(sentence, known)
            if self._config.require_known and cited - known:
                unknown.append(Finding(type="unknown_citation", **place))
                cited &= known
            if self._is_claim(sentence):
                claims += 1
                if not cited:
                    uncited.append(Finding(type="uncited_sentence", **place))
        supported = (claims - len(uncited)) / claims if claims else 1.0
        if unknown:
            problem = "The answer cites a source that it was not given."
        elif supported < self._config.min_supported:
            problem = f"{len(uncited)} of {claims} sentences cite no source."
        else:
            return GuardResult(action=GuardAction.ALLOW, score=supported)
        sources = ", ".join(f"[{source}]" for source in sorted(known)[:_IDS_SHOWN]) or "[id]"
        return GuardResult(
            action=GuardAction.REPAIR,
            reason=f"{problem} End each statement with the citation of its source: {sources}.",
            findings=(*unknown, *uncited),
            score=supported,
        )

    def _is_claim(self, sentence: str) -> bool:
        words = list(islice(_WORD.finditer(_BRACKETS.sub("", sentence)), self._config.min_words))
        return len(words) >= self._config.min_words and not _HEADING.match(sentence)


def cited_ids(sentence: str, known: frozenset[str]) -> set[str]:
    cited: set[str] = set()
    for inside in paced(found[1] for found in _BRACKETS.finditer(sentence)):
        ids = [inside] if inside in known else [part.strip() for part in re.split("[,;]", inside)]
        cited.update(source for source in ids if source in known or _is_id(source))
    return cited


def _is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text)) and not BUILT_IN_MARK.fullmatch(f"[{text}]")
