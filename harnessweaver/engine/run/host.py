"""What all the runs of one loaded app share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from harnessweaver.contract.clock import Clock, FakeClock, SystemClock
from harnessweaver.contract.durable import DurableStore, KeepsFingerprintKey
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.governance import GovernedStore, StoredProfiles
from harnessweaver.contract.ports import StateStore
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.totals import KeepsTotals
from harnessweaver.engine.controls.components import Components, Overrides
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.controls.plans import NO_PROFILES, Plans
from harnessweaver.engine.run.leases import Leases
from harnessweaver.engine.run.outbox import Outbox
from harnessweaver.engine.run.telemetry import Telemetry
from harnessweaver.engine.state.meter import Meter
from harnessweaver.engine.state.watchers import Watchers
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Selection
from harnessweaver.stores.port import PortStore
from harnessweaver.support.masking import new_key

if TYPE_CHECKING:
    from harnessweaver.engine.run.run import Run


class Host(ABC):
    """The part of a Runtime that a run may use."""

    def __init__(
        self,
        spec: EffectiveSpec,
        *,
        clock: Clock | None = None,
        store: StateStore | None = None,
        channels: Sequence[Selection] = (),
        overrides: Overrides | None = None,
        rehearses_for: "Host | None" = None,
    ) -> None:
        # For an eval or a replay: the real host, whose providers this one borrows.
        self.rehearses_for = rehearses_for
        self.spec = spec
        self.app = spec.name
        self.clock = clock or SystemClock()
        self.components: Components = (
            rehearses_for.components if rehearses_for else Components(overrides or Overrides())
        )
        self.state: StateStore = store or self.components.get(spec, "StateStore", spec.state)
        self.store: DurableStore = (
            self.state if isinstance(self.state, DurableStore) else PortStore(self.state, self.app)
        )
        self.has_port_only_store = isinstance(self.store, PortStore)
        self.governed = self.state if isinstance(self.state, GovernedStore) else None
        self.plans = Plans(spec, self.components)
        self.outbox = Outbox(spec, self.components, channels, silent=rehearses_for is not None)
        self.leases = Leases(self.store)
        self.watchers = Watchers()
        models = [spec.models.default, *spec.models.aliases.values(), *spec.models.prices]
        models += [task.model for task in spec.tasks.values()]
        self.telemetry = Telemetry(
            self.app, spec.observability, models=models, silent=rehearses_for is not None
        )
        # The meters of the runs whose children are at work here, by run id.
        self.parent_meters: WeakValueDictionary[str, Meter] = WeakValueDictionary()
        self.draining = False
        self._fingerprint_key: str | None = None

    @cached_property
    def totals(self) -> KeepsTotals:
        """Raises SpecError if the store can't keep running totals."""
        store = self.store
        if isinstance(store, KeepsTotals) and (
            not isinstance(store, PortStore) or store.keeps_totals
        ):
            return store
        raise SpecError(
            f"The spec has running totals, and its store {type(self.state).__name__} can't keep "
            "them. Set state.use to sqlite or django.store, or remove the totals."
        )

    async def fingerprint_key(self) -> str:
        """With a store that keeps none, fingerprints match only for as long as this host lives."""
        if self._fingerprint_key is None:
            state = self.state
            kept = await state.fingerprint_key() if isinstance(state, KeepsFingerprintKey) else None
            self._fingerprint_key = self._fingerprint_key or kept or new_key()
        return self._fingerprint_key

    async def profiles_of(self, tenant: str) -> StoredProfiles:
        return (await self.governed.controls(tenant)).profiles if self.governed else NO_PROFILES

    async def spec_for(self, tenant: str) -> EffectiveSpec:
        return self.plans.spec(await self.profiles_of(tenant))

    async def plan_for(self, tenant: str, task: str | None) -> Plan:
        return self.plans.get(await self.profiles_of(tenant), task)

    async def pause(self, seconds: float) -> None:
        if isinstance(self.clock, FakeClock):
            self.clock.advance(seconds)
        else:
            await asyncio.sleep(seconds)

    @abstractmethod
    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run work in the background, apart from whichever run or request asked for it."""

    @abstractmethod
    async def advance(self, run_id: str) -> RunResult | None:
        """Advance a run until it ends or waits. None if it isn't this process's to advance."""

    @abstractmethod
    async def settle(self, run_id: str) -> RunResult:
        """Wait until a run ends, waits or is held, advancing it here if nobody else does."""

    @abstractmethod
    async def run_new(self, run: "Run", *, outlives_caller: bool = False) -> RunResult:
        """Store a new run with its first commit, and advance it until it ends or waits."""

    @abstractmethod
    async def cancel_child(self, run_id: str) -> None:
        """Cancel a run whose parent is ending. A write that it has under way here may finish."""
