"""A generated app as a tree, and the case that it is tried in."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

APPROVAL_LIMIT = 100
# `transfer` takes an idempotency key. `pay` takes none, so only the runtime protects it.
WRITES = ("pay", "transfer")
READS = ("look", "model", "own_read", "now", "memory", "pause")
SHAPES = ("sequence", "gather", "gather_all", "wait_for", "as_completed", "group", "semaphore")
_SEQUENCES = ("handler", "step", "child", "sequence", "wait_for")


@dataclass(frozen=True)
class Node:
    """A call, or something with `parts`: a shape, a handler, a workflow, a step or a child run."""

    # It stays the same from one version of the program to the next.
    id: int
    kind: str
    # For a write, what is being paid for. Equal calls share it.
    name: str = ""
    usd: int = 0
    parts: tuple["Node", ...] = ()
    # Where a write gets one more argument from: a call that answers differently each time.
    draws: str | None = None
    # A limit that is short enough to pass, after which the code tries again.
    timeout: float | None = None
    # The ids of the steps that a workflow's step needs, and how often its evaluator has it run.
    needs: tuple[int, ...] = ()
    rounds: int = 1

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def rewrite(self, change: Callable[["Node"], tuple["Node", ...]]) -> "Node":
        """The tree in which each node below this one has given way to what `change` returns."""
        parts = (new for part in self.parts for new in change(part.rewrite(change)))
        return replace(self, parts=tuple(parts))

    def swap(self, node_id: int, *others: "Node") -> "Node":
        if self.id == node_id:
            return others[0]
        return self.rewrite(lambda node: others if node.id == node_id else (node,))

    def writes(self, *, every_round: bool = True) -> Counter[str]:
        """How many times a whole run asks for each payment."""
        once = Counter([self.name] if self.kind in WRITES else [])
        for part in self.parts:
            once += part.writes(every_round=every_round)
        return Counter({name: n * (self.rounds if every_round else 1) for name, n in once.items()})

    def orders(self, first: str, second: str) -> bool:
        """Whether it has a call named `first` that must end before one named `second` begins."""
        pairs = (pair for node in self.walk() for pair in node._ordered_parts())
        return any(first in one.amounts() and second in other.amounts() for one, other in pairs)

    def _ordered_parts(self) -> Iterator[tuple["Node", "Node"]]:
        if self.kind in _SEQUENCES:
            yield from combinations(self.parts, 2)
        elif self.kind == "workflow":
            for step in self.parts:
                needed = list(step.needs)
                for need in needed:
                    for earlier in (part for part in self.parts if part.id == need):
                        needed.extend(earlier.needs)
                        yield earlier, step

    def amounts(self) -> dict[str, int]:
        """The arguments of its writes and child runs, by name."""
        return {node.name: node.usd for node in self.walk() if node.kind in (*WRITES, "child")}


@dataclass(frozen=True)
class Case:
    # It also decides the timing, and whatever people are free to choose.
    seed: int
    versions: tuple[Node, ...]
    # The versions that follow the first, each at some wait, kill or failure.
    rollout: tuple[int, ...]
    # For one process after another, how many fault points it passes before it is killed.
    kills: tuple[int, ...]
    # By payment: "reject" or "edit" from the approver, or "decline" from the bank.
    fates: dict[str, str]
    on_reject: str
    # How often `may_fail()` raises, and how often a write's connection breaks.
    failures: int
    broken_connections: int


def edited(usd: int) -> int:
    """The amount that an approver who edits a payment gives it."""
    return usd + 1000
