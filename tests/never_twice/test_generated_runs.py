"""Generated handlers and workflows, through waits, kills, retries and deploys.

`python -m benchmarks.never_twice` is the long form, and explains a case by its seed.
"""

import pytest

from harnessweaver.engine.state.matching import Matching
from harnessweaver.engine.waits import backstop
from tests.never_twice.checks import MOST_NEEDLESS, faults_of, tally_of
from tests.never_twice.generating import generate
from tests.never_twice.shrinking import explain
from tests.never_twice.simulation import Simulation

pytestmark = pytest.mark.slow

SEEDS = range(200)


def test_nothing_is_paid_twice_or_unapproved_and_runs_end_right():
    tally = tally_of(SEEDS)
    failing = [seed for seeds in tally.faults.values() for seed in seeds]
    assert not failing, explain(generate(failing[0]))
    assert tally.needless_share < MOST_NEEDLESS, tally.needless
    for event in ("deploys", "rollbacks", "retries", "child runs", "diverged answered with retry"):
        assert tally.seen[event], f"No case had {event}."


def pays_twice(seed):
    return "paid twice" in faults_of(Simulation(generate(seed)).play())


def test_without_the_backstop_a_changed_write_is_paid_twice(monkeypatch):
    monkeypatch.setattr(backstop, "in_the_way_of", lambda run, write: [])
    assert any(map(pays_twice, SEEDS))


def test_matching_by_position_pays_twice(monkeypatch):
    find = Matching.find

    def find_in_the_same_position(self, call, scope, origin, *more):
        def has_moved(record):
            return (record.scope, record.origin) != (scope, origin)

        return find(self, call, scope, origin, has_moved)

    monkeypatch.setattr(Matching, "find", find_in_the_same_position)
    assert any(map(pays_twice, SEEDS))
