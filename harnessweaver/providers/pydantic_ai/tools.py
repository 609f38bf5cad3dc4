"""Sends an agent's tool calls through the governor."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext as AgentContext
from pydantic_ai import ToolDefinition, ToolReturn
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema, to_jsonable_python

from harnessweaver import (
    HookPoint,
    RunContext,
    ToolCall,
    ToolInfo,
    ToolResult,
    ToolResultEvent,
    ToolSpec,
)
from harnessweaver.errors import RunSuspended, ToolError
from harnessweaver.kit import Json, JsonObject, as_text
from harnessweaver.providers.pydantic_ai.steps import Steps

_ANYTHING = SchemaValidator(core_schema.any_schema())


@dataclass
class GovernedToolset(WrapperToolset[Any]):
    """The agent's tools, and those of `offered` that it lacks, which their manifests run."""

    steps: Steps
    offered: tuple[ToolSpec, ...]

    async def get_tools(self, ctx: AgentContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            spec.name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=spec.name,
                    description=spec.description,
                    parameters_json_schema=spec.input_schema,
                ),
                max_retries=1,
                args_validator=_ANYTHING,
            )
            for spec in self.offered
        } | await super().get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: AgentContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        step, proposed = self.steps.next_call(ctx.tool_call_id)
        call, backend = proposed, self._backend(ctx, tool)
        if call is None or call.name != name or not _means(call.arguments, tool_args, ctx, tool):
            # The agent's own hooks changed the call, and the governor must see what would run.
            call = ToolCall(id=ctx.tool_call_id or name, name=name, arguments=_plain(tool_args))
        try:
            result = await step.call_tool(call, backend=backend)
        except RunSuspended:
            if call is proposed:
                await self._ask_about_the_rest(ctx)
            raise
        if result.is_error and backend is not None:
            await backend.raise_objection(step, call)
        return result.for_model()

    def _backend(self, ctx: AgentContext[Any], tool: ToolsetTool[Any]) -> "_AgentTool | None":
        return None if tool.args_validator is _ANYTHING else _AgentTool(self, ctx, tool)

    async def _ask_about_the_rest(self, ctx: AgentContext[Any]) -> None:
        tools = await self.get_tools(ctx)
        for name, call in self.steps.due:
            if (tool := tools.get(call.name)) and not call.malformed:
                with suppress(ValidationError):
                    _validated(call.arguments, ctx, tool)
                    step = self.steps.ctx.step(name)
                    await step.ask_ahead(call, backend=self._backend(ctx, tool))


@dataclass
class _AgentTool:
    """One of the agent's functions, as the backend of one call."""

    toolset: GovernedToolset
    ctx: AgentContext[Any]
    tool: ToolsetTool[Any]
    objection: Exception | None = None

    async def __call__(self, arguments: JsonObject) -> Json:
        ctx, tool = self.ctx, self.tool
        try:
            values = _validated(arguments, ctx, tool)
        except ValidationError:
            raise ToolError("The arguments don't fit the tool's signature.") from None
        try:
            # An approver or a middleware may have changed what the agent had checked.
            check = tool.args_validator_func
            if check and inspect.isawaitable(checking := check(ctx, **values)):
                await checking
            returned = await self.toolset.wrapped.call_tool(tool.tool_def.name, values, ctx, tool)
        except (ModelRetry, ToolFailed, ApprovalRequired, CallDeferred) as objection:
            # The agent reports a timeout as ModelRetry, but the tool may still have gone through.
            if isinstance(objection.__context__, TimeoutError):
                raise TimeoutError from None
            self.objection = objection
            raise ToolError("The tool declined the call.") from None
        if isinstance(returned, ToolReturn):
            value, more = returned.return_value, returned.content
            returned = {"result": value, "content": more} if more else value
        return _plain(returned)

    async def raise_objection(self, step: RunContext, call: ToolCall) -> None:
        """Pass on what the tool told the model, guarded and journaled as a result is."""
        said = None
        if isinstance(self.objection, ModelRetry | ToolFailed):
            result = ToolResult(call_id=call.id, output=self.objection.message, is_error=True)
            event = ToolResultEvent(call=call, tool=ToolInfo(name=call.name), result=result)
            fired = await step.emit(HookPoint.TOOL_AFTER, event)
            step.halt_on(fired)
            said = [isinstance(self.objection, ModelRetry), as_text(fired.event.result.output)]
        elif self.objection is not None:
            raise self.objection
        if remembered := step.remember(lambda: said):
            try_again, message = remembered
            raise ModelRetry(message) if try_again else ToolFailed(message)


def _validated(
    arguments: JsonObject, ctx: AgentContext[Any], tool: ToolsetTool[Any]
) -> dict[str, Any]:
    values: dict[str, Any] = tool.args_validator.validate_json(
        as_text(arguments), context=ctx.validation_context
    )
    return values


def _means(
    arguments: JsonObject, values: dict[str, Any], ctx: AgentContext[Any], tool: ToolsetTool[Any]
) -> bool:
    try:
        meant = _validated(arguments, ctx, tool)
    except ValidationError:
        return False
    # The arguments are validated twice, because a default such as a fresh id differs each time and
    # mustn't be taken for a change that a hook made.
    return meant == values or meant != _validated(arguments, ctx, tool)


def _plain(value: object) -> Json:
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)
