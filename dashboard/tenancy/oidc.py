"""Single sign-on. allauth speaks OpenID Connect; this decides whose account an identity is."""

import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, path, resolve
from django.utils.text import slugify
from django.views.decorators.http import require_POST
from requests import RequestException

from dashboard.core.accounts import EMAIL_FIELD, NAME_FIELD, Account, account_named, accounts
from dashboard.tenancy.enrolment import new_account, save_account
from dashboard.tenancy.invitations import invited
from dashboard.tenancy.models import Identity
from dashboard.tenancy.sessions import DISABLED_ACCOUNT, PASSWORD_BACKEND, record_for_account
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import NotFound

logger = logging.getLogger(__name__)

_FAILED = "Single sign-on didn't complete. Try again, or sign in with a password."


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Ends every sign-in itself, so allauth's own sign-up and account pages aren't needed."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        with transaction.atomic():
            response = _sign_in(request, sociallogin)
        raise ImmediateHttpResponse(response)

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Any = None, **details: Any
    ) -> NoReturn:
        raise ImmediateHttpResponse(_failure(request, exception))


def _sign_in(request: HttpRequest, attempt: Any) -> HttpResponse:
    received = attempt.account.extra_data
    token = received.get("id_token", {})
    # Only the ID token is checked against the issuer, so the user's details must be of its subject.
    if str(token.get("sub")) != attempt.account.uid:
        return _failure(request, None)
    claims = received.get("userinfo", {}) | token
    identity = {"issuer": token["iss"], "subject": attempt.account.uid}
    known = accounts().filter(identities__in=Identity.objects.filter(**identity)).first()
    user: Account | None
    if attempt.state.get("process") == "connect" and isinstance(request.user, Account):
        if known and known != request.user:
            messages.error(request, "That identity belongs to another account.")
            return redirect("password-change")
        user = request.user
    else:
        user = known or _awaiting(claims) or _for_invitation(attempt, claims)
    if user is None or not user.is_active:
        messages.error(request, DISABLED_ACCOUNT if user else _why_unknown(claims))
        return redirect("sign-in")
    if not known:
        user.identities.filter(issuer=token["iss"]).delete()
        user.identities.create(**identity)
        record_for_account(user, "account.linked", issuer=token["iss"])
    login(request, user, PASSWORD_BACKEND)
    return redirect(attempt.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL)


def _awaiting(claims: JsonObject) -> Account | None:
    """An account that a superuser made for this address, and that nobody can sign in to yet.

    Other accounts' addresses are unverified. Someone could enter a colleague's address in order to
    have that colleague signed in to the wrong account.
    """
    if not (EMAIL_FIELD and _has_verified_address(claims)):
        return None
    addressed = accounts().filter(**{f"{EMAIL_FIELD}__iexact": claims["email"]})
    unlinked = addressed.exclude(identities__issuer=claims["iss"])
    matches = [user for user in unlinked if not user.has_usable_password()]
    return matches[0] if len(matches) == 1 else None


def _has_verified_address(claims: JsonObject) -> bool:
    # Microsoft Entra never sends `email_verified`. Its optional claim `xms_edov` stands for it.
    said = claims.get("email_verified", claims.get("xms_edov", settings.OIDC_TRUSTS_EMAIL))
    return bool(claims.get("email")) and str(said).lower() in ("true", "1")


def _why_unknown(claims: JsonObject) -> str:
    if claims.get("email") and not _has_verified_address(claims):
        return (
            "That identity has no account here. The provider didn't say that its address is "
            "verified, so no account was looked for by address. Ask for an invitation."
        )
    return "That identity has no account here. Ask for an invitation."


def _for_invitation(attempt: Any, claims: JsonObject) -> Account | None:
    """A new account, for someone who came from a valid invitation and goes back to it."""
    with suppress(Resolver404, NotFound, ValidationError):
        origin = resolve(attempt.state.get("next") or "")
        if origin.url_name == "join":
            account = new_account(_free_name(invited(origin.kwargs["secret"]).name, claims))
            save_account(account)
            return account
    return None


def _free_name(principal: str, claims: JsonObject) -> str:
    if NAME_FIELD == EMAIL_FIELD:
        # An address that nobody vouches for must not become the name that someone is known by.
        return str(claims["email"]) if _has_verified_address(claims) else ""
    stem = slugify(principal)[:100] or "person"
    names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    return next(name for name in names if account_named(name) is None)


def _failure(request: HttpRequest, cause: Exception | None) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", type(cause).__name__ if cause else "refused")
    messages.error(request, _FAILED)
    return redirect("sign-in")


def _surviving_outages(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """allauth doesn't catch a failure to fetch the provider's configuration, so this does."""

    def guarded(request: HttpRequest, provider_id: str) -> HttpResponse:
        try:
            return view(request, provider_id)
        except RequestException as error:
            return _failure(request, error)

    return guarded


urlpatterns = [
    path(
        "sign-in/<slug:provider_id>/",
        require_POST(_surviving_outages(views.login)),
        name="openid_connect_login",
    ),
    path(
        "sign-in/<slug:provider_id>/callback/",
        _surviving_outages(views.callback),
        name="openid_connect_callback",
    ),
]
