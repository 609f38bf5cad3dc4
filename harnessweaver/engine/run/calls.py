"""The calls of one pass: which records they took, and which of them are in flight."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from harnessweaver.contract.errors import HarnessError
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.state.branches import Branch, Tree, current_branch
from harnessweaver.engine.state.matching import Call, Matching
from harnessweaver.engine.state.records import CallRecord, Origin
from harnessweaver.engine.state.runstate import RunState

_Result = TypeVar("_Result")

# A pass is quiet once it has made no call for this long, and has none in flight.
QUIET_SECONDS = 0.25
# However busy the other tasks are, no call waits longer for them.
_LONGEST_HOLD_SECONDS = 30.0


class Calls:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self.loop = asyncio.get_running_loop()
        self.matching = Matching(state.journal.records.values())
        self.root = Branch(Tree(state.stop, is_tracked=state.stored.resumable))
        # Once the handler has returned, its other tasks may still take results, but start nothing.
        self.is_closed = False
        # Its last commit is made, or under way.
        self.is_over = False
        # Whether the run may have another pass. That is settled once this one is over.
        self.may_be_repeated = state.stored.resumable
        # Each write that has come to the backstop.
        self.proposed: dict[CallRecord, ToolCall] = {}
        # Those that it kept from starting, and whether each has stepped aside. One hasn't if its
        # caller was cancelled while it was held.
        self.held: dict[CallRecord, bool] = {}
        # The id and name of each call in which a model named a tool that it wasn't offered.
        self.unoffered: set[tuple[str, str]] = set()
        # For the id and name of each call that a model asked for, the place of that model call.
        self.turns: dict[tuple[str, str], str] = {}
        # The errors that calls have raised, in case one of them ends the run.
        self.errors: list[tuple[HarnessError, CallRecord]] = []
        # Fires at the deadline, and cancels the pass's code.
        self.alarm: asyncio.Timeout | None = None
        # The calls that are being made, those inside others included.
        self._in_flight: list[CallRecord] = []
        self._is_interrupted = False
        # By the place of a call, the records that calls inside it have taken.
        self._inner: defaultdict[str, list[CallRecord]] = defaultdict(list)
        # Goes up whenever a call is taken or ends.
        self.changes = 0
        self._holding = 0
        self._shielded: dict[CallRecord, asyncio.Task[Any]] = {}
        self._change: asyncio.Future[None] | None = None
        state.progress.calls = max(state.progress.calls, state.journal.first_free_number())

    def branch(self) -> Branch:
        branch = current_branch.get()
        return branch if branch is not None and branch.tree is self.root.tree else self.root

    def take(self, call: Call, scope: str, branch: Branch) -> CallRecord:
        """The call's record from an earlier pass, or else a new one."""
        origin = _origin_of(call, branch)
        record = self._find_own(call, scope, origin, branch)
        if record is None and call.is_named:
            record = self.matching.find(call, scope, origin)
        if record is None:
            record = CallRecord(self._new_place(call, scope, origin), call.digest, origin)
        self.matching.mark_taken(record)
        if origin.owner:
            self._inner[origin.owner].append(record)
        self.notify()
        return record

    def give_back(self, record: CallRecord) -> None:
        self.matching.give_back(record)
        # Shielded work goes on, and with it the calls inside.
        if record not in self._shielded:
            self._give_back_inner(record, 0)

    @contextmanager
    def attempt_at(self, record: CallRecord) -> Iterator[None]:
        """If the block fails, the next attempt finds the calls that were made inside this one."""
        before = len(self._inner[record.place])
        try:
            yield
        except BaseException:
            self._give_back_inner(record, before)
            raise

    def _give_back_inner(self, record: CallRecord, keep: int) -> None:
        """They are then as a new pass would find them: neither taken nor asked for."""
        inner = self._inner[record.place]
        while len(inner) > keep:
            self.matching.give_back(each := inner.pop())
            self.matching.asked.discard(each)

    async def let_others_take_theirs(self, call: Call, scope: str) -> None:
        """Before a draw, wait while its only records seem to be those of other tasks.

        Their owners take them meanwhile. If nobody does, a deploy has probably moved the draw to
        this task, which takes the record if it has the same name or the other tasks have ended.
        """
        branch = self.branch()

        def is_clear() -> bool:
            origin = _origin_of(call, branch)
            is_new = self.matching.find(call, scope, origin) is None
            return is_new or self._find_own(call, scope, origin, branch) is not None

        await self.wait_until(is_clear, QUIET_SECONDS)

    def _find_own(
        self, call: Call, scope: str, origin: Origin, branch: Branch
    ) -> CallRecord | None:
        def is_for_another(record: CallRecord) -> bool:
            # A drawn value that went to the wrong task would change that task's next write.
            made = record.origin
            return made.history != origin.history and branch.tree.is_in_use(made.fork, branch)

        return self.matching.find(
            call, scope, origin, is_for_another if call.kind == "drawn" else None
        )

    def _new_place(self, call: Call, scope: str, origin: Origin) -> str:
        rehearsal, progress = self._state.rehearsal, self._state.progress
        if rehearsal is not None and (recorded := rehearsal.place_for(call, scope, origin)):
            return recorded
        progress.calls += 1
        return f"{scope}#{progress.calls - 1}"

    def started(self, record: CallRecord) -> None:
        self._in_flight.append(record)

    def ended(self, record: CallRecord) -> None:
        self._in_flight.remove(record)
        self.notify()

    @property
    def is_idle(self) -> bool:
        return not (self._in_flight or self._shielded)

    def is_at_work(self, record: CallRecord | None) -> bool:
        return record in self._in_flight or record in self._shielded

    async def shield(self, record: CallRecord, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Let a call's work finish even if its caller is cancelled. Only `cancel` cuts it short."""
        task = asyncio.create_task(work)
        self._shielded[record] = task
        task.add_done_callback(lambda _: self._shielded.pop(record, None))
        return await asyncio.shield(task)

    async def join(self, record: CallRecord) -> None:
        """Wait for shielded work that an earlier caller left behind."""
        if (task := self._shielded.get(record)) is not None:
            await asyncio.wait([task])

    def abandoned(self) -> list[CallRecord]:
        """The calls whose shielded work goes on, though no caller awaits it any more."""
        return [record for record in self._shielded if not self.matching.is_taken(record)]

    def cancel(self, *, spare_shielded: bool = False) -> None:
        self._is_interrupted = True
        if self.alarm is not None and not self.alarm.expired():
            self.alarm.reschedule(0)
        for task in () if spare_shielded else self._shielded.values():
            task.cancel()
        self.notify()

    async def finish(self, timeout_seconds: float | None) -> None:
        """Wait for the calls under way, so that their results are kept."""
        await self._finish_shielded()
        if self._in_flight:
            await self._until(lambda: self._is_interrupted or not self._in_flight, timeout_seconds)
            # One of those calls may have started a write since, and then lost its caller.
            await self._finish_shielded()

    async def _finish_shielded(self) -> None:
        while self._shielded:
            await asyncio.wait(self._shielded.values())

    async def hold_until(self, condition: Callable[[], bool], quiet_seconds: float) -> bool:
        """Inside a call: wait while other tasks may yet make a condition true."""
        self._holding += 1
        try:
            return await self.wait_until(condition, quiet_seconds)
        finally:
            self._holding -= 1

    async def wait_until(self, condition: Callable[[], bool], quiet_seconds: float) -> bool:
        """False if the pass went quiet, or has only the one task, before the condition held."""
        tree, loop = self.root.tree, asyncio.get_running_loop()
        give_up_at = loop.time() + _LONGEST_HOLD_SECONDS
        while not condition():
            if not tree.live_forks or self._state.halt or loop.time() >= give_up_at:
                return False
            has_changed = await self.next_change(quiet_seconds)
            outermost = sum(not record.origin.owner for record in self._in_flight)
            if not has_changed and outermost <= self._holding:
                return condition()
        return True

    async def next_change(self, timeout_seconds: float | None) -> bool:
        """Wait until a call is taken or ends, or a task ends. False if the time passed first."""
        if self._change is None:
            self._change = asyncio.get_running_loop().create_future()
            self.root.tree.on_fork_end = self.notify
        done, _ = await asyncio.wait([self._change], timeout=timeout_seconds)
        return bool(done)

    def notify(self) -> None:
        self.changes += 1
        if self._change is not None:
            self._change.set_result(None)
            self._change = self.root.tree.on_fork_end = None

    async def _until(self, condition: Callable[[], bool], timeout_seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not condition():
                    await self.next_change(None)


def _origin_of(call: Call, branch: Branch) -> Origin:
    return Origin(call.kind, branch.fork, branch.history, branch.owner)
