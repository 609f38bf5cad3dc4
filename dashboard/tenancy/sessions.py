"""Entering a tenant, and the audit entries for signing in and out."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest
from django.http.request import split_domain_port
from django.middleware.csrf import rotate_token

from dashboard.audit.trail import INSTALLATION, record
from dashboard.core.accounts import Account, name_of
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import SESSION_TENANT, actor_for_request, actor_for_user
from dashboard.tenancy.models import Tenant

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"
DISABLED_ACCOUNT = "This account is disabled. A superuser can enable it again."


def client_address(request: HttpRequest) -> str | None:
    """Behind the proxy, the address that the proxy itself appended; earlier ones can be forged."""
    forwarded = request.headers.get("X-Forwarded-For") if settings.SECURE_PROXY_SSL_HEADER else None
    address = forwarded.rpartition(",")[2].strip() if forwarded else request.META.get("REMOTE_ADDR")
    # Some proxies add the client's port, as in 192.0.2.1:5040 or [2001:db8::1]:5040.
    for candidate in (address, split_domain_port(address or "")[0].strip("[]")):
        with suppress(ValueError):
            return str(ip_address(candidate or ""))
    return None


def enter(request: HttpRequest, actor: Actor, action: str = "tenant.entered") -> None:
    request.session[SESSION_TENANT] = actor.tenant
    # A new CSRF token stops a form that is open in another tab from acting on the wrong tenant.
    rotate_token(request)
    record(actor.tenant, actor.id, action, actor.id, {"address": client_address(request)})


@transaction.atomic
def record_for_account(user: Account, action: str, **details: object) -> None:
    """Record the action in each of the account's tenants, under the id that it has there."""
    record(INSTALLATION, name_of(user), action, name_of(user), details)
    for tenant, name in user.principals.order_by("tenant__slug").values_list(
        "tenant__slug", "name"
    ):
        record(tenant, name, action, name, details)


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, user: Account, **kwargs: Any) -> None:
    if user.is_superuser and not Tenant.objects.exists():
        # Every page needs a current tenant, even the page that adds the first one.
        Tenant.objects.get_or_create(slug="default", defaults={"name": "Default"})
    if actor := actor_for_user(user):
        enter(request, actor, "account.signed_in")
    else:
        record_for_account(user, "account.signed_in", address=client_address(request))


@receiver(user_logged_out)
def _signed_out(request: HttpRequest, user: Account | None, **kwargs: Any) -> None:
    if user is not None and (actor := actor_for_request(request)):
        record(actor.tenant, actor.id, "account.signed_out", actor.id)
