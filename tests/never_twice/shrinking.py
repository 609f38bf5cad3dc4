"""Cuts a failing case down, and tells what happened in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from tests.never_twice.checks import faults_of
from tests.never_twice.programs import SHAPES, Case, Node
from tests.never_twice.simulation import Simulation
from tests.never_twice.source import describe


def explain(case: Case) -> str:
    """The smallest case found that has this one's first fault, as source and as a story."""
    if fault := next(faults_of(Simulation(case).play()), None):
        case = shrink(case, lambda played: fault in faults_of(played))
    return story_of(Simulation(case).play())


def story_of(played: Simulation) -> str:
    result = played.database.records()[0].result
    end = f"Result: {result and (result.error or result.output)}"
    faults = f"Faults: {', '.join(faults_of(played)) or 'none'}"
    return "\n".join([describe(played.case), "", *played.world.story, end, faults])


def shrink(case: Case, is_bad: Callable[[Simulation], bool]) -> Case:
    while smaller := next((c for c in _smaller(case) if is_bad(Simulation(c).play())), None):
        case = smaller
    return case


def _smaller(case: Case) -> Iterator[Case]:
    for field in ("rollout", "kills"):
        values = getattr(case, field)
        for at in range(len(values)):
            yield replace(case, **{field: values[:at] + values[at + 1 :]})
    for field in ("fates", "failures", "broken_connections"):
        if value := getattr(case, field):
            yield replace(case, **{field: type(value)()})
    ids = dict.fromkeys(node.id for version in case.versions for node in version.walk())
    for simplify in (_removed, _flattened, _without_a_timeout):
        for node_id in ids:
            versions = tuple(_applied(simplify, node_id, version) for version in case.versions)
            if versions != case.versions:
                yield replace(case, versions=versions)


def _applied(simplify, node_id: int, program: Node) -> Node:
    return program.rewrite(lambda node: simplify(node) if node.id == node_id else (node,))


def _removed(node: Node) -> tuple[Node, ...]:
    return ()


def _flattened(node: Node) -> tuple[Node, ...]:
    return (replace(node, kind="sequence") if node.kind in SHAPES else replace(node, rounds=1),)


def _without_a_timeout(node: Node) -> tuple[Node, ...]:
    return (replace(node, timeout=None),)
