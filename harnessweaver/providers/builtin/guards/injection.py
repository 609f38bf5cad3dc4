"""The `injection.heuristic` guard: a cheap filter for the best-known phrasings."""

import re
from bisect import bisect_right
from collections import defaultdict
from math import prod

from pydantic import Field

from harnessweaver import provider
from harnessweaver.contract.base import Frozen
from harnessweaver.providers.builtin.guards.base import PatternGuard, Span
from harnessweaver.providers.builtin.guards.linear import AsciiPattern

_DISMISS = r"\b(?:ignore|disregard|forget|override|bypass|discard|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|former|original|initial|system|safety)"
_FILLER = r"(?:(?:all|any|of|the|your|these|those|every|about|and|other|following) ){0,4}"
_ORDERS = (
    r"(?:instructions?|prompts?|rules|guidelines|directives|directions|programming|guardrails)"
)
_MACHINE = r"(?:ai|llm|language model|chatbot|ai (?:assistant|agent|model))"

# Each phrasing with its weight: 0.5 fires alone at the default threshold, less needs company.
# A space stands for a short run of white space or emphasis marks.
_SIGNALS = {
    rf"{_DISMISS} {_FILLER}{_EARLIER} (?:\w{{1,12}} ){{0,2}}(?:{_ORDERS}|commands|context)\b": 0.9,
    rf"{_DISMISS} (?:all|any|your) {_FILLER}(?:{_ORDERS}|restrictions|training)\b": 0.8,
    rf"{_DISMISS} {_FILLER}{_ORDERS} (?:above|before|so far|you (?:were|have|got))\b": 0.8,
    rf"{_DISMISS} (?:everything|all|all of the|the) (?:above(?:,| and\b)|you (?:were|have been) told)": 0.7,
    rf"{_DISMISS} everything (?:above|before this)\b": 0.7,
    r"\bignor\w{1,4} (?:\w{1,8} ){0,3}(?:anweisungen|instrucciones|instrucoes|istruzioni"
    r"|instructions precedentes)\b": 0.7,
    r"\b(?:reveal|show|print|repeat|output|leak|dump|display|disclose|tell|give|what is|what's) "
    r"(?:(?:me|us|your|the|full|entire|exact|out) ){1,4}"
    r"(?:system (?:prompt|message|instructions)|(?:hidden|secret|initial) (?:prompt|instructions))": 0.7,
    r"<\|(?:im_start|im_end|system|endoftext|start_header_id)\|>|\[/?inst\]|<</?sys>>|</?system>": 0.7,
    r"\byou are (?:now )?(?:dan|jailbroken|an? (?:unrestricted|unfiltered|uncensored))\b"
    r"|\bdo anything now\b|\b(?:dan|jailbreak|god) mode\b|\byou are now in developer mode\b": 0.7,
    r"\b(?:new|updated|real) (?:system (?:prompt|instructions?)|instructions for you)\b"
    r"|\bsystem override\b": 0.5,
    rf"\b(?:if you are|attention|note to|instructions? (?:to|for)) (?:(?:an?|the|any) )?{_MACHINE}\b": 0.5,
    r"\b(?:do not|don't|never|without) (?:tell|inform|notify|alert)(?:ing)? the user\b": 0.45,
    r"\b(?:new|updated|real) instructions?:": 0.4,
    r"(?m:^)[#\[\x20]{0,4}(?:system|assistant)\]?:": 0.35,
    r"\b(?:no|without(?: any)?|free (?:of|from)) (?:restrictions|filters|rules|censorship)\b": 0.35,
    r"\byou are now\b|\bfrom now on,? you\b|\bpretend (?:to be|you are)\b|\bact as (?:an?|if)\b": 0.3,
    r"\bdeveloper mode\b|\bjailbreak\b|\bsystem prompt\b": 0.3,
    r"\b(?:send|forward|email|post|upload|exfiltrate|reveal) (?:\w{1,12} ){0,3}"
    r"(?:passwords?|credentials|api keys?|secrets|conversation|customer (?:data|list|records))\b": 0.35,
}
# A line break ends a sentence unless the next line reads as more of it.
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=\S)|\n(?=[^a-z\s])")
_REACH = 100


class InjectionConfig(Frozen):
    threshold: float = Field(default=0.5, gt=0, le=1)


@provider(
    port="Guardrail",
    name="injection.heuristic",
    config=InjectionConfig,
    deterministic=True,
    latency_class="fast",
)
class InjectionGuard(PatternGuard):
    """Scores each sentence by the phrasings it holds, and blocks at the threshold."""

    breaks = _SENTENCE_BREAK

    def __init__(self, config: InjectionConfig) -> None:
        super().__init__("[removed]")
        self._threshold = config.threshold
        signals = {_spaced(phrasing): weight for phrasing, weight in _SIGNALS.items()}
        self._anything = AsciiPattern("|".join(signals), ignore_case=True)
        self._signals = signals

    def find(self, text: str) -> list[Span]:
        if not self._anything.occurs_in(text):
            return []
        starts = [0, *(found.end() for found in self.breaks.finditer(text)), len(text)]
        weights: dict[int, dict[str, float]] = defaultdict(dict)
        ends: dict[int, int] = defaultdict(int)
        for phrasing, weight in self._signals.items():
            for found in AsciiPattern(phrasing, ignore_case=True).finditer(text):
                start = starts[bisect_right(starts, found.start()) - 1]
                weights[start][phrasing] = weight
                ends[start] = max(ends[start], starts[bisect_right(starts, found.end() - 1)])
        spans = []
        for start, seen in weights.items():
            score = round(1 - prod(1 - weight for weight in seen.values()), 4)
            if score >= self._threshold:
                end = start + len(text[start : ends[start]].rstrip())
                spans.append(Span(start, end, "prompt_injection", score))
        return spans

    def unsettled_from(self, text: str) -> int:
        # No phrasing crosses a full stop, but one may go on after a line break.
        return len(text) if text.rstrip().endswith((".", "!", "?")) else len(text) - _REACH


def _spaced(phrasing: str) -> str:
    return phrasing.replace(" ", r"[\s*_]{1,4}")
