"""Checks a chain, whether it comes from the database or from an export."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from dashboard.audit.chain import ERASURE, GENESIS, Link
from dashboard.audit.models import Chain, Entry
from dashboard.audit.reading import links_of


class Head(NamedTuple):
    """A chain's last entry at some moment.

    A copy that is kept outside the database proves later that nothing up to that entry was changed.
    """

    tenant: str
    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.tenant}:{self.seq}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> Self:
        tenant, seq, digest = text.strip().rsplit(":", 2)
        return cls(tenant, int(seq), digest)


@dataclass(frozen=True, slots=True)
class Verdict:
    """`head` is the last entry that checks out."""

    head: Head
    problem: str | None = None

    def __str__(self) -> str:
        if self.problem:
            return f"{self.head.tenant}: BROKEN. {self.problem}"
        return f"{self.head.tenant}: intact up to entry {self.head.seq}. Head {self.head}"


def stored_head(tenant: str) -> Head | None:
    chain = Chain.objects.filter(tenant=tenant).first()
    return Head(tenant, chain.seq, chain.hash) if chain else None


def stored_tenants() -> set[str]:
    return set(Chain.objects.values_list("tenant", flat=True).union(Entry.objects.values("tenant")))


def verify_stored(tenant: str, heads: Collection[Head] = ()) -> Verdict:
    # The head is read first: entries that arrive meanwhile then only make the chain longer.
    known = [*heads, *filter(None, [stored_head(tenant)])]
    return verify(tenant, links_of(Entry.objects.filter(tenant=tenant)), known)


def verify(tenant: str, links: Iterable[Link], heads: Collection[Head] = ()) -> Verdict:
    """Find the first altered, removed or reordered entry, or an end cut off before a head."""
    heads = [head for head in heads if head.tenant == tenant]
    last = Head(tenant, 0, GENESIS)
    blanks: set[tuple[int, str]] = set()
    for link in links:
        if problem := _problem_with(link, last, heads):
            return Verdict(last, problem)
        last = Head(tenant, link.seq, link.hash)
        blanks.update((link.seq, field) for field in link.erased_fields())
        blanks -= _accounted_for(link)
    furthest = max((head.seq for head in heads), default=0)
    if furthest > last.seq:
        return Verdict(last, f"It ends at entry {last.seq}, and once reached entry {furthest}.")
    if blanks:
        seq, field = min(blanks)
        return Verdict(last, f"Entry {seq} has lost its {field}, and no erasure accounts for that.")
    return Verdict(last)


def _problem_with(link: Link, last: Head, heads: Iterable[Head]) -> str | None:
    if link.seq != last.seq + 1:
        return f"Entry {last.seq + 1} was removed or moved: entry {link.seq} is in its place."
    try:
        intact = link.tenant == last.tenant and link.hash == link.hash_after(last.hash)
    except ValueError:
        intact = False
    if not intact:
        return f"Entry {link.seq} was altered or moved: it doesn't match its hash."
    if any(head.seq == link.seq and head.hash != link.hash for head in heads):
        return f"Entry {link.seq} isn't the head that it was: it or an earlier one was rewritten."
    return None


def _accounted_for(link: Link) -> set[tuple[int, str]]:
    if link.action != ERASURE:
        return set()
    try:
        erased = json.loads(link.details or "")["erased"]
        return {(int(seq), field) for seq, fields in erased.items() for field in fields}
    except (ValueError, LookupError, TypeError, AttributeError):
        return set()
