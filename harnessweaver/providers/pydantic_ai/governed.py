"""Run an agent with its model requests, tool calls and output under the harness's controls."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_ai import AgentRunResult
from pydantic_ai import messages as ai
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset

from harnessweaver import ModelResponse, RunContext, ToolSpec
from harnessweaver.errors import RunBlocked, ValidationFailed
from harnessweaver.kit import Json, as_text, to_json
from harnessweaver.providers.pydantic_ai.model import GovernedModel
from harnessweaver.providers.pydantic_ai.steps import Steps
from harnessweaver.providers.pydantic_ai.tools import GovernedToolset
from harnessweaver.providers.pydantic_ai.translate import prompt_text


@dataclass
class _Governance(AbstractCapability[Any]):
    steps: Steps
    offered: tuple[ToolSpec, ...]

    def get_ordering(self) -> CapabilityOrdering:
        # A wrapper further out could answer, or run a tool, without ever reaching ours.
        return CapabilityOrdering(position="outermost")

    def get_wrapper_model(self, model: Model) -> Model:
        return GovernedModel(model, self.steps)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GovernedToolset(toolset, self.steps, self.offered)


async def run_agent(
    ctx: RunContext,
    agent: AbstractAgent[Any, Any],
    prompt: str | None,
    offered: tuple[ToolSpec, ...] = (),
    extra_capabilities: Sequence[AbstractCapability[Any]] = (),
    **options: Any,
) -> tuple[AgentRunResult[Any], Json]:
    """The agent's result, and its output as the output stage left it."""
    capabilities = [_Governance(Steps(ctx), offered), *extra_capabilities]
    options |= {"capabilities": capabilities, "infer_name": False}
    for attempt in itertools.count():
        with agent.parallel_tool_call_execution_mode("sequential"):
            result = await agent.run(prompt, **options)
        try:
            return result, await ctx.check_output(result.output, attempt=attempt)
        except ValidationFailed as refusal:
            _, request = ModelResponse().repair_turn(refusal.message)
            prompt, options["message_history"] = request.content, result.all_messages()
    raise AssertionError("The output stage ends the run once no repair is left.")


async def run_wrapped(
    ctx: RunContext, agent: AbstractAgent[Any, Any], prompt: Any, **options: Any
) -> AgentRunResult[Any]:
    """For `harness.wrap()`, whose caller hands in a history and reads the whole result."""
    if history := options.get("message_history"):
        options["message_history"] = [await _guarded(ctx, message) for message in history]
    if prompt is not None:
        prompt = as_text(await ctx.check_input(prompt_text(prompt)))
    result, output = await run_agent(ctx, agent, prompt, **options)
    if output != to_json(result.output):
        result.output = _like(result.output, output)
        result.response.parts = [_showing(part, output) for part in result.response.parts]
    return result


async def _guarded(ctx: RunContext, message: ai.ModelMessage) -> ai.ModelMessage:
    if isinstance(message, ai.ModelResponse):
        return message
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if isinstance(part, ai.UserPromptPart):
            checked = await ctx.check_input(prompt_text(part.content))
            parts[index] = replace(part, content=as_text(checked))
        elif isinstance(part, ai.ToolReturnPart) and not part.files:
            checked = await ctx.session().guard("tool_result", part.content)
            parts[index] = replace(part, content=checked)
    return replace(message, parts=parts)


def _like(original: Any, checked: Json) -> Any:
    """The checked output, in the Python types of the original."""
    if isinstance(original, list) and isinstance(checked, list) and len(original) == len(checked):
        return list(map(_like, original, checked))
    if not isinstance(original, BaseModel) and not is_dataclass(original):
        return checked
    try:
        return TypeAdapter(type(original)).validate_python(checked)
    except ValidationError:
        message = f"After redaction, the output is no longer a valid {type(original).__name__}."
        raise RunBlocked(message, code="validation_failed") from None


def _showing(part: ai.ModelResponsePart, output: Json) -> ai.ModelResponsePart:
    if isinstance(part, ai.TextPart):
        return replace(part, content=as_text(output))
    if isinstance(part, ai.ToolCallPart):
        return replace(
            part, args=as_text(output if isinstance(output, dict) else {"response": output})
        )
    return part
