"""One governed call: it takes its record, and is either answered from that or made."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote

from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import ErrorInfo, HarnessError, RunBlocked, RunSuspended
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.run.conversation import Conversations
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.branches import Branch, current_branch
from harnessweaver.engine.state.halts import SteppedAside, error_from, info_of
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.engine.state.variables import setting
from harnessweaver.support.jsonsafe import digest_of, to_json

_Result = TypeVar("_Result")
# Makes a call, and gives its step the result with `finish`.
Maker: TypeAlias = Callable[["Step"], Awaitable[None]]

HOOK_OWNER = "hook/"


def call_of(kind: str, *passed: Any, format_1: tuple[Any, ...] | None = None) -> Call:
    """The call that these values describe. `format_1` gives the values that the old digest had."""
    former = None if format_1 is None else digest_of(to_json(format_1))
    return Call(kind, digest_of(to_json(passed)), former)


class Scope:
    """A named part of a run, such as a workflow's step. The whole run's scope has no name."""

    def __init__(self, run: Run, name: str = "") -> None:
        self.run = run
        self.name = name
        self.conversations = Conversations()

    def within(self, name: str) -> "Scope":
        return Scope(self.run, f"{self.name}/{quote(name, safe='').replace('~', '%7E')}")

    async def once(self, call: Call, make: Callable[["Step"], Awaitable[Json]]) -> Json:
        """What `make` returns, or what it returned on an earlier pass."""

        async def make_and_finish(step: Step) -> None:
            step.finish(await make(step))

        return to_json(await Step(self, call).complete(make_and_finish))

    def remember(self, call: Call, make: Callable[[], Json]) -> Json:
        """The same for a value that is made without awaiting anything."""
        step = Step(self, call)
        if not step.record.is_finished:
            with step.running():
                step.finish(to_json(make()))
        return to_json(step.result())

    def check_may_go_on(self) -> None:
        self.run.state.check_not_halted()
        if (suspension := self.run.calls.branch().suspensions.get(self.name)) is not None:
            raise suspension


# The scope whose code is executing, so that a run which is started from there becomes its child.
current_scope: ContextVar[Scope | None] = ContextVar("current_scope", default=None)


def in_hook(run: Run, name: str) -> AbstractContextManager[None]:
    """A block for a hook that fires once in a run's life. No later pass repeats its calls."""
    root = run.calls.root
    return setting({current_branch: Branch(root.tree, root, owner=HOOK_OWNER + name)})


def _closed() -> RunBlocked:
    return RunBlocked("This run has ended or is waiting.", code="run_closed")


class Step:
    __slots__ = ("branch", "kind", "may_wait", "record", "run", "scope")

    def __init__(self, scope: Scope, call: Call, *, may_wait: bool = True) -> None:
        self.run = run = scope.run
        run.state.check_not_halted()
        self.scope = scope
        self.kind = call.kind
        self.may_wait = may_wait
        self.branch = run.calls.branch()
        self.record = run.calls.take(call, scope.name, self.branch)

    @property
    def place(self) -> str:
        return self.record.place

    @property
    def is_nested(self) -> bool:
        """Whether a tool, a provider, middleware or the function of an `s.step` makes this call."""
        return bool(self.branch.owner)

    @property
    def can_wait(self) -> bool:
        # A nested call would be reached again only by running the call around it again.
        return self.may_wait and self.run.state.stored.resumable and not self.is_nested

    async def complete(self, make: Maker) -> Json:
        """The call's result. If the journal has none, the call is made first."""
        run, record = self.run, self.record
        try:
            if run.order is not None and not self.is_nested:
                await self._wait_for_turn()
            await run.calls.join(record)
            if not record.is_finished:
                with self.running():
                    await make(self)
        except asyncio.CancelledError as error:
            if not isinstance(error, SteppedAside):
                self.give_back()
            raise
        return self.result()

    def result(self) -> Json:
        """What the call gave, or else raise the error that it raised."""
        row = self.record.result
        assert row is not None
        self.branch.learn(self.record)
        if row.kind != "error":
            return row.value
        error = error_from(ErrorInfo.model_validate(row.value))
        self.run.calls.errors.append((error, self.record))
        raise error

    def finish(self, result: Json) -> None:
        self._store_owner()
        self.run.state.journal.finish(self.record, self.kind, result)
        if self.kind in ("model", "tool"):
            self.run.writer.save_soon()

    def add_part(self, part: str, kind: str, value: Json = None) -> None:
        self._store_owner()
        self.run.state.journal.add_part(self.record, part, kind, value)

    def start_attempt(self, intent: Json) -> None:
        self._store_owner()
        self.run.state.journal.start_attempt(self.record, intent)

    def note_child_started(self, run_id: str, shown: ToolCall) -> None:
        """From here on the call counts as a write, until its child is known to have made none."""
        call = shown.model_dump(include={"name", "arguments"})
        self.add_part("started", "child_started", {"run_id": run_id, "call": call})

    def note_child_ended(self, *, wrote: bool) -> None:
        self.add_part("ended", "child_ended", {"wrote": wrote})

    def give_back(self) -> None:
        self.run.calls.give_back(self.record)

    def rehearsed(self) -> Json:
        """What a replay has for this call. LIVE means that the call is to be made."""
        state = self.run.state
        return LIVE if state.rehearsal is None else state.rehearsal.recall(state, self.record)

    def suspend(self, suspension: RunSuspended) -> None:
        self.branch.suspend(self.scope.name, suspension)

    async def shielded(self, work: Callable[[], Awaitable[_Result]]) -> _Result:
        """Do work that must not be cut in half. It outlives a caller that is cancelled."""

        async def journaled() -> _Result | HarnessError:
            try:
                return await work()
            except HarnessError as error:
                self._journal_error(error)
                # Raised here, asyncio would log it as a crash whenever the caller has left.
                return error

        outcome = await self.run.calls.shield(self.record, journaled())
        if isinstance(outcome, HarnessError):
            raise outcome
        return outcome

    @contextmanager
    def running(self, *, asks_ahead: bool = False) -> Iterator[None]:
        """The block in which the call is made. Calls that are made inside it belong to it."""
        self._check_may_start(asks_ahead=asks_ahead)
        calls, before = self.run.calls, current_branch.get()
        inside = Branch(self.branch.tree, self.branch, owner=self.place, inside=self.record)
        current_branch.set(inside)
        calls.started(self.record)
        try:
            yield
        except RunSuspended as suspension:
            self.suspend(suspension)
            raise
        except HarnessError as error:
            self._journal_error(error)
            if self.record.is_finished:
                self.branch.learn(self.record)
                calls.errors.append((error, self.record))
            raise
        finally:
            current_branch.set(before)
            calls.ended(self.record)

    def _check_may_start(self, *, asks_ahead: bool) -> None:
        calls = self.run.calls
        self.run.state.check_not_halted()
        if self.is_nested:
            # A task may outlive the call that started it, and nothing would wait for its calls.
            if calls.is_closed and not calls.is_at_work(self.branch.inside):
                raise _closed()
            return
        self.branch.share_suspensions_if_cancelled()
        suspension = self.branch.suspensions.get(self.scope.name)
        if suspension is not None and not asks_ahead:
            raise suspension
        if calls.is_closed and calls.held:
            # The other tasks may yet take the records that a held write waits for.
            self.suspend(aside := SteppedAside())
            raise aside
        if calls.is_closed:
            raise _closed()

    def _journal_error(self, error: HarnessError) -> None:
        """A handler may catch an error and act on it, so a later pass must get the same error."""
        is_final = not isinstance(error, RunSuspended) and error is not self.run.state.halt
        # A nested call is made again only if the call around it is, and then it should be.
        if is_final and not self.record.is_finished and not self.is_nested:
            self.run.state.journal.finish(self.record, "error", info_of(error).model_dump())

    async def _wait_for_turn(self) -> None:
        assert self.run.order is not None
        try:
            await self.run.order.wait_for_turn(self.record)
        except asyncio.CancelledError:
            # The delay was ours, so the handler must not act on the timeout that it caused.
            self.suspend(SteppedAside())
            raise

    def _store_owner(self) -> None:
        """A nested call can be found again only through the record of the call around it."""
        branch: Branch | None = self.branch
        while branch is not None and branch.inside is not None and branch.inside.index is None:
            self.run.state.journal.add_part(branch.inside, "begun", "begun")
            branch = branch.parent
