"""A ModelProvider over a chat API. It never retries: the engine does, and notes it."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import ClassVar, Literal

from pydantic import Field

from harnessweaver import Envelope, Message, ModelRequest, ModelResponse, Role, StreamChunk
from harnessweaver.errors import ProviderError
from harnessweaver.kit import JsonObject
from harnessweaver.providers.chatapi.answer import Answer
from harnessweaver.providers.chatapi.endpoint import Endpoint, EndpointConfig
from harnessweaver.providers.chatapi.vendor import Vendor


class ChatConfig(EndpointConfig):
    """`temperature` and `max_tokens` apply to requests that name none."""

    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, gt=0)
    structured_output: Literal["native", "prompt"] = "native"
    extra_body: JsonObject = {}


class ChatModel(ABC):
    vendor: ClassVar[Vendor]
    path: ClassVar[str]
    answer_type: ClassVar[type[Answer]]

    def __init__(self, config: ChatConfig) -> None:
        self._defaults = config
        self._endpoint = Endpoint(self.vendor, config)

    @abstractmethod
    def body(self, request: ModelRequest) -> JsonObject:
        """The request in the API's format, apart from its output schema."""

    @abstractmethod
    def with_schema(self, body: JsonObject, schema: JsonObject) -> JsonObject | None:
        """The body with its answer bound to the schema, or None if the API can't express that."""

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        *_, response = [item async for item in self._exchange(request, stream=False)]
        assert isinstance(response, ModelResponse)
        return response

    def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        return self._exchange(request, stream=True)

    def check_ready(self) -> None:
        """Raise now what a missing key would raise on the first call. It imports no SDK."""
        self._endpoint.credential()

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def _exchange(
        self, request: ModelRequest, *, stream: bool
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        await self._endpoint.connect()
        body = self._whole_body(self._completed(request, stream))
        answer, index = self.answer_type(request), 0
        async with (
            self._endpoint.post(self.path, body) as received,
            aclosing(answer.read(received)) as deltas,
        ):
            async for delta in deltas:
                yield StreamChunk(index=index, delta=delta)
                index += 1
            response = answer.response()
        yield response

    def _completed(self, request: ModelRequest, stream: bool) -> ModelRequest:
        if not (model := request.model or request.alias):
            raise ProviderError("No model is named: set models.default, or the task's model.")
        temperature = request.temperature
        return request.model_copy(
            update={
                "model": model,
                "stream": stream,
                "temperature": self._defaults.temperature if temperature is None else temperature,
                "max_tokens": request.max_tokens or self._defaults.max_tokens,
            }
        )

    def _whole_body(self, request: ModelRequest) -> JsonObject:
        body, schema = self.body(request), request.output_schema
        if schema is not None and schema.get("type") != "string":
            native = self._defaults.structured_output == "native" and self.with_schema(body, schema)
            body = native or self.body(_asking_for(schema, request))
        # What the guards checked can't be replaced from the settings.
        return {**self._defaults.extra_body, **body}


def _asking_for(schema: JsonObject, request: ModelRequest) -> ModelRequest:
    wish = f"Give your final answer as JSON alone, fitting this JSON Schema: {json.dumps(schema)}"
    messages = list(request.messages)
    # Many chat templates allow only one system message.
    if messages and messages[0].role == Role.SYSTEM:
        wish = f"{messages.pop(0).content}\n\n{wish}"
    return request.model_copy(update={"messages": (Message.system(wish), *messages)})


def given(**fields: object) -> JsonObject:
    """The fields that have a value. Servers differ on null, and on an empty list."""
    return {key: value for key, value in fields.items() if value not in (None, [], {}, "")}
