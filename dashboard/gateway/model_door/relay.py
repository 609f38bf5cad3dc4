"""The run of one model call: guard the request, ask the model, and clear its tool calls."""

from collections.abc import Collection, Sequence

from dashboard.gateway.model_door.admission import admitted
from dashboard.gateway.model_door.arrivals import DIALECTS, arrival_of
from dashboard.gateway.model_door.upstream import KEPT, TEXT_DIGEST, Upstream
from harnessweaver import ModelResponse
from harnessweaver.contract.base import JsonObject
from harnessweaver.engine.calls import models, stages
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.run.step import Scope
from harnessweaver.engine.tools.client_turns import Withheld, clear_for_client
from harnessweaver.engine.tools.governor import shown
from harnessweaver.errors import RunBlocked
from harnessweaver.providers.chatapi.model import ChatModel
from harnessweaver.support.jsonsafe import as_text, digest_of, to_json
from harnessweaver.wire import ClientRequest
from harnessweaver.wire.fields import others

# In the details of the error that ends a run whose calls were all withheld: what the client reads.
NOTICE = "notice"


async def relay(
    scope: Scope, input: JsonObject, allowed: Collection[str], *, passes_served_tools: bool
) -> JsonObject:
    """The run's output: a ModelResponse, with `withheld` beside it if any call was."""
    run, arrival = scope.run, arrival_of(scope.run.id)
    stored = await admitted(scope, arrival, input, allowed)
    asked = ClientRequest(DIALECTS[input["api"]], stored["body"])
    # A provider with no API of its own, such as the scripted one, is given the request as read.
    provider = model = run.plan.model
    if isinstance(model, ChatModel):
        provider = Upstream(run, model, asked, stored["headers"], arrival)
    run.state.output.stream_only_to(arrival.show if arrival else None)
    response = await _guarded(scope, await models.generate(scope, asked.request, provider))
    served = _served_tools(run.plan) if passes_served_tools else ()
    calls, withheld = await clear_for_client(scope, response.tool_calls, governed_later=served)
    response = response.model_copy(update={"tool_calls": tuple(calls)})
    if withheld and not calls:
        first, notice = withheld[0].why, _notice(withheld)
        raise RunBlocked(first.message, **first.details, **{NOTICE: notice})
    output: JsonObject = to_json(response.model_dump(exclude_defaults=True))
    if withheld:
        output["withheld"] = _notice(withheld)
    # The text has passed the output stage. The calls' arguments must stay as they were approved.
    run.state.output.release(output)
    return output


async def _guarded(scope: Scope, response: ModelResponse) -> ModelResponse:
    text = response.as_message().content
    if not response.tool_calls:
        text = as_text(await stages.check_output(scope, text, may_repair=False))
    elif text:
        text = as_text(await stages.guard_only(scope, "output", text))
    extensions = others((TEXT_DIGEST,), response.extensions)
    passed_on = extensions.get(KEPT, {}).get("passed_on", {})
    if "text" in passed_on and digest_of(text) != response.extensions.get(TEXT_DIGEST):
        # Log probabilities spell the text out piece by piece, where no guard could know it.
        extensions[KEPT] = extensions[KEPT] | {"passed_on": others(("text",), passed_on)}
    return response.model_copy(update={"text": text, "output": None, "extensions": extensions})


def _served_tools(plan: Plan) -> list[str]:
    tools = (plan.tools[name] for name in plan.task.tools if name in plan.tools)
    # A manifest that forgets its transport is a native one with no handler, which no door serves.
    return [
        tool.name
        for tool in tools
        if tool.rules.handler or tool.rules.transport not in ("native", "client")
    ]


def _notice(withheld: Sequence[Withheld]) -> str:
    return "\n".join(
        f"The call of {shown(call.name)} was not made: {why.message}" for call, why in withheld
    )
