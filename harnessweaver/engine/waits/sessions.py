"""Puts the writes of an inline session behind the backstop of the run whose code opened it.

A session has no journal that a later pass could read, so that pass would make its writes again.
The run's own journal therefore notes each of them, as it notes a child that it has submitted.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from harnessweaver.contract.errors import RunEscalated
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.run.run import Opener
from harnessweaver.engine.run.step import Step, call_of
from harnessweaver.engine.state.branches import current_branch
from harnessweaver.engine.state.variables import setting
from harnessweaver.engine.waits import backstop
from harnessweaver.engine.waits.divergence import Divergence
from harnessweaver.support.blocking import is_blocked, on_loop


def noting_write(write: Step, call: ToolCall) -> AbstractAsyncContextManager[None]:
    """The block in which a run makes a write. Only one that has an opener has anything to note."""
    opener = write.run.opener
    return nullcontext() if opener is None else _noting(opener, write, call)


@asynccontextmanager
async def _noting(opener: Opener, write: Step, call: ToolCall) -> AsyncIterator[None]:
    # A sync client's session runs on a loop of its own.
    loop = opener.scope.run.calls.loop
    note = await on_loop(loop, _note(opener, write.run.id, call))
    try:
        yield
    finally:
        if not write.record.may_have_written:
            await on_loop(loop, _take_back(note))


async def _note(opener: Opener, run_id: str, call: ToolCall) -> Step:
    run, shown = opener.scope.run, call.model_dump(include={"name", "arguments"})
    with setting({current_branch: opener.branch}):
        while True:
            note = Step(opener.scope, call_of("submitted", "in a session", shown), may_wait=False)
            if note.record.may_have_written:
                message = (
                    f"A session inside this run has called {call.name} already, and would now do "
                    "so again, since a session can't be resumed. Use s.tool or s.run for the call."
                )
                raise run.state.stop(RunEscalated(message, code=Divergence.code))
            if not note.record.is_finished:
                break
        await backstop.hold_if_in_doubt(note, call)
        with note.running():
            note.note_child_started(run_id, call)
            note.finish(run_id)
            # Code that blocks the run's loop leaves the note to the run's next commit.
            if not is_blocked(run.calls.loop):
                await run.writer.flush()
    return note


async def _take_back(note: Step) -> None:
    note.note_child_ended(wrote=False)
