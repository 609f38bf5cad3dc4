"""`pii.regex` beside Presidio's six pattern recognisers: accuracy, and speed on 4 KB of text."""

import json
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from harnessweaver import Envelope
from harnessweaver.providers.builtin.guards.pii.guard import PiiConfig, PiiGuard

SENTENCES = Path(__file__).parents[2] / "shared" / "data" / "pii" / "sentences.jsonl"
SHAPED = {"EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "US_SSN", "IP_ADDRESS"}

_CLEAN = (
    "Thanks for getting in touch about order A1042, placed on 2026-01-05 for $250.00. The parcel "
    "left our warehouse two days later, and the carrier expects to deliver it this week. If it "
    "hasn't come by Friday, reply to this message and we will send another at no charge. "
)
_PERSONAL = (
    "You can reach me at ada@example.com or on +44 20 7946 0958. I paid with 4111 1111 1111 1111 "
    "from 203.0.113.7, my SSN is 536-22-8714, and my account is GB82 WEST 1234 5698 7654 32. "
)

Finder: TypeAlias = Callable[[str], Iterable[Any]]
Sentence: TypeAlias = tuple[str, list[range]]


class Accuracy(NamedTuple):
    spans: int
    # Labelled spans that were wholly removed, and findings that touch a labelled span.
    recall: float
    precision: float


def labelled_sentences(path: Path, types: set[str] = SHAPED) -> list[Sentence]:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [
        (row["text"], [range(s["start"], s["end"]) for s in row["spans"] if s["type"] in types])
        for row in rows
    ]


def accuracy(sentences: list[Sentence], find: Finder) -> Accuracy:
    removed, right = [], []
    for text, spans in sentences:
        found = [set(range(finding.start, finding.end)) for finding in find(text)]
        removed += [set().union(*found).issuperset(span) for span in spans]
        right += [any(finding.intersection(span) for span in spans) for finding in found]
    return Accuracy(len(removed), sum(removed) / len(removed), sum(right) / len(right))


def presidio_patterns() -> Finder:
    import tldextract
    from presidio_analyzer import predefined_recognizers as known

    # The bundled list of suffixes, so that nothing is downloaded.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    names = ("Email", "Phone", "CreditCard", "Iban", "UsSsn", "Ip")
    recognisers = [getattr(known, f"{name}Recognizer")() for name in names]
    return lambda text: [
        found for each in recognisers for found in each.analyze(text, each.supported_entities, None)
    ]


def _whole_check(guard: PiiGuard, env: Envelope, text: str) -> None:
    """`check` doesn't wait on a short text, so one step runs it without an event loop."""
    next(guard.check(text, env).__await__(), None)


def _microseconds(call: Callable[[], object]) -> float:
    timer = timeit.Timer(call)
    number, _ = timer.autorange()
    return min(timer.repeat(5, number)) / number * 1e6


def main() -> None:
    guard, presidio, env = PiiGuard(PiiConfig()), presidio_patterns(), Envelope.new()
    for name, unit in (("without PII", _CLEAN), ("with PII", _CLEAN + _PERSONAL)):
        text = (unit * 20)[:4096]
        ours = _microseconds(partial(_whole_check, guard, env, text))
        theirs = _microseconds(partial(presidio, text))
        print(f"4 KB {name}: {ours:.0f} us, Presidio {theirs:.0f} us, {theirs / ours:.1f}x")
    if not SENTENCES.exists():
        print("Accuracy skipped: ../shared/data/pii is absent.")
        return
    sentences = labelled_sentences(SENTENCES)
    for name, find in (("pii.regex", guard.spans), ("Presidio", presidio)):
        spans, recall, precision = accuracy(sentences, find)
        print(f"{name}: {recall:.1%} of {spans} spans removed, {precision:.1%} precision")


if __name__ == "__main__":
    main()
