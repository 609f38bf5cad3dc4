"""Runs a task in a rehearsal: in memory, telling nobody, and leaving nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager

from harnessweaver.contract.clock import Clock
from harnessweaver.engine.context import current_context
from harnessweaver.engine.rehearsal import Rehearsal, current_rehearsal
from harnessweaver.engine.runtime import Runtime
from harnessweaver.engine.variables import setting
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model import Selection

_SCRATCH_STORE = Selection.model_validate({"use": "memory", "max_finished_runs": 200})


def rehearsal_runtime(real: Runtime, spec: EffectiveSpec, clock: Clock) -> Runtime:
    """It borrows the real runtime's providers, so it is never closed."""
    store = spec.build("StateStore", _SCRATCH_STORE)
    return Runtime(spec, clock=clock, store=store, rehearses_for=real)


@contextmanager
def rehearsing(rehearsal: Rehearsal) -> Iterator[None]:
    with setting({current_rehearsal: rehearsal, current_context: None}):
        yield
