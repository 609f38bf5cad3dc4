"""A short way to the routes that programs call most: starting, listing and reading runs.

Django gives each request a thread of its own for sessions, CSRF, messages and sign-in. That costs
more than these routes do, and a request with a key uses none of it. So such a request is taken
straight to the same view, on the event loop, through only the middleware that concerns it.
"""

from collections.abc import Awaitable, Callable
from io import BytesIO
from typing import cast

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, ResolverMatch, resolve
from django.utils.module_loading import import_string

from dashboard.core.asgi import Message, Receive, Send

# None of them streams, or uses the database outside `in_database` and the store.
_ROUTES = ("api:start_run", "api:list_runs", "api:get_run")
_PREFIX = "/api/v1/runs"

# Their hooks never wait, so they can be called on the event loop.
_APPLIED = (
    "django.middleware.security.SecurityMiddleware",
    "dashboard.core.safeguards.Safeguards",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
)
_FOR_BROWSERS = (
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
    "dashboard.core.pages.errors.ErrorPages",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
)


class DirectRoutes:
    """Passes every other request on. So it does with all, in a project that adds a middleware."""

    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self.application = application
        self._is_on = set(settings.MIDDLEWARE) <= {*_APPLIED, *_FOR_BROWSERS}
        self._middleware = [
            import_string(name)(_call_view) for name in settings.MIDDLEWARE if name in _APPLIED
        ]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not self._is_on or (route := _route_of(scope)) is None:
            return await self.application(scope, receive, send)
        if (body := await _read_body(receive)) is None:
            return None
        request = ASGIRequest(scope, BytesIO(body))
        request.resolver_match = route
        response = await _answered(self._respond, request)
        headers = [(name.encode(), value.encode("latin-1")) for name, value in response.items()]
        status = response.status_code
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": response.content})

    async def _respond(self, request: HttpRequest) -> HttpResponse:
        entered = []
        response: HttpResponse
        for middleware in self._middleware:
            entered.append(middleware)
            if hasattr(middleware, "process_request") and (
                response := middleware.process_request(request)
            ):
                break
        else:
            response = await _answered(_call_view, request)
        for middleware in reversed(entered):
            response = middleware.process_response(request, response)
        return response


async def _answered(
    respond: Callable[[HttpRequest], Awaitable[HttpResponse]], request: HttpRequest
) -> HttpResponse:
    """An exception is logged and answered as Django does it."""
    return await cast(Awaitable[HttpResponse], convert_exception_to_response(respond)(request))


async def _call_view(request: HttpRequest) -> HttpResponse:
    assert request.resolver_match is not None
    view, arguments, named = request.resolver_match
    response: HttpResponse = await view(request, *arguments, **named)
    return response


def _route_of(scope: Message) -> ResolverMatch | None:
    has_key = any(name == b"authorization" for name, _ in scope["headers"])
    # A query that isn't text, and a prefix before every address, are left to Django.
    is_plain = scope.get("query_string", b"").isascii() and not scope.get("root_path")
    if not (has_key and is_plain and scope["path"].startswith(_PREFIX)):
        return None
    try:
        route = resolve(scope["path"])
    except Resolver404:
        return None
    return route if route.view_name in _ROUTES else None


async def _read_body(receive: Receive) -> bytes | None:
    """None if the client left."""
    body = bytearray()
    while (message := await receive())["type"] != "http.disconnect":
        body += message.get("body", b"")
        if not message.get("more_body"):
            return bytes(body)
    return None
