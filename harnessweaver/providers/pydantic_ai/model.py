"""Sends an agent's model requests through the harness."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from pydantic_ai import messages as ai
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestParameters,
    StreamedResponse,
)
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from harnessweaver import Envelope, Message, ModelRequest, ModelResponse, Role, ToolCall, ToolSpec
from harnessweaver.errors import Ungoverned
from harnessweaver.providers.chatapi.endpoint import require_network
from harnessweaver.providers.pydantic_ai import translate
from harnessweaver.providers.pydantic_ai.steps import Steps


class HarnessModel(Model):
    """Marks a run as using the spec's model. GovernedModel answers in its place."""

    def __init__(self) -> None:
        profile = {"supports_json_schema_output": True, "supports_inline_system_prompts": True}
        super().__init__(profile=profile)  # type: ignore[arg-type]

    @property
    def model_name(self) -> str:
        return "harness"

    @property
    def system(self) -> str:
        return "harnessweaver"

    async def request(self, *_: Any, **__: Any) -> NoReturn:
        raise Ungoverned("a request that the agent makes outside its own turns")


class GovernedModel(WrapperModel):
    def __init__(self, wrapped: Model, steps: Steps) -> None:
        super().__init__(wrapped)
        self._steps = steps

    async def request(
        self,
        messages: list[ai.ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ai.ModelResponse:
        settings, parameters = self.prepare_request(model_settings, model_request_parameters)
        settings = settings or {}
        if parameters.native_tools:
            raise Ungoverned("tools that the vendor runs", "Give the agent function tools only.")
        if {"messages", "input", "system", "tools"} & set(settings.get("extra_body") or ()):  # type: ignore[call-overload]
            raise Ungoverned("content in extra_body")
        step = self._steps.next_request()
        said = list(translate.read_messages(messages))
        texts = [message.content for message in said if message.role == Role.SYSTEM]
        texts += [part.content for part in self._get_instruction_parts(messages, parameters) or ()]
        system = self._steps.steady_system_text(step, "\n\n".join(texts))
        is_own = not isinstance(self.wrapped, HarnessModel)
        output = parameters.output_object if parameters.output_mode == "native" else None
        request = ModelRequest(
            model=self.model_name if is_own else None,
            messages=(
                *([Message.system(system)] if system else []),
                *(message for message in said if message.role != Role.SYSTEM),
            ),
            tools=tuple(
                ToolSpec(
                    name=tool.name,
                    description=tool.description or "",
                    input_schema=tool.parameters_json_schema,
                )
                for tool in (*parameters.declared_function_tools, *parameters.output_tools)
            ),
            output_schema=output.json_schema if output else None,
            temperature=settings.get("temperature"),
            max_tokens=settings.get("max_tokens"),
        )
        own = _OwnModel(self.wrapped, request, messages, model_settings, model_request_parameters)
        response = await step.generate(request, provider=own if is_own else None)
        response = _as_output_call(response, parameters)
        self._steps.proposed(response.tool_calls)
        return translate.write_response(response)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ai.ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncGenerator[StreamedResponse]:
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )

    async def count_tokens(self, *_: Any, **__: Any) -> NoReturn:
        raise Ungoverned("counting tokens at the vendor", "Use the run's budget instead.")

    async def compact_messages(self, *_: Any, **__: Any) -> NoReturn:
        raise Ungoverned("compaction at the vendor")


def _as_output_call(response: ModelResponse, parameters: ModelRequestParameters) -> ModelResponse:
    """An agent takes structured output as a call to its output tool."""
    if response.tool_calls or len(parameters.output_tools) != 1 or response.output is None:
        return response
    (tool,) = parameters.output_tools
    key = tool.outer_typed_dict_key
    arguments = {key: response.output} if key else response.output
    if not isinstance(arguments, dict):
        return response
    call = ToolCall(id="output", name=tool.name, arguments=arguments)
    return response.model_copy(update={"text": "", "output": None, "tool_calls": (call,)})


@dataclass
class _OwnModel:
    """The agent's own model, as the ModelProvider of one request."""

    model: Model
    proposed: ModelRequest
    messages: list[ai.ModelMessage]
    settings: ModelSettings | None
    parameters: ModelRequestParameters

    @property
    def name(self) -> str:
        return self.model.system

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        # A FallbackModel has no address itself, and test models have none at all.
        if any(model.base_url for model in getattr(self.model, "models", [self.model])):
            require_network()
        messages, parameters = self.messages, self.parameters
        if request.messages != self.proposed.messages:
            messages = translate.write_messages(request.messages)
            parameters = replace(parameters, instruction_parts=None)
        withdrawn = {tool.name for tool in self.proposed.tools}
        withdrawn -= {tool.name for tool in request.tools}
        tools = [tool for tool in parameters.function_tools if tool.name not in withdrawn]
        settings = ModelSettings(**self.settings or {})
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        if request.max_tokens is not None:
            settings["max_tokens"] = request.max_tokens
        parameters = replace(parameters, function_tools=tools)
        return translate.read_response(await self.model.request(messages, settings, parameters))
