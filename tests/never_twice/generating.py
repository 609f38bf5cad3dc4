"""Makes a case from a seed: a program, the deploys that change it, and what goes wrong."""

import itertools
import random
from dataclasses import replace

from tests.never_twice.programs import READS, SHAPES, WRITES, Case, Node

DEPTH = 3
_TIMEOUTS = (0.001, 0.005, 0.02)
_DRAWS = ("uuid", "uuid", "unnamed_uuid", "random", "now", "look", "model", "own_read")
_ROLLOUTS = ((), (), (1,), (1,), (1, 0), (1, 0, 1), (1, 2), (1, 2, 0), (2, 1, 2, 0))


def generate(seed: int) -> Case:
    dice = random.Random(seed)
    author = _Author(dice)
    versions, rollout = [author.program()], dice.choice(_ROLLOUTS)
    for _ in range(max(rollout, default=0)):
        versions.append(author.refactored(versions[-1]))
    if rollout and dice.random() < 0.35:
        versions[-1] = author.with_a_changed_write(versions[-1])
    names = sorted({name for version in versions for name in version.writes()})
    fates = ("reject", "edit", "edit", "decline")
    return Case(
        seed=seed,
        versions=tuple(versions),
        rollout=rollout,
        kills=tuple(dice.randint(1, 30) for _ in range(dice.choice((0, 0, 1, 1, 2, 3)))),
        fates={name: dice.choice(fates) for name in names if dice.random() < 0.25},
        on_reject=dice.choice(("block", "continue", "continue")),
        failures=dice.choice((0, 1, 2)),
        broken_connections=dice.choice((0, 0, 0, 1, 2)),
    )


class _Author:
    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._ids = itertools.count(1)
        # The writes and child runs of the task that is being written, to be asked for again.
        self._repeatable: list[Node] = []

    def program(self) -> Node:
        while True:
            self._repeatable = []
            is_workflow = self._dice.random() < 0.3
            program = self._workflow() if is_workflow else self._node("handler", self._parts(DEPTH))
            if 2 <= program.writes().total() <= 8:
                return program

    def _node(self, kind: str, parts: tuple[Node, ...] = (), **fields) -> Node:
        number = next(self._ids)
        return Node(number, kind, parts=parts, **{"name": f"{kind}{number}", **fields})

    def _workflow(self) -> Node:
        steps: list[Node] = []
        for _ in range(self._dice.randint(2, 4)):
            steps.append(self._step(steps, self._parts(DEPTH - 1, most=2)))
        return self._node("workflow", tuple(steps))

    def _step(self, earlier, parts: tuple[Node, ...]) -> Node:
        needs = tuple(step.id for step in earlier if self._dice.random() < 0.5)
        return self._node("step", parts, needs=needs, rounds=self._dice.choice((1, 1, 1, 1, 2)))

    def _parts(self, depth: int, most: int = 3) -> tuple[Node, ...]:
        return tuple(self._part(depth) for _ in range(self._dice.randint(most - 1, most)))

    def _part(self, depth: int) -> Node:
        roll = self._dice.random()
        if depth and roll < 0.4:
            branches = (self._branch(depth - 1) for _ in range(self._dice.choice((2, 2, 3))))
            return self._node(self._dice.choice(SHAPES[1:]), tuple(branches))
        if depth and roll < 0.46:
            return self._child(depth - 1)
        if roll > 0.96:
            return self._node("may_fail")
        return self._write() if self._dice.random() < 0.6 else self._read()

    def _branch(self, depth: int) -> Node:
        if self._dice.random() < 0.5:
            return self._part(depth)
        return self._node("sequence", (self._part(0), self._part(depth)))

    def _timeout(self) -> float | None:
        return self._dice.choice(_TIMEOUTS) if self._dice.random() < 0.2 else None

    def _child(self, depth: int) -> Node:
        outer, self._repeatable = self._repeatable, []
        child = self._node("child", self._parts(depth, most=2), usd=1, timeout=self._timeout())
        self._repeatable = [*outer, child]
        return child

    def _write(self) -> Node:
        if self._repeatable and self._dice.random() < 0.2:
            equal = self._dice.choice(self._repeatable)
            return equal if equal.parts else replace(equal, id=next(self._ids))
        write = self._node(
            self._dice.choice(("pay", *WRITES)),
            usd=self._dice.choice((20, 20, 250)),
            draws=self._dice.choice(_DRAWS) if self._dice.random() < 0.3 else None,
            timeout=self._timeout(),
        )
        self._repeatable.append(write)
        return write

    def _read(self) -> Node:
        """Few names, so that many reads are equal."""
        if self._dice.random() < 0.1:
            # A short limit goes around one write or around reads alone. Code that starts a
            # finished write over has asked for it twice.
            reads = (self._read(), self._read())
            return self._node(self._dice.choice(SHAPES), reads, timeout=_TIMEOUTS[-1])
        kind = self._dice.choice(("look", "model", *READS))
        return self._node(kind, name=self._dice.choice("xyz"), timeout=self._timeout())

    def refactored(self, program: Node) -> Node:
        """The same writes, in code of another shape."""
        edits = (self._insert, self._remove, self._reorder, self._rename, self._renest)
        for _ in range(self._dice.randint(1, 3)):
            program = self._dice.choice(edits)(program)
        return program

    def _pick(self, program: Node, is_wanted) -> Node | None:
        wanted = [node for node in program.walk() if is_wanted(node)]
        return self._dice.choice(wanted) if wanted else None

    def _insert(self, program: Node, new: Node | None = None) -> Node:
        # A write stays out of reads that have a short limit, for the reason that `_read` gives.
        shapes = (node for node in program.walk() if node.timeout and node.kind in SHAPES)
        barred = {inner.id for shape in shapes for inner in shape.walk()} if new else set()
        host = self._pick(program, lambda node: node.parts and node.id not in barred)
        new = new or self._read()
        if host.kind == "workflow":
            new = self._step(host.parts, (new,))
        at = self._dice.randint(0, len(host.parts))
        return program.swap(host.id, replace(host, parts=(*host.parts[:at], new, *host.parts[at:])))

    def _remove(self, program: Node) -> Node:
        read = self._pick(program, lambda node: not node.writes() and node.kind != "child")
        return program.swap(read.id) if read else program

    def _reorder(self, program: Node) -> Node:
        host = self._pick(program, lambda node: node.parts)
        parts = self._dice.sample(host.parts, len(host.parts))
        return program.swap(host.id, replace(host, parts=tuple(parts)))

    def _rename(self, program: Node) -> Node:
        node = self._pick(program, lambda node: node.kind == "step")
        node = node or self._pick(program, lambda node: node.kind in READS)
        return program.swap(node.id, replace(node, name=f"new_{node.name}")) if node else program

    def _renest(self, program: Node) -> Node:
        node = self._pick(program, lambda node: node.kind not in ("handler", "workflow", "step"))
        shape = self._dice.choice(SHAPES)
        if node.kind in SHAPES:
            return program.swap(node.id, replace(node, kind=shape))
        return program.swap(node.id, self._node(shape, (node,)))

    def with_a_changed_write(self, program: Node) -> Node:
        target = self._pick(program, lambda node: node.kind in (*WRITES, "child"))
        match self._dice.choice(("argument", "argument", "argument", "remove", "add")):
            case "remove":
                return program.swap(target.id)
            case "add":
                self._repeatable = []
                return self._insert(program, self._write())
        return program.rewrite(
            lambda node: (replace(node, usd=node.usd + 1) if node.name == target.name else node,)
        )
