"""Takes a case's run from its start to its end, through one process after another."""

import asyncio
import logging
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import harnessweaver as hw
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.engine.state import faults
from harnessweaver.engine.tools.transports.native import NativeTransport
from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import FakeTool
from tests.never_twice import source
from tests.never_twice.machine import Database, RemoteStore, VirtualLoop
from tests.never_twice.people import People
from tests.never_twice.programs import APPROVAL_LIMIT, WRITES, Case
from tests.never_twice.world import World, current_key

_GATE = {"when": f"args.usd > {APPROVAL_LIMIT}", "approver_role": "lead"}
_MANIFESTS = [
    FakeTool("look", side_effect="read").manifest(),
    *(FakeTool(name, side_effect="write_external", approval=_GATE).manifest() for name in WRITES),
]
# Past any of these, the run counts as one that never ends.
_MOST_TURNS = 80
_MOST_FAULT_POINTS = 5_000
_MOST_SECONDS_A_TURN = 200


class Simulation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.world = World(case)
        self.people = People(case, self.world)
        self.database = Database()
        self.version = 0
        self.deployed = {0}
        self.seen: Counter[str] = Counter()
        self._rollout, self._kills = list(case.rollout), list(case.kills)
        self._specs = {}
        self._turns = self._points = 0
        self._is_over = self._has_retried = False
        # Requests whose answer had to wait for a rollback.
        self._rolled_back_for: set[str] = set()

    def play(self) -> "Simulation":
        loop = VirtualLoop()
        with self._instrumented():
            try:
                while not self._is_over:
                    self._process = loop.create_task(self._serve())
                    with suppress(asyncio.CancelledError):
                        loop.run_until_complete(self._process)
                    self.world.is_cut_off = True
                    loop.end_all_tasks()
                    self.world.is_cut_off = False
                    self.database.lapse_leases()
            finally:
                self.world.is_cut_off = True
                loop.end_all_tasks()
                loop.close()
        return self

    def has_failed_for_good(self) -> bool:
        records = self.database.records()
        failed = (each.run_id for each in records if each.status == "failed")
        is_final = any(map(self.database.wrote_after_a_child_failed, failed))
        return records[0].status == "failed" and is_final

    @contextmanager
    def _instrumented(self):
        call, fault_point = NativeTransport.call, faults.fault_point

        async def call_with_key(transport, arguments, key, *more, **keywords):
            current_key.set(key)
            return await call(transport, arguments, key, *more, **keywords)

        with ExitStack() as stack:
            stack.enter_context(patch.object(NativeTransport, "call", call_with_key))
            stack.enter_context(patch.object(logging.getLogger("harnessweaver"), "disabled", True))
            for name, module in list(sys.modules.items()):
                is_engine = name.startswith("harnessweaver.engine.")
                if is_engine and vars(module).get("fault_point") is fault_point:
                    stack.enter_context(patch.object(module, "fault_point", self._pass))
            yield

    def _pass(self, point: str) -> None:
        if self.world.is_cut_off:
            return
        self._points += 1
        if self._points > _MOST_FAULT_POINTS:
            self._is_over = True
        elif not self._kills:
            return
        elif self._kills[0] > 1:
            self._kills[0] -= 1
            return
        else:
            del self._kills[0]
        self.world.tell(f"killed at {point}")
        self.seen[f"kills at {point}"] += 1
        self.world.is_cut_off = True
        self._process.cancel()
        self._deploy_perhaps()

    def _deploy_perhaps(self) -> bool:
        if not self._rollout or self.world.dice("deploy").random() < 0.3:
            return False
        self._deploy(self._rollout.pop(0))
        return True

    def _deploy(self, version: int) -> None:
        self.world.tell(f"version {version} is deployed")
        self.seen["rollbacks" if version < self.version else "deploys"] += 1
        self.version = version
        self.deployed.add(version)

    def _boot(self) -> Runtime:
        world = self.world
        if self.version not in self._specs:
            sections = {
                "metadata": {"name": "desk"},
                "approvals": {"on_reject": self.case.on_reject},
                "tasks": source.load(self.case.versions[self.version], world, self.case.versions),
            }
            self._specs[self.version] = spec_from_mapping(sections, tools=_MANIFESTS)
        tools = {"look": world.look, "pay": world.pay, "transfer": world.transfer}
        return Runtime(
            self._specs[self.version],
            clock=hw.FakeClock(),
            store=RemoteStore(self.database, world),
            overrides=Overrides(model=world, tools=tools),
        )

    async def _serve(self) -> None:
        """One process's life. It ends with a kill, a deploy, or the end of the run."""
        runtime, version = self._boot(), self.version
        may_deploy = False
        while not self._is_over and self.version == version:
            self._turns += 1
            try:
                async with asyncio.timeout(_MOST_SECONDS_A_TURN):
                    await self._take_turn(runtime, may_deploy)
            except TimeoutError:
                self.world.tell("the run hangs")
                self._is_over = True
            self.world.reach()
            self._is_over |= self._turns > _MOST_TURNS
            may_deploy = True

    async def _take_turn(self, runtime: Runtime, may_deploy: bool) -> None:
        harness, records = hw.Harness(runtime), self.database.records()
        self.world.tell(", ".join(f"{each.task} is {each.status}" for each in records) or "start")
        if not records:
            await harness.run("main")
        elif queued := [each for each in records if each.status in ("pending", "running")]:
            await asyncio.gather(*(self._work(runtime, each.run_id) for each in queued))
        elif records[0].status not in ("failed", "awaiting_approval"):
            # Whatever the handler left behind gets the time to pay once more.
            await asyncio.sleep(2)
            self._is_over = True
        elif may_deploy and self._deploy_perhaps():
            pass
        elif self._has_retried and self.has_failed_for_good():
            self._is_over = True
        elif records[0].status == "failed":
            self._has_retried = True
            self.seen["retries"] += 1
            await harness.retry(records[0].run_id)
        else:
            await self._answer_some(harness)

    async def _work(self, runtime: Runtime, run_id: str) -> None:
        await self.world.pause()
        await runtime.advance(run_id)

    async def _answer_some(self, harness: hw.Harness) -> None:
        """One request, or two at about the same time, so that one comes in during a pass."""
        waiting = [stored for stored in self.database.all_requests() if stored.is_open]
        dice = self.world.dice("inbox")
        if not waiting:
            self.world.tell("the run waits, and no request is open")
            self._is_over = True
            return
        chosen = dice.sample(waiting, min(len(waiting), dice.choice((1, 1, 2))))
        code = self.case.versions[self.version]
        for stored in chosen:
            self.people.read(stored, code)
            version = self.people.version_to_restore(stored, code)
            if version is not None:
                self._rolled_back_for.add(stored.request.approval_id)
                self._deploy(version)
                return
        await asyncio.gather(*(self._answer(harness, stored) for stored in chosen))

    async def _answer(self, harness: hw.Harness, stored) -> None:
        await self.world.pause()
        request = stored.request
        is_doubtful = request.approval_id in self._rolled_back_for
        answer = self.people.answer(stored, may_be_separate=not is_doubtful)
        try:
            await harness.approve(request.run_id, request.approval_id, **answer)
        except (hw.errors.AlreadyAnswered, hw.errors.ValidationFailed):
            # The other answer may have ended the run, which withdraws or changes this request.
            if stored in self.database.all_requests():
                raise
