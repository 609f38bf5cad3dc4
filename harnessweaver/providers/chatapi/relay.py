"""Carry one call from an instrumented client through the harness, and its answer back."""

from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from harnessweaver import (
    AdapterBinding,
    Envelope,
    HookPoint,
    ModelRequest,
    ModelResponse,
    StreamChunk,
)
from harnessweaver.errors import RunBlocked
from harnessweaver.kit import JsonObject
from harnessweaver.providers.chatapi.endpoint import require_network
from harnessweaver.providers.chatapi.exchange import exchange, last_of, post
from harnessweaver.providers.chatapi.failures import Advice, Failures
from harnessweaver.providers.chatapi.vendor import Vendor
from harnessweaver.wire import EVENT_STREAM, Answer, Dialect, server_sent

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
_ADVICE = Advice(credentials="check the client's key", model="check its name and base_url")


@dataclass
class Upstream:
    """The caller's own client, as the ModelProvider of one call.

    `asked` is the body that the caller's code wrote, and `options` its headers and timeout.
    """

    vendor: Vendor
    dialect: Dialect
    client: Any
    asked: JsonObject
    options: JsonObject
    answer: Answer = field(init=False)

    @property
    def name(self) -> str:
        return self.vendor.package

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        return await last_of(self.stream(request, env))

    def stream(
        self, request: ModelRequest, env: Envelope
    ) -> AsyncGenerator[StreamChunk | ModelResponse]:
        if self.client.base_url.host != _SAMPLE_HOST:
            require_network()
        self.answer = self.dialect.read_answer(request)
        body = self.dialect.write_request(request, self.asked)
        posting = post(self.vendor, self.client, self.dialect.path, body, self.options)
        failures = Failures(self.vendor, str(self.client.base_url), request.model, _ADVICE)
        return exchange(posting, self.answer, failures)


async def relay(binding: AdapterBinding, upstream: Upstream) -> "httpx2.Response":
    import httpx2

    from harnessweaver.providers.chatapi.bodies import Pipe

    dialect = upstream.dialect
    request = dialect.read_request(upstream.asked)
    upstream.answer = dialect.read_answer(request)
    if request.stream:
        body = await Pipe(partial(_relay_stream, binding, request, upstream)).opened()
        return httpx2.Response(200, stream=body, headers={"content-type": EVENT_STREAM})
    response = await binding.generate(request, upstream)
    # Built from the governed response alone, so nothing that a guard removed can come through.
    return httpx2.Response(200, json=dialect.write_answer(response, upstream.answer))


async def _relay_stream(
    binding: AdapterBinding,
    request: ModelRequest,
    upstream: Upstream,
    send: Callable[[bytes], None],
) -> None:
    """Text goes out as the guards release it. Tool calls and usage wait for the run's end."""
    dialect, writer = upstream.dialect, upstream.dialect.event_writer()
    shown: list[str] = []

    def write(events: Iterable[JsonObject]) -> None:
        send("".join(map(server_sent, events)).encode())

    def show(piece: str) -> None:
        if not shown:
            unguarded = {"text": "", "output": None, "tool_calls": ()}
            so_far = upstream.answer.response().model_copy(update=unguarded)
            write(writer.opening(dialect.write_answer(so_far, upstream.answer)))
        shown.append(piece)
        write(writer.text(piece))

    response = await binding.generate(request, upstream, on_text=show)
    whole, text = dialect.write_answer(response, upstream.answer), response.as_message().content
    if not text.startswith(sent := "".join(shown)):
        message = "The output guards changed text that the stream guards had already released."
        raise RunBlocked(message, code="guard_blocked")
    if not shown:
        write(writer.opening(whole))
    if rest := text.removeprefix(sent):
        write(writer.text(rest))
    write(writer.ending(whole, upstream.asked))
    send(dialect.end_of_stream.encode())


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
