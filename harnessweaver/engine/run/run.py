"""A run while this process holds it."""

from typing import TYPE_CHECKING, NamedTuple

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.durable import Claim
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import HarnessError
from harnessweaver.contract.governance import TenantControls
from harnessweaver.contract.masks import Masked
from harnessweaver.engine.controls.enforcement import Controls
from harnessweaver.engine.controls.masks import mask_arguments
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.run.calls import Calls
from harnessweaver.engine.run.host import Host
from harnessweaver.engine.run.order import RecordedOrder
from harnessweaver.engine.run.requests import Requests
from harnessweaver.engine.state.branches import Branch
from harnessweaver.engine.state.halts import Released
from harnessweaver.engine.state.rehearsal import current_rehearsal
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.engine.state.timeline import Timeline
from harnessweaver.engine.state.writer import Writer

if TYPE_CHECKING:
    from harnessweaver.engine.run.step import Scope


class Opener(NamedTuple):
    """Where in a run's code an inline session was opened."""

    scope: "Scope"
    branch: Branch


class Run:
    """It lasts for one pass. The next pass makes a new one from what was committed."""

    def __init__(self, host: Host, plan: Plan, claim: Claim, *, is_new: bool = False) -> None:
        rehearsal = current_rehearsal.get() if host.rehearses_for else None
        self.id = claim.run.record.run_id
        self.host = host
        self.crashes = claim.crashes
        # Its journal, timeline, meter and output.
        self.state = RunState(
            claim, host.clock, records=plan.spec.state.record, rehearsal=rehearsal
        )
        self.controls = Controls(self.state, plan)
        is_shared = host.governed is not None and not host.has_port_only_store
        self.writer = Writer(
            self.state, claim, host.store, host.watchers, creates=is_new, is_shared=is_shared
        )
        self.calls = Calls(self.state)
        self.requests = Requests(claim.requests)
        # Set in an inline session that a resumable run has opened, and in the runs below it.
        self.opener: Opener | None = None
        is_in_order = self.state.progress.replay_order == "recorded"
        self.order = RecordedOrder(self.state.journal, self.calls) if is_in_order else None

    @property
    def env(self) -> Envelope:
        return self.state.env

    @property
    def plan(self) -> Plan:
        return self.controls.plan

    @property
    def timeline(self) -> Timeline:
        return self.state.timeline

    @property
    def is_holding(self) -> bool:
        """Whether a call has given way to others, so that the pass can't reach its end."""
        return bool(self.calls.held) or (self.order is not None and self.order.has_disturbed)

    @property
    def is_suspended(self) -> bool:
        return bool(self.requests.awaited) or self.is_holding

    async def mask(self, arguments: JsonObject, redacted: JsonObject) -> Masked | None:
        return await mask_arguments(arguments, redacted, self.env.tenant, self.host.fingerprint_key)

    async def admit(self, tool: str | None = None) -> None:
        """Take up what administrators have changed, and stop if the run may not go on now."""
        if (governed := self.host.governed) is not None:
            tenant = await self.writer.retrying(lambda: governed.controls(self.env.tenant))
            if tenant is not self.controls.tenant:
                self._adopt(tenant)
            self.controls.obey_switches(tool)
        if self.host.draining and self.state.stored.resumable:
            self.state.stop(Released())
        self.state.check_not_halted()
        self.state.check_deadline()

    def interrupt(self, halt: HarnessError, *, spare_writes: bool = False) -> None:
        """Stop the run from outside its own task, in the middle of whatever it awaits."""
        self.state.stop(halt)
        self.calls.cancel(spare_shielded=spare_writes)

    def _adopt(self, tenant: TenantControls) -> None:
        self.controls.tenant = tenant
        self.controls.follow(self.host.plans.get(tenant.profiles, self.plan.name))
        known = self.state.stored.profiles
        versions = tuple(dict.fromkeys(known + self.plan.spec.profile_versions))
        if versions != known:
            self.writer.unsaved["profiles"] = versions
