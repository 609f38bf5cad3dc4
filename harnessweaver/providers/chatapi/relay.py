"""Carry one call from an instrumented client through the harness, and its answer back."""

import asyncio
import inspect
import json
from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from harnessweaver import (
    AdapterBinding,
    Envelope,
    HookPoint,
    ModelRequest,
    ModelResponse,
    StreamChunk,
    ToolSpec,
)
from harnessweaver.errors import RunBlocked, Ungoverned
from harnessweaver.kit import Json, JsonObject
from harnessweaver.providers.chatapi.answer import EVENT_STREAM, Answer
from harnessweaver.providers.chatapi.endpoint import require_network
from harnessweaver.providers.chatapi.failures import Failures
from harnessweaver.providers.chatapi.vendor import Vendor

if TYPE_CHECKING:
    import httpx2

# A client's caller runs its own tools, so the tool hooks are not among these.
CLIENT_HOOKS = (
    HookPoint.RUN_START,
    HookPoint.INPUT_BEFORE,
    HookPoint.MODEL_BEFORE,
    HookPoint.STREAM_CHUNK,
    HookPoint.MODEL_AFTER,
    HookPoint.OUTPUT_BEFORE,
    HookPoint.RUN_ERROR,
    HookPoint.RUN_END,
)
# A reserved name that never resolves, so a client with this address can't be calling out.
_SAMPLE_HOST = "sample.invalid"


class EventWriter(Protocol):
    """The events of one streamed answer. Its text goes out through `text` alone."""

    def opening(self, so_far: JsonObject) -> Iterable[JsonObject]: ...

    def text(self, piece: str) -> Iterable[JsonObject]: ...

    def ending(self, whole: JsonObject, asked: JsonObject) -> Iterable[JsonObject]: ...


@dataclass(frozen=True, kw_only=True)
class ClientApi:
    """One API, as an adapter sees it. `asked` is the body that the caller's code wrote."""

    vendor: Vendor
    path: str
    methods: tuple[str, ...]
    answer_type: type[Answer]
    read_request: Callable[[JsonObject], ModelRequest]
    write_request: Callable[[ModelRequest, JsonObject], JsonObject]
    write_answer: Callable[[ModelResponse, Answer], JsonObject]
    event_writer: Callable[[], EventWriter]


async def relay(
    api: ClientApi, client: Any, binding: AdapterBinding, asked: JsonObject, options: JsonObject
) -> "httpx2.Response":
    import httpx2

    from harnessweaver.providers.chatapi.bodies import Pipe

    request = api.read_request(asked)
    upstream = _Upstream(api, client, asked, options, api.answer_type(request))
    if request.stream:
        body = await Pipe(partial(_relay_stream, binding, request, upstream)).opened()
        return httpx2.Response(200, stream=body, headers={"content-type": EVENT_STREAM})
    response = await binding.generate(request, upstream)
    # Built from the governed response alone, so nothing that a guard removed can come through.
    return httpx2.Response(200, json=api.write_answer(response, upstream.answer))


async def _relay_stream(
    binding: AdapterBinding,
    request: ModelRequest,
    upstream: "_Upstream",
    send: Callable[[bytes], None],
) -> None:
    """Text goes out as the guards release it. Tool calls and usage wait for the run's end."""
    api, writer = upstream.api, upstream.api.event_writer()
    shown: list[str] = []

    def write(events: Iterable[JsonObject]) -> None:
        send("".join(map(_server_sent, events)).encode())

    def show(piece: str) -> None:
        if not shown:
            unguarded = {"text": "", "output": None, "tool_calls": ()}
            so_far = upstream.answer.response().model_copy(update=unguarded)
            write(writer.opening(api.write_answer(so_far, upstream.answer)))
        shown.append(piece)
        write(writer.text(piece))

    response = await binding.generate(request, upstream, on_text=show)
    whole, text = api.write_answer(response, upstream.answer), response.as_message().content
    if not text.startswith(sent := "".join(shown)):
        message = "The output guards changed text that the stream guards had already released."
        raise RunBlocked(message, code="guard_blocked")
    if not shown:
        write(writer.opening(whole))
    if rest := text.removeprefix(sent):
        write(writer.text(rest))
    write(writer.ending(whole, upstream.asked))


def _server_sent(event: JsonObject) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@dataclass
class _Upstream:
    """The caller's own client, as the ModelProvider of one call."""

    api: ClientApi
    client: Any
    asked: JsonObject
    options: JsonObject
    answer: Answer

    @property
    def name(self) -> str:
        return self.api.vendor.package

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        *_, response = [item async for item in self.stream(request, env)]
        assert isinstance(response, ModelResponse)
        return response

    async def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        self.answer, index = self.api.answer_type(request), 0
        address, advice = str(self.client.base_url), "check the client's key"
        with Failures(self.api.vendor, address, request.model, advice).translated():
            async with (
                aclosing(await self._post(request)) as received,
                aclosing(self.answer.read(received)) as deltas,
            ):
                async for delta in deltas:
                    yield StreamChunk(index=index, delta=delta)
                    index += 1
            response = self.answer.response()
        yield response

    async def _post(self, request: ModelRequest) -> "httpx2.Response":
        """The unread response."""
        import httpx2

        from harnessweaver.providers.chatapi.bodies import readable_by_async

        if self.client.base_url.host != _SAMPLE_HOST:
            require_network()
        body = self.api.write_request(request, self.asked)
        post = partial(
            self.client.post,
            self.api.path,
            body=body,
            cast_to=httpx2.Response,
            stream=True,
            options=self.options,
        )
        if not inspect.iscoroutinefunction(self.client.post):
            return readable_by_async(await asyncio.to_thread(post))
        received: httpx2.Response = await post()
        return received


def only(known: Collection[str], fields: JsonObject, what: str) -> None:
    """Refuse any field that has a value and is not known to be safe."""
    for name, value in fields.items():
        if name not in known and value not in (None, False, []):
            raise Ungoverned(f"the {what} {name}")


def text_of(content: Json) -> str:
    """A string, or a list of text parts, as one string."""
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if part.get("type") != "text":
            raise Ungoverned(f"content of type {part.get('type')}", "Guards read only text.")
    return "\n".join(part["text"] for part in content)


def tools_as_written(
    tools: Iterable[ToolSpec],
    written: Iterable[JsonObject] | None,
    read: Callable[[JsonObject], ToolSpec],
    write: Callable[[ToolSpec], JsonObject],
) -> list[JsonObject]:
    """A tool that no control changed goes out in the caller's words, with flags like `strict`."""
    originals = [(read(tool), tool) for tool in written or ()]
    return [next((raw for spec, raw in originals if spec == tool), write(tool)) for tool in tools]


def sample_client(vendor: Vendor, answer: JsonObject) -> Any:
    """For the conformance suite: a real async client that gives this answer without a network."""
    import httpx2

    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=answer))
    return getattr(vendor.sdk(), vendor.async_client)(
        api_key="none",
        base_url=f"http://{_SAMPLE_HOST}",
        http_client=httpx2.AsyncClient(transport=transport, trust_env=False),
        **vendor.client_options,
    )
