"""A ModelProvider over a chat API. It never retries: the engine does, and notes it."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Literal

from pydantic import Field

from harnessweaver import Envelope, Message, ModelRequest, ModelResponse, Role, StreamChunk
from harnessweaver.errors import ProviderError
from harnessweaver.kit import JsonObject
from harnessweaver.providers.chatapi.endpoint import Endpoint, EndpointConfig
from harnessweaver.providers.chatapi.exchange import exchange, last_of
from harnessweaver.providers.chatapi.failures import Advice, Failures
from harnessweaver.providers.chatapi.families import takes_temperature
from harnessweaver.wire import Answer, ClientRequest, Dialect

_LIMIT = "change max_tokens under models, or on the task's runner"
_SCHEMA = "set models.structured_output to prompt"
_ADVICE = {
    "temperature": "remove temperature from models, and from the task's runner",
    "max_tokens": _LIMIT,
    "max_output_tokens": _LIMIT,
    "reasoning": "change models.effort, or remove it",
    "response_format": _SCHEMA,
    "text": _SCHEMA,
    "tools": "check the input_schema of the task's tools, and that this model can call tools",
}
_FOR_CLIENTS = "name one that the gateway lists under v1/models"


class ChatConfig(EndpointConfig):
    """`temperature` and `max_tokens` apply to requests that name none."""

    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, gt=0)
    effort: str | None = None
    structured_output: Literal["native", "prompt"] = "native"
    extra_body: JsonObject = {}


class ChatModel(ABC):
    # What to tell the user when the server refuses the model, or one of these fields.
    model_advice = "name a current one in models.default or models.aliases, and check base_url"
    parameter_advice: Mapping[str, str] = {}

    def __init__(self, config: ChatConfig, endpoint: Endpoint, dialect: Dialect) -> None:
        self._defaults = config
        self._endpoint = endpoint
        self._dialect = dialect

    @abstractmethod
    def settings(self, model: str) -> JsonObject:
        """The fields of a request that come from the provider's settings."""

    @abstractmethod
    def enforceable(self, schema: JsonObject) -> JsonObject | None:
        """The output schema as the API can enforce it, or None if it can't."""

    def sends_temperature(self, body: JsonObject) -> bool:
        return takes_temperature(body)

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        return await last_of(self._exchange(request, stream=False))

    def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        return self._exchange(request, stream=True)

    @property
    def dialects(self) -> tuple[Dialect, ...]:
        """The APIs that its server is known to speak."""
        return (self._dialect,)

    def forward(
        self,
        asked: ClientRequest,
        request: ModelRequest,
        answer: Answer,
        headers: Mapping[str, str],
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        """Send a client's own body, in one of `dialects`. `request` is what controls made of it."""
        endpoint, dialect = self._endpoint, asked.dialect
        request = self._with_defaults(request, request.stream)
        body = asked.body_for(request, self.settings(str(request.model)))
        if dialect is self._dialect:
            body = _merged(self._defaults.extra_body, body)
        if asked.request.temperature is None and not self.sends_temperature(body):
            body.pop("temperature", None)
        advice = Advice(credentials=endpoint.credentials_advice, model=_FOR_CLIENTS)
        failures = Failures(endpoint.vendor, endpoint.base_url, request.model, advice)
        return exchange(endpoint.post(dialect.path, body, headers), answer, failures)

    def check_ready(self) -> None:
        """Raise now what a missing key would raise on the first call. It imports no SDK."""
        self._endpoint.client_arguments()

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def _exchange(
        self, request: ModelRequest, *, stream: bool
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        endpoint, dialect = self._endpoint, self._dialect
        await endpoint.connect()
        body = self._body(self._with_defaults(request, stream))
        failures = Failures(endpoint.vendor, endpoint.base_url, body["model"], self._advice())
        posting, answer = endpoint.post(dialect.path, body), dialect.read_answer(request)
        async with aclosing(exchange(posting, answer, failures)) as pieces:
            async for piece in pieces:
                yield piece

    def _with_defaults(self, request: ModelRequest, stream: bool) -> ModelRequest:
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

    def _body(self, request: ModelRequest) -> JsonObject:
        schema, enforced = request.output_schema, None
        if schema is not None and schema.get("type") != "string":
            if self._defaults.structured_output == "native":
                enforced = self.enforceable(schema)
            if enforced is None:
                request = _asking_for(schema, request)
        request = request.model_copy(update={"output_schema": enforced})
        ours = self._dialect.write_request(request, self.settings(str(request.model)))
        body = _merged(self._defaults.extra_body, ours)
        if "temperature" in ours and not self.sends_temperature(body):
            del body["temperature"]
        return body

    def _advice(self) -> Advice:
        extras = dict.fromkeys(self._defaults.extra_body, "change it in models.extra_body")
        return Advice(
            credentials=self._endpoint.credentials_advice,
            model=self.model_advice,
            parameters={**_ADVICE, **self.parameter_advice, **extras},
            other_parameter="check that this server and this model support it",
        )


def _merged(extra: JsonObject, ours: JsonObject) -> JsonObject:
    """Our fields win, so that the settings can't replace what the guards checked."""
    nested = {
        key: {**extra[key], **value}
        for key, value in ours.items()
        if isinstance(value, dict) and isinstance(extra.get(key), dict)
    }
    return {**extra, **ours, **nested}


def _asking_for(schema: JsonObject, request: ModelRequest) -> ModelRequest:
    """The request, with its output schema put into words in the system message."""
    text = f"Give your final answer as JSON alone, fitting this JSON Schema: {json.dumps(schema)}"
    messages = list(request.messages)
    # Many chat templates allow only one system message.
    if messages and messages[0].role == Role.SYSTEM:
        text = f"{messages.pop(0).content}\n\n{text}"
    return request.model_copy(update={"messages": (Message.system(text), *messages)})
