"""A turn of calls that a client will run. Each is cleared or withheld on its own."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from harnessweaver.contract.errors import RunBlocked, RunSuspended
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.run.step import Scope
from harnessweaver.engine.tools.handover import to_client
from harnessweaver.engine.tools.turns import ask_ahead, call_tools

_CODES = {
    "ApprovalRejected": "approval_rejected",
    "InvalidArguments": "schema_invalid",
    "MalformedArguments": "schema_invalid",
}


class Withheld(NamedTuple):
    call: ToolCall
    why: RunBlocked


async def clear_for_client(
    scope: Scope, calls: Sequence[ToolCall], *, governed_later: Collection[str] = ()
) -> tuple[list[ToolCall], list[Withheld]]:
    """The calls that the client may run, as the gate left them, and those that it may not.

    `governed_later` names the tools that the client will ask us to run.
    """
    cleared, withheld = [], []
    for number, call in enumerate(calls):
        if call.name in governed_later and not call.malformed:
            cleared.append(call)
            continue
        try:
            [result] = await call_tools(scope, [call], to_client)
        except RunSuspended:
            for later in calls[number + 1 :]:
                # The block is journaled, and is met again when that call's turn comes.
                with suppress(RunBlocked):
                    if later.name not in governed_later:
                        await ask_ahead(scope, later, to_client)
            raise
        except RunBlocked as block:
            scope.run.state.check_not_halted()
            withheld.append(Withheld(call, block))
            continue
        if result.is_error:
            code = _CODES.get(result.output["error"], "withheld")
            withheld.append(Withheld(call, RunBlocked(result.output["reason"], code=code)))
        else:
            cleared.append(call.model_copy(update=result.output))
    return cleared, withheld
