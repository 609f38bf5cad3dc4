"""Search over 100,000 passages, in a scratch SQLite file, or PostgreSQL with `--postgres`."""

import os
import random
import statistics
import sys
import time
from itertools import accumulate

import django

from harnessweaver import Principal

DOCUMENTS, PASSAGES_EACH, WORDS_EACH, QUERIES = 1_000, 100, 90, 100
# Word n is 1/n as frequent as the first, as in prose. The very commonest would be stop words.
_VOCABULARY = [f"word{rank}" for rank in range(20, 50_000)]
_FREQUENCIES = list(accumulate(1 / rank for rank in range(20, 50_000)))
_chance = random.Random(0)


def _words(count: int) -> str:
    return " ".join(_chance.choices(_VOCABULARY, cum_weights=_FREQUENCIES, k=count))


def _fill() -> None:
    """A tenth of the documents are another tenant's, and a third are for one of ten roles."""
    from django.db import connection

    from dashboard.knowledge.models import Document

    for number in range(DOCUMENTS):
        Document.objects.create(
            tenant="globex" if number % 10 == 0 else "acme",
            title="Handbook",
            slug=f"handbook-{number}",
            body="\n".join(f"# Part\n{_words(WORDS_EACH)}" for _ in range(PASSAGES_EACH)),
            roles=[f"role{number % 30 // 3}"] if number % 3 == 0 else [],
        )
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # As autovacuum soon would.


def _measure() -> None:
    from dashboard.knowledge.models import Passage
    from dashboard.knowledge.search import search

    print(f"{Passage.objects.count():,} passages")
    principal = Principal(id="theo", roles=("role1", "role2"))
    kinds = {
        "5 words": ("acme", lambda: _words(5)),
        "5 of the commonest words": ("acme", lambda: " ".join(_chance.sample(_VOCABULARY[:30], 5))),
        "a word in every passage": ("acme", lambda: f"handbook {_words(2)}"),
        "a 40-word message": ("acme", lambda: _words(40)),
        "5 words, the smaller tenant": ("globex", lambda: _words(5)),
    }
    for kind, (tenant, make_query) in kinds.items():
        times = []
        for _ in range(QUERIES):
            query, started = make_query(), time.perf_counter()
            search(query, tenant, "default", principal, 5)
            times.append((time.perf_counter() - started) * 1000)
        p95 = statistics.quantiles(times, n=20)[-1]
        print(f"{kind}: median {statistics.median(times):.1f} ms, p95 {p95:.1f} ms")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    os.environ["HARNESSWEAVER_TEST_DATABASE"] = "postgres" if "--postgres" in sys.argv else "sqlite"
    django.setup()
    from django.core.management import call_command

    call_command("migrate", "knowledge", verbosity=0)
    _fill()
    _measure()


if __name__ == "__main__":
    main()
