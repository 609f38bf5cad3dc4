"""`presidio.pii` on names, places and addresses: accuracy, and the time for 4 KB of text.

Give it the spaCy models to compare: `python -m benchmarks.names en_core_web_sm en_core_web_md`.
"""

import sys
import time
from pathlib import Path

from benchmarks.pii import SENTENCES, Sentence, accuracy, labelled_sentences
from harnessweaver.providers.presidio.guard import PresidioConfig, PresidioGuard

NAMES = ("PERSON", "LOCATION")

_LABELS = {
    "names": {"PERSON"},
    "places": {"GPE"},
    "addresses": {"STREET_ADDRESS", "ZIP_CODE"},
}
_ALL_LABELS = set().union(*_LABELS.values())
_LETTER = (
    "Hello, my name is Maria Gonzalez. The parcel for order A1042 left your warehouse two weeks "
    "ago and still hasn't come. Please send another to 18 Orchard Close, Leeds LS6 2AB, or give "
    "the money back. I spoke to Mr. Okafor about it on Friday, and he promised an answer. "
)


def held_out(path: Path, labels: set[str] = _ALL_LABELS) -> list[Sentence]:
    """Every second sentence. The rules were written with only the others in view."""
    return labelled_sentences(path, labels)[1::2]


def _milliseconds(guard: PresidioGuard, text: str) -> float:
    started = time.process_time()
    guard.spans(text)
    return (time.process_time() - started) * 1e3


def main() -> None:
    for model in sys.argv[1:] or ["en_core_web_md"]:
        guard = PresidioGuard(PresidioConfig(entities=NAMES, model=model))
        fastest = min(_milliseconds(guard, (_LETTER * 20)[:4096]) for _ in range(6))
        print(f"{model}: {fastest:.0f} ms of CPU for 4 KB")
        if not SENTENCES.exists():
            print("  Accuracy skipped: ../shared/data/pii is absent.")
            continue
        spans, recall, precision = accuracy(held_out(SENTENCES), guard.spans)
        print(f"  all: {recall:.1%} of {spans} spans removed, {precision:.1%} precision")
        for kind, labels in _LABELS.items():
            spans, recall, _ = accuracy(held_out(SENTENCES, labels), guard.spans)
            print(f"  {kind}: {recall:.1%} of {spans}")


if __name__ == "__main__":
    main()
