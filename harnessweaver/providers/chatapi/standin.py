"""The governed stand-in for a vendor's client.

It offers only the methods that an adapter lists. Each runs the SDK's own code on a client
without a network, whose one request comes to us, so arguments and results are the SDK's own.
"""

import inspect
import json
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Self

from harnessweaver import AdapterBinding
from harnessweaver.errors import Ungoverned
from harnessweaver.kit import JsonObject, run_blocking
from harnessweaver.providers.chatapi.relay import Upstream, relay
from harnessweaver.providers.chatapi.vendor import Vendor
from harnessweaver.wire import Dialect

if TYPE_CHECKING:
    import httpx2

_SETTINGS = frozenset({"base_url", "timeout", "max_retries", "is_closed", "close"})
_COPIES = frozenset({"copy", "with_options"})
# These travel outside the body, where no guard would see them.
_UNSEEN_ARGUMENTS = frozenset({"extra_query", "response_id", "user_profile_id", "workspace_id"})


class _Branch:
    """The attributes under a dotted prefix, such as `chat.completions.`."""

    def __init__(
        self, methods: Mapping[str, Dialect], call: Callable[..., Any], prefix: str = ""
    ) -> None:
        self._methods, self._call, self._prefix = methods, call, prefix

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        path, methods = self._prefix + name, self._methods
        if path in methods:
            return partial(self._call, path)
        if any(method.startswith(f"{path}.") for method in methods):
            return _Branch(methods, self._call, f"{path}.")
        raise Ungoverned(f"the client's {path}", f"Use one of: {', '.join(methods)}.")


class StandIn(_Branch):
    """`methods` holds each governed method's dotted name, with the dialect that it speaks."""

    def __init__(
        self, vendor: Vendor, methods: Mapping[str, Dialect], target: Any, binding: AdapterBinding
    ) -> None:
        super().__init__(methods, self._call_method)
        self._vendor, self._target, self._binding = vendor, target, binding
        self._is_async = inspect.iscoroutinefunction(target.post)

    def __getattr__(self, name: str) -> Any:
        if name in _SETTINGS:
            return getattr(self._target, name)
        if name in _COPIES:
            return self._copy
        return super().__getattr__(name)

    def _copy(self, **options: Any) -> "StandIn":
        return StandIn(self._vendor, self._methods, self._target.copy(**options), self._binding)

    def __enter__(self) -> Self:
        self._target.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._target.__exit__(*error)

    async def __aenter__(self) -> Self:
        await self._target.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._target.__aexit__(*error)

    def _call_method(self, path: str, /, **arguments: Any) -> Any:
        for name in _UNSEEN_ARGUMENTS:
            if arguments.get(name):
                raise Ungoverned(f"the argument {name}")
        options: JsonObject = {"max_retries": 0}
        if headers := arguments.pop("extra_headers", None):
            options["headers"] = headers
        if timeout := arguments.pop("timeout", None):
            options["timeout"] = timeout

        async def answer(request: "httpx2.Request") -> "httpx2.Response":
            dialect, asked = self._methods[path], json.loads(request.content)
            upstream = Upstream(self._vendor, dialect, self._target, asked, options)
            return await relay(self._binding, upstream)

        return reduce(getattr, path.split("."), self._offline_client(answer))(**arguments)

    def _offline_client(
        self, answer: Callable[["httpx2.Request"], Coroutine[None, None, "httpx2.Response"]]
    ) -> Any:
        import httpx2

        vendor = self._vendor
        sdk = vendor.sdk()
        http: httpx2.AsyncClient | httpx2.Client
        if self._is_async:
            http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer), trust_env=False)
        else:
            transport = httpx2.MockTransport(lambda request: run_blocking(answer(request)))
            http = httpx2.Client(transport=transport, trust_env=False)
        client = getattr(sdk, vendor.async_client if self._is_async else vendor.sync_client)(
            api_key="none",
            base_url="http://governed.invalid",
            http_client=http,
            max_retries=0,
            # Under its default timeout, Anthropic's SDK refuses a call that might take long.
            timeout=None,
            **vendor.client_options,
        )
        client.post = _raising_ours(client.post, sdk.APIConnectionError)
        return client


def _raising_ours(post: Callable[..., Any], wrapper: type[Exception]) -> Callable[..., Any]:
    """Wrap `post` so that it raises the harness's own errors.

    An SDK reports whatever its transport raises as a lost connection, even a blocked run.
    """

    async def awaited(pending: Awaitable[Any]) -> Any:
        try:
            return await pending
        except wrapper as error:
            raise error.__cause__ or error from None

    def unwrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            result = post(*args, **kwargs)
        except wrapper as error:
            raise error.__cause__ or error from None
        return awaited(result) if inspect.iscoroutine(result) else result

    return unwrapped
