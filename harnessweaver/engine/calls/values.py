"""Values that a run's own code makes, journaled so that every pass gets the same ones."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from harnessweaver.contract.base import Json
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.engine.tools.transports.threads import tool_threads
from harnessweaver.support.jsonsafe import to_json

# An object with no JSON form is known by its repr, which may hold its address in this process.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def remember(scope: Scope, make: Callable[[], Json], name: str | None = None) -> Json:
    """A replay makes this value afresh, so that a prompt follows the spec under test."""
    if name is None:
        call = call_of("remembered", "remember in", scope.name, format_1=("remember",))
    else:
        call = call_of("remembered", "remember", name)
    return scope.remember(call, make)


async def draw(scope: Scope, what: str, name: str | None, make: Callable[[], Json]) -> Json:
    """The time, or something random."""

    async def make_or_recall(step: Step) -> Json:
        return make() if (recorded := step.rehearsed()) is LIVE else recorded

    call = replace(call_of("drawn", what, name), is_named=name is not None)
    await scope.run.calls.let_others_take_theirs(call, scope.name)
    return await scope.once(call, make_or_recall)


async def own_step(scope: Scope, name: str, function: Callable[..., Any], *args: Any) -> Json:
    """What a handler's own function returns, as JSON."""

    async def call_function(step: Step) -> Json:
        if (recorded := step.rehearsed()) is not LIVE:
            return recorded
        await step.run.admit()
        await step.run.writer.flush_results()
        if inspect.iscoroutinefunction(function):
            returned = function(*args)
        else:
            returned = await tool_threads().call(partial(function, *args))
        # A lambda or a decorator may hide an async function behind a plain one.
        return to_json(await returned if inspect.isawaitable(returned) else returned)

    passed = _ADDRESS.sub("", json.dumps(to_json(args), sort_keys=True))
    return await scope.once(call_of("step", "step", name, passed), call_function)
