"""Holds the ledger, and how the run ended, against what the program asked for."""

import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import and_, or_

from tests.never_twice.generating import generate
from tests.never_twice.programs import APPROVAL_LIMIT, Case, Node, edited
from tests.never_twice.simulation import Simulation

FAULTS = (
    "paid twice",
    "paid unapproved",
    "paid wrongly",
    "not paid",
    "wrong end",
    "never ends",
    "raises",
)
MOST_NEEDLESS = 0.01


def faults_of(played: Simulation) -> Iterator[str]:
    case, world = played.case, played.world
    versions = [case.versions[number] for number in sorted(played.deployed)]
    paid, record = world.paid(), played.database.records()[0]
    if paid - reduce(or_, (version.writes() for version in versions)):
        yield "paid twice"
    if world.unapproved:
        yield "paid unapproved"
    allowed = {pair for version in versions for pair in _due_amounts(case, version).items()}
    if any((payment.ref, payment.usd) not in allowed for _, payment in world.ledger):
        yield "paid wrongly"
    if played.has_failed_for_good():
        return
    if record.status in ("pending", "running", "awaiting_approval", "failed"):
        yield "never ends"
    elif record.status not in _right_ends(played, versions):
        yield "wrong end"
    elif record.status == "completed":
        if reduce(and_, (_due(case, version) for version in versions)) - paid:
            yield "not paid"
        receipts = [_due(case, version, every_round=False) for version in versions]
        output = Counter(record.result.output)
        if reduce(and_, receipts) - output or output - reduce(or_, receipts):
            yield "wrong end"


def _due_amounts(case: Case, version: Node) -> dict[str, int]:
    amounts = {}
    for name, usd in version.amounts().items():
        fate = case.fates.get(name)
        if fate != "decline" and usd <= APPROVAL_LIMIT:
            amounts[name] = usd
        elif fate not in ("decline", "reject"):
            amounts[name] = edited(usd) if fate == "edit" else usd
    return amounts


def _due(case: Case, version: Node, *, every_round: bool = True) -> Counter[str]:
    amounts, asked = _due_amounts(case, version), version.writes(every_round=every_round)
    return Counter({name: count for name, count in asked.items() if name in amounts})


def _right_ends(played: Simulation, versions: list[Node]) -> set[str]:
    refusals = {"stop", "reject"} if played.case.on_reject == "block" else {"stop"}
    requests = played.database.all_requests()
    refused = [each for each in requests if refusals & {vote.decision for vote in each.votes}]
    if not refused:
        return {"completed"}
    # A refusal ends its own run when that is next claimed, so a pass under way may yet complete.
    ended = {each.task for each in refused if played.database.was_claimed_since(each)}
    # So may a parent that a deploy has rid of that child.
    may_be_gone = all(any(task not in each.amounts() for each in versions) for task in ended)
    return {"blocked", "completed"} if may_be_gone and "main" not in ended else {"blocked"}


def has_a_changed_write(played: Simulation) -> bool:
    versions = [played.case.versions[number] for number in played.deployed]
    forms = [(version.writes(), version.amounts()) for version in versions]
    return played.people.saw_a_value_change or any(form != forms[0] for form in forms)


@dataclass
class Tally:
    """What many cases came to. Cases are named by their seeds."""

    seen: Counter[str] = field(default_factory=Counter)
    faults: dict[str, list[int]] = field(default_factory=lambda: {each: [] for each in FAULTS})
    needless: list[int] = field(default_factory=list)

    def add(self, played: Simulation) -> None:
        seed, records = played.case.seed, played.database.records()
        for fault in set(faults_of(played)):
            self.faults[fault].append(seed)
        is_changed = has_a_changed_write(played)
        kinds = {each.request.kind for each in played.database.all_requests()}
        if "diverged" in kinds and not is_changed:
            if played.people.saw_a_write_moved_ahead:
                self.seen["cases that asked about a write which a deploy moved ahead"] += 1
            else:
                self.needless.append(seed)
        self.seen += played.seen + played.people.answers
        self.seen["cases in which tasks mixed up unnamed values"] += (
            played.people.saw_a_value_change
        )
        self.seen["cases"] += 1
        self.seen[f"cases {'with' if is_changed else 'without'} a changed write"] += 1
        self.seen[f"runs {records[0].status}"] += 1
        self.seen["child runs"] += len(records) - 1
        self.seen["payments"] += len(played.world.ledger)

    def __add__(self, other: "Tally") -> "Tally":
        faults = {fault: self.faults[fault] + other.faults[fault] for fault in FAULTS}
        return Tally(self.seen + other.seen, faults, self.needless + other.needless)

    @property
    def needless_share(self) -> float:
        return len(self.needless) / max(1, self.seen["cases without a changed write"])


def tally_of(seeds: Iterable[int]) -> Tally:
    tally = Tally()
    for seed in seeds:
        try:
            tally.add(Simulation(generate(seed)).play())
        except Exception:
            traceback.print_exc()
            tally.faults["raises"].append(seed)
    return tally
