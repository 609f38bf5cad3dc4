"""Runs a task in a rehearsal: in memory, telling nobody, and leaving nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager

from harnessweaver.contract.clock import Clock
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.run.step import current_scope
from harnessweaver.engine.state.rehearsal import Rehearsal, current_rehearsal
from harnessweaver.engine.state.variables import setting
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.spec import EffectiveSpec
from harnessweaver.stores.totals import InMemoryTotals


class Stage:
    """For one run at a time. It borrows the real runtime's providers, so it is never closed."""

    def __init__(self, real: Runtime, spec: EffectiveSpec, clock: Clock) -> None:
        self._store = MemoryStore()
        self._runtime = Runtime(spec, clock=clock, store=self._store, rehearses_for=real)

    @contextmanager
    def rehearsing(
        self, rehearsal: Rehearsal, totals: InMemoryTotals | None = None
    ) -> Iterator[Runtime]:
        """The run adds to `totals`. Without them, it starts with every total at zero."""
        self._store.totals = totals or InMemoryTotals()
        try:
            with setting({current_rehearsal: rehearsal, current_scope: None}):
                yield self._runtime
        finally:
            # Or one run would use up the next one's rate limits.
            MemoryStore.__init__(self._store)
