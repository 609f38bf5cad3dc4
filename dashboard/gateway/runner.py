"""The `django.gateway` runner: one call that came through a door. It doesn't import Django."""

from typing import Any, Literal

from pydantic import Field

from harnessweaver import Envelope, HookPoint, RunContext, ThreadMode, ToolCall, runner
from harnessweaver.contract.base import Duration, Frozen, Json, JsonObject
from harnessweaver.errors import ValidationFailed

# How the name begins of a thread that no client named.
SHARED_THREAD = "shared/"


class GatewayConfig(Frozen):
    hold: Duration | None = Field(
        default=None,
        description="How long a client waits for a person's answer. Each door has a default.",
    )
    allow: tuple[str, ...] = Field(
        default=(),
        description=(
            "What may go to the model although guards can't read it: images, files, audio, "
            "vendor_state, or a tool that the vendor runs, such as web_search."
        ),
    )
    served_tools: Literal["govern", "pass"] = Field(
        default="govern",
        description=(
            "What the model door does with a call of a tool that the tool doors serve. With pass "
            "it is governed only there, so that nobody is asked twice."
        ),
    )


# It neither routes nor fetches context, so nothing gets past a baseline's controls on those hooks.
@runner("gateway", reaches=HookPoint, config=GatewayConfig, resumable=True)
class GatewayRunner:
    def __init__(self, config: GatewayConfig) -> None:
        self.hold = config.hold
        self.passes_served_tools = config.served_tools == "pass"
        self._config = config

    @staticmethod
    def sample_input(call: ToolCall) -> JsonObject:
        return {"tool": call.name, "arguments": call.arguments}

    def thread_mode(self, envelope: Envelope) -> ThreadMode:
        # A shared thread may mix the conversations of many people, whose values must not meet.
        is_shared = (envelope.thread or "").startswith(SHARED_THREAD)
        return ThreadMode.LABELS if is_shared else ThreadMode.LABELS_AND_PLACEHOLDERS

    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Any:
        # Every command loads this plugin, and most have no use for these.
        from dashboard.gateway.model_door.relay import relay
        from harnessweaver.engine.lifecycle.context import Context

        match input:
            case {"tool": str(name), "arguments": dict(arguments)}:
                return await _call_tool(ctx, name, arguments)
            case {"api": str()} if isinstance(ctx, Context):
                allowed, passes = self._config.allow, self.passes_served_tools
                return await relay(ctx.scope, input, allowed, passes_served_tools=passes)
        raise ValidationFailed(
            f"The task {ctx.task} is a gateway: call it under /gateway/, or give it the input "
            '{"tool": NAME, "arguments": {...}}.'
        )


async def _call_tool(ctx: RunContext, name: str, arguments: JsonObject) -> JsonObject:
    call = ToolCall(id="call", name=name, arguments=arguments)
    [result] = await ctx.call_tools([call], allowed=ctx.definition.tools)
    notes = {
        "is_error": result.is_error or None,
        "truncated": result.truncated or None,
        "edited_arguments": result.edited_args,
    }
    return {"result": result.output} | {k: note for k, note in notes.items() if note is not None}
