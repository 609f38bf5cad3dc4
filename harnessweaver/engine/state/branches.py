"""The asyncio tasks of one pass, as a tree.

A handler is ordinary asyncio code, so it starts tasks without telling us. A task factory on the
event loop sees each one start. That lets us tell equal calls of parallel tasks apart, know whether
any task is still at work, and catch a `sys.exit()` that asyncio would let end the whole process.
"""

import asyncio
import zlib
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from harnessweaver.contract.errors import HarnessError, RunSuspended
from harnessweaver.engine.state.halts import CodeExited
from harnessweaver.engine.state.records import CallRecord

_Result = TypeVar("_Result")
_HISTORY_SIZE = 2**32


class Tree:
    def __init__(self, stop: Callable[[HarnessError], HarnessError], *, is_tracked: bool) -> None:
        self.stop = stop
        # False for a run around the caller's own code, whose tasks are the caller's business.
        self.is_tracked = is_tracked
        self.live_forks: set[Branch] = set()
        self.has_forked = False
        self.on_fork_end: Callable[[], None] | None = None

    def is_in_use(self, fork: str, asker: "Branch") -> bool:
        """Whether a task beside the asker, or one that it may yet start, could be this fork."""
        labels = (branch.fork for branch in self.live_forks)
        beside = (label for label in labels if label and not _is_within(asker.fork, label))
        return any(_is_within(fork, label) for label in beside)


class Branch:
    """One task of the handler, or the inside of one of its calls."""

    def __init__(
        self,
        tree: Tree,
        parent: "Branch | None" = None,
        *,
        owner: str = "",
        inside: CallRecord | None = None,
    ) -> None:
        self.tree = tree
        self.parent = parent
        # For the inside of a call or hook: what its calls belong to, and that call's record.
        self.owner = owner
        self.inside = inside
        # Once a call waits, its branch starts no other in that scope, even if the handler has
        # swallowed the exception.
        self.suspensions: dict[str, RunSuspended] = {}
        # A sum over the records whose results this branch knows, so their order doesn't count.
        self._history = self._inherited = 0
        # The forks that have overlapped in time so far, shared with each of them.
        self._forks = _Siblings()
        self._siblings, self._number = _Siblings(), 0

    @property
    def history(self) -> str:
        return f"{self._history:x}" if self._history else ""

    @property
    def fork(self) -> str:
        """A task with no sibling counts as its parent: `wait_for` starts one only before 3.12."""
        inherited = self.parent.fork if self.parent and not self.owner else ""
        return f"{inherited}.{self._number}".lstrip(".") if self._siblings.count > 1 else inherited

    def learn(self, record: CallRecord) -> None:
        self._history = (self._history + zlib.crc32(record.place.encode())) % _HISTORY_SIZE

    def suspend(self, scope: str, suspension: RunSuspended) -> None:
        branch: Branch | None = self
        while branch is not None:
            branch.suspensions.setdefault(scope, suspension)
            branch = branch.parent

    def share_suspensions_if_cancelled(self) -> None:
        """A TaskGroup cancels its other tasks when one waits. Their clean-up must not act on that.

        Nothing has failed, and the next pass takes them up again.
        """
        if (task := asyncio.current_task()) is not None and task.cancelling():
            above = self.parent
            while above is not None:
                self.suspensions = above.suspensions | self.suspensions
                above = above.parent

    def start_fork(self) -> "Branch":
        self.share_suspensions_if_cancelled()
        if not self._forks.live:
            self._forks = _Siblings()
        self._forks.count += 1
        self._forks.live += 1
        fork = Branch(self.tree, self)
        fork._siblings, fork._number = self._forks, self._forks.count
        fork._history = fork._inherited = self._history
        fork.suspensions = dict(self.suspensions)
        self.tree.live_forks.add(fork)
        self.tree.has_forked = True
        return fork

    def end_fork(self) -> None:
        self._siblings.live -= 1
        self.tree.live_forks.discard(self)
        if (parent := self.parent) is not None:
            parent._history = (parent._history + self._history - self._inherited) % _HISTORY_SIZE
        if self.tree.on_fork_end is not None:
            self.tree.on_fork_end()


class _Siblings:
    count = 0
    live = 0


current_branch: ContextVar[Branch | None] = ContextVar("current_branch", default=None)


def current_place() -> str:
    """The place of the call whose tool, provider, guard or middleware is executing now."""
    branch = current_branch.get()
    return branch.inside.place if branch is not None and branch.inside is not None else ""


def start_root(root: Branch, work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
    """Run a pass's code in a task of its own, and track every task that it starts."""
    loop = asyncio.get_running_loop()
    factory = loop.get_task_factory()
    if not isinstance(factory, _TaskFactory):
        factory = _TaskFactory(factory)
        loop.set_task_factory(factory)
    return factory.create(loop, work, root)


class _TaskFactory:
    """Leaves the tasks that no run starts to the factory that the loop had before."""

    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self._previous = previous or (
            lambda loop, work, **options: asyncio.Task(work, loop=loop, **options)
        )

    def __call__(self, loop: asyncio.AbstractEventLoop, work: Any, /, **options: Any) -> Any:
        context = options.get("context")
        branch = current_branch.get() if context is None else context.get(current_branch)
        if branch is None or not branch.tree.is_tracked or not asyncio.iscoroutine(work):
            return self._previous(loop, work, **options)
        if branch.owner:
            # The tasks of a tool or a provider are part of that call, not of the handler.
            return self.create(loop, work, branch, **options)
        fork = branch.start_fork()
        task = self.create(loop, work, fork, **options)
        task.add_done_callback(lambda _: fork.end_fork())
        return task

    def create(
        self,
        loop: asyncio.AbstractEventLoop,
        work: Coroutine[Any, Any, _Result],
        branch: Branch,
        **options: Any,
    ) -> asyncio.Task[_Result]:
        task: asyncio.Task[_Result] = self._previous(loop, _run_as(branch, work), **options)
        # A task that is cancelled before its first step never starts the work, which would warn.
        task.add_done_callback(lambda _: work.close())
        return task


async def _run_as(branch: Branch, work: Coroutine[Any, Any, _Result]) -> _Result:
    current_branch.set(branch)
    try:
        return await work
    except SystemExit as error:
        raise branch.tree.stop(CodeExited(error, "The task's code")) from None


def _is_within(fork: str, ancestor: str) -> bool:
    return f"{fork}.".startswith(f"{ancestor}.")
