"""From a credential (a session, a key or a socket's headers) to an Actor. All of it is sync."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from importlib import import_module
from inspect import iscoroutinefunction
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, parse_cookie
from django.urls import reverse

import harnessweaver as hw
from dashboard.core.accounts import Account, full_name_of, name_of
from dashboard.tenancy.access import VISITOR_PREFIX, Actor
from dashboard.tenancy.holdings import Holder, holdings_of, working_key
from dashboard.tenancy.keys import digest_of
from dashboard.tenancy.models import Principal, Tenant

SESSION_TENANT = "tenant"

P = ParamSpec("P")
R = TypeVar("R")


class ActorRequest(HttpRequest):
    """The type of the request inside a `signed_in` view."""

    actor: Actor
    user: Account


def actor_for_principal(principal: Principal) -> Actor:
    """Makes one query, provided that the principal was loaded with its tenant."""
    names = (principal.name, principal.display_name, principal.tenant.slug, principal.tenant.name)
    return _actor_of(Holder(principal.attrs, *names, holdings_of(principal.pk)))


def actor_for_user(user: Account | AnonymousUser, tenant: str | None = None) -> Actor | None:
    """The person in that tenant, or in the first of theirs if none is named."""
    if not isinstance(user, Account) or not user.is_active:
        return None
    memberships = user.principals.filter(is_active=True).select_related("tenant").order_by("id")
    tenants = Tenant.objects.all()
    if tenant is not None:
        memberships, tenants = memberships.filter(tenant__slug=tenant), tenants.filter(slug=tenant)
    if principal := memberships.first():
        return replace(
            actor_for_principal(principal), username=name_of(user), is_superuser=user.is_superuser
        )
    if user.is_superuser and (visited := tenants.first()):
        return Actor(
            tenant=visited.slug,
            tenant_name=str(visited),
            principal=hw.Principal(id=f"{VISITOR_PREFIX}{name_of(user)}"),
            display_name=full_name_of(user),
            username=name_of(user),
            is_superuser=True,
        )
    return None


def actor_for_request(request: HttpRequest) -> Actor | None:
    """Also None if the user no longer belongs to the session's tenant and must choose another."""
    actor = actor_for_user(request.user, request.session.get(SESSION_TENANT))
    return actor and replace(actor, session_key=request.session.session_key)


def actor_for_key(key: str) -> Actor | None:
    """A key carries its principal's grants, and never a superuser's powers."""
    return _actor_for_key("digest", digest_of(key))


def actor_for_socket(scope: Mapping[str, Any]) -> Actor | None:
    headers = {name: value.decode("latin-1") for name, value in scope.get("headers", ())}
    scheme, _, key = headers.get(b"authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return actor_for_key(key.strip())
    cookies = parse_cookie(headers.get(b"cookie", ""))
    return actor_for_request(_request_in_session(cookies.get(settings.SESSION_COOKIE_NAME)))


def refreshed(actor: Actor) -> Actor | None:
    """The actor with current grants, or None once their key, session or membership is gone."""
    if actor.key_id is not None:
        return _actor_for_key("id", actor.key_id)
    if actor.session_key is not None:
        current = actor_for_user(_request_in_session(actor.session_key).user, actor.tenant)
        return current and replace(current, session_key=actor.session_key)
    principals = Principal.objects.filter(tenant__slug=actor.tenant, name=actor.id, is_active=True)
    principal = principals.select_related("tenant").first()
    return actor_for_principal(principal) if principal else None


def display_names(tenant: str, ids: Iterable[str]) -> dict[str, str]:
    """A name for every id: the id itself where there is no better one."""
    names = {name: name for name in ids}
    named = Principal.objects.filter(tenant__slug=tenant, name__in=names).exclude(display_name="")
    return names | dict(named.values_list("name", "display_name"))


def display_name(tenant: str, principal_id: str) -> str:
    return display_names(tenant, [principal_id])[principal_id]


def ids_named(tenant: str, text: str) -> list[str]:
    """The ids that a person means by typing an id, or a name as `display_names` gives it."""
    names = dict(Principal.objects.filter(tenant__slug=tenant).values_list("name", "display_name"))
    if text in names:
        return [text]
    # Compared here, because SQLite ignores the case of ASCII letters only.
    typed = _folded(text)
    return [text, *(name for name in names if typed in (_folded(name), _folded(names[name])))]


def _folded(name: str) -> list[str]:
    return name.casefold().split() or [name]


def signed_in(
    view: Callable[Concatenate[ActorRequest, P], R],
) -> Callable[Concatenate[HttpRequest, P], R]:
    """Set `request.actor` for a sync or an async view, or send the visitor to sign in."""
    call = cast(Callable[..., Any], view)

    async def in_async_view(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
        return await sync_to_async(admit)(request) or await call(request, *args, **kwargs)

    def in_sync_view(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
        return admit(request) or call(request, *args, **kwargs)

    wrapper: Any = in_async_view if iscoroutinefunction(view) else in_sync_view
    return cast(Callable[Concatenate[HttpRequest, P], R], wraps(view)(wrapper))


def admit(request: HttpRequest) -> HttpResponse | None:
    """Set `request.actor`, or return the redirect that leads to having one."""
    if actor := actor_for_request(request):
        cast(ActorRequest, request).actor = actor
        return None
    page = "switch-tenant" if request.user.is_authenticated else "sign-in"
    return HttpResponseRedirect(reverse(page, query={"next": request.get_full_path()}))


def _actor_for_key(column: Literal["digest", "id"], value: str | int) -> Actor | None:
    if (found := working_key(column, value)) is None:
        return None
    key_id, holder = found
    return _actor_of(holder, key_id)


def _actor_of(holder: Holder, key_id: int | None = None) -> Actor:
    roles, grants = holder.holdings
    return Actor(
        tenant=holder.tenant,
        tenant_name=holder.tenant_name or holder.tenant,
        principal=hw.Principal(id=holder.name, roles=roles, attrs=holder.attrs),
        display_name=holder.display_name or holder.name,
        grants=grants,
        key_id=key_id,
    )


def _request_in_session(session_key: str | None) -> HttpRequest:
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    request.user = get_user(request)
    return request
