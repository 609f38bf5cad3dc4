"""`pydantic_ai.agent`: a task that a Pydantic AI agent carries out."""

import inspect
from functools import partial
from typing import Any, Literal

from pydantic import field_validator

from harnessweaver import HookPoint, RunContext, runner
from harnessweaver.kit import (
    Frozen,
    Json,
    JsonObject,
    SpecReference,
    as_text,
    require,
    signature_of,
)

AGENT_HOOKS = (
    HookPoint.RUN_START,
    HookPoint.INPUT_BEFORE,
    HookPoint.MODEL_BEFORE,
    HookPoint.MODEL_AFTER,
    HookPoint.TOOL_BEFORE,
    HookPoint.TOOL_AFTER,
    HookPoint.OUTPUT_BEFORE,
    HookPoint.RUN_ERROR,
    HookPoint.RUN_END,
)


def library() -> Any:
    return require("pydantic_ai", "pydantic-ai")


class AgentConfig(Frozen):
    agent: SpecReference
    deps: SpecReference = None
    model: Literal["harness", "agent"] = "harness"

    @field_validator("agent")
    @classmethod
    def _is_an_agent(cls, agent: object) -> object:
        if not isinstance(agent, library().agent.AbstractAgent):
            raise ValueError(f"this is a {type(agent).__name__}, not a Pydantic AI Agent")
        return agent


@runner(
    "agent",
    reaches=(*AGENT_HOOKS, HookPoint.APPROVAL_RESOLVED),
    config=AgentConfig,
    sample=lambda: {"agent": library().Agent()},
)
class AgentRunner:
    """It keeps no resume point: after a wait the agent runs again, answered from the journal."""

    def __init__(self, config: AgentConfig) -> None:
        self._config = config

    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Json:
        from harnessweaver.providers.pydantic_ai.governed import run_agent
        from harnessweaver.providers.pydantic_ai.model import HarnessModel
        from harnessweaver.providers.pydantic_ai.translate import write_messages

        options: JsonObject = {"deps": await self._deps(ctx, input)}
        if self._config.model == "harness":
            options["model"] = HarnessModel()
        if ctx.definition.prompt is not None:
            variables = {"input": input, **(input if isinstance(input, dict) else {})}
            options["instructions"] = ctx.prompt(ctx.definition.prompt, variables)
        if history := await ctx.history():
            options["message_history"] = write_messages(history)
            # An agent that is given a history expects its system prompt to be in there.
            options["extra_capabilities"] = [library().capabilities.ReinjectSystemPrompt()]
        agent = self._config.agent
        _, output = await run_agent(ctx, agent, as_text(input), ctx.tool_specs(), **options)
        return output

    async def _deps(self, ctx: RunContext, input: Json) -> Any:
        """A function makes them for each run, from as many of (envelope, input) as it takes."""
        deps = self._config.deps
        if inspect.isclass(deps):
            return deps()
        if inspect.isroutine(deps) or isinstance(deps, partial):
            parameters = signature_of(deps).parameters.values()
            wanted = sum(parameter.default is parameter.empty for parameter in parameters)
            made = deps(*(ctx.envelope, ctx.complete_input(input))[:wanted])
            return await made if inspect.isawaitable(made) else made
        return deps
