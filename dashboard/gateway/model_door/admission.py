"""Puts a request's body through the guards, and journals it as they left it."""

from collections.abc import Collection, Sequence

from dashboard.gateway.model_door.arrivals import Arrival
from harnessweaver import Role
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.engine.calls.conversations import guard_messages, guard_results
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.errors import ProviderError
from harnessweaver.wire.sifting import Text

NOT_STORED = "request_not_stored"


async def admitted(
    scope: Scope, arrival: Arrival | None, input: JsonObject, allowed: Collection[str]
) -> JsonObject:
    """The `body` and the `headers` to forward."""

    async def admit(step: Step) -> Json:
        if (recorded := step.rehearsed()) is not LIVE:
            return recorded
        if arrival is None:
            message = "This call was set aside before its messages were stored. Send it again."
            raise ProviderError(message, code=NOT_STORED)
        _check_readable(step.run, arrival.asked.unreadable, allowed)
        await _guard(step.run, arrival, input)
        return {"body": arrival.asked.body, "headers": arrival.headers}

    stored: JsonObject = await scope.once(call_of("guarded", "request"), admit)
    return stored


def _check_readable(run: Run, unreadable: Sequence[str], allowed: Collection[str]) -> None:
    if refused := [name for name in unreadable if name not in allowed]:
        names = ", ".join(refused[:8])
        reason = (
            f"The request holds what the guards can't read: {names}. To let it pass unchecked, "
            f"add `allow: [{names}]` to the runner of the task {run.plan.name}."
        )
        raise run.controls.blocked("runner.allow", "ungoverned", reason)
    for name in unreadable:
        run.state.label(untrusted=True, source=f"unguarded:{name}")


async def _guard(run: Run, arrival: Arrival, input: JsonObject) -> None:
    asked, newest = arrival.asked, arrival.newest
    messages = [text for text in asked.texts if text.role != Role.TOOL and text is not newest]
    results = [text for text in asked.texts if text.role == Role.TOOL]
    names = {call.id: call.name for each in asked.request.messages for call in each.tool_calls}
    said = [text.read() for text in messages]
    returned = [(names.get(text.call_id or "", "unknown"), text.read()) for text in results]
    guarded = [*await guard_messages(run, said), *await guard_results(run, returned)]
    _write_back([*messages, *results], guarded)
    if newest is not None:
        # It has passed the whole input stage already, as the run's input.
        newest.write(input["message"])


def _write_back(texts: Sequence[Text], guarded: Sequence[Json]) -> None:
    for text, value in zip(texts, guarded, strict=True):
        if value != text.read():
            text.write(value)
