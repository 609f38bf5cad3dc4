"""The `direct` runner: a model and its tools, in a loop."""

from typing import Any

from pydantic import Field

from harnessweaver import HookPoint, Message, ModelRequest, RunContext, ToolSpec, runner
from harnessweaver.errors import RunBlocked, ValidationFailed
from harnessweaver.kit import Frozen, Json, as_text
from harnessweaver.providers.builtin.runners.asking import ASK_USER, call_tools_or_ask


class DirectConfig(Frozen):
    max_steps: int = Field(default=8, ge=1, le=1_000)
    stream: bool = False
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)
    # Offer the model the tool `ask_user`.
    ask: bool = False


# It neither routes nor fetches context, so nothing gets past a baseline's controls on those hooks.
@runner("direct", reaches=HookPoint, config=DirectConfig, resumable=True)
class DirectRunner:
    # So a waiting call's request can say when a deploy has taken its tool off the task's list.
    calls_only_listed_tools = True

    def __init__(self, config: DirectConfig) -> None:
        self._config = config

    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Any:
        config, task = self._config, ctx.definition
        instructions, tools = _as_it_started(ctx, input, may_ask=config.ask)
        messages = [*instructions, *await ctx.history(), Message.user(as_text(input))]
        template = ModelRequest(
            messages=(),
            tools=tools,
            output_schema=task.output_schema,
            stream=config.stream,
            temperature=config.temperature,
            max_tokens=config.max_tokens,
        )
        repairs = 0
        for _ in range(config.max_steps):
            response = await ctx.generate(template.model_copy(update={"messages": tuple(messages)}))
            if response.tool_calls:
                messages.append(response.as_message())
                if ASK_USER in tools:
                    results = await call_tools_or_ask(ctx, response.tool_calls)
                else:
                    results = await ctx.call_tools(response.tool_calls, allowed=task.tools)
                for result in results:
                    messages.append(Message.tool(result.call_id, as_text(result.for_model())))
                continue
            answer = response.text if response.output is None else response.output
            try:
                return await ctx.check_output(answer, attempt=repairs)
            except ValidationFailed as rejection:
                messages += response.repair_turn(rejection.message)
                repairs += 1
        raise RunBlocked(
            f"The model gave no final answer within the runner's max_steps of {config.max_steps}.",
            code="max_steps",
        )


def _as_it_started(
    ctx: RunContext, input: Json, *, may_ask: bool
) -> tuple[list[Message], tuple[ToolSpec, ...]]:
    """The system message and the tools, which a deploy doesn't change for a run under way.

    A vendor may bind a model's earlier reasoning to them, and refuse it beside any others.
    """
    ref, tools = ctx.definition.prompt, ctx.tool_specs()
    if may_ask and ASK_USER.name not in ctx.definition.tools:
        tools += (ASK_USER,)
    variables = {"input": input, **(input if isinstance(input, dict) else {})}

    def as_it_is_now() -> Json:
        offered = [tool.model_dump() for tool in tools]
        return {"prompt": ref and ctx.prompt(ref, variables), "tools": offered}

    started = ctx.remember(as_it_is_now)
    # Format 1 remembered only the prompt.
    if isinstance(started, dict):
        started, tools = started["prompt"], tuple(map(ToolSpec.model_validate, started["tools"]))
    return [Message.system(started)] if started else [], tools
