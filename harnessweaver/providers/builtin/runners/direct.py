"""The `direct` runner: a model and its tools, in a loop."""

from typing import Any

from pydantic import Field

from harnessweaver import HookPoint, Message, ModelRequest, RunContext, runner
from harnessweaver.errors import RunBlocked, ValidationFailed
from harnessweaver.kit import Frozen, Json, as_text


class DirectConfig(Frozen):
    max_steps: int = Field(default=8, ge=1, le=1_000)
    stream: bool = False
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)


# It neither routes nor fetches context, so nothing gets past a baseline's controls on those hooks.
@runner("direct", reaches=HookPoint, config=DirectConfig, resumable=True)
class DirectRunner:
    def __init__(self, config: DirectConfig) -> None:
        self._config = config

    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Any:
        config, task = self._config, ctx.definition
        messages = [*_instructions(ctx, input), Message.user(as_text(input))]
        template = ModelRequest(
            messages=(),
            tools=ctx.tool_specs(),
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
                for result in await ctx.call_tools(response.tool_calls):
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


def _instructions(ctx: RunContext, input: Json) -> list[Message]:
    ref = ctx.definition.prompt
    variables = {"input": input, **(input if isinstance(input, dict) else {})}
    # Remembered, so that editing a prompt doesn't strand the runs that wait.
    text = ctx.remember(lambda: ref and ctx.prompt(ref, variables))
    return [Message.system(text)] if text else []
