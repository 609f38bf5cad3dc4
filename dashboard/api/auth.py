"""Who is calling: the holder of a key, or a signed-in browser."""

from typing import cast

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from dashboard.api.rates import RateLimiter, configured_rate
from dashboard.core.database import in_database
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, actor_for_key, actor_for_request

rate_limiter = RateLimiter(configured_rate())


class ApiKey(HttpBearer):
    """Sets `request.actor`. A request with an Authorization header never falls back on a cookie."""

    async def __call__(self, request: HttpRequest) -> Actor | None:
        if self.header in request.headers:
            by_key = super().__call__(request)
            actor: Actor | None = await by_key if by_key else None
        else:
            actor = await _signed_in_actor(request)
        if actor is not None:
            rate_limiter.take(actor.key_id or (actor.tenant, actor.id))
            cast(ActorRequest, request).actor = actor
        return actor

    async def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        return await in_database(actor_for_key, token.strip())


async def _signed_in_actor(request: HttpRequest) -> Actor | None:
    actor = await in_database(actor_for_request, request)
    if actor is not None and check_csrf(request):
        raise HttpError(403, "With a session, send the CSRF token as X-CSRFToken. Or use a key.")
    return actor
