"""The admin site. It shows the tenant that the visitor is in, to that tenant's administrators."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from dashboard.tenancy.access import Action, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from dashboard.tenancy.admin_menu import menu
from dashboard.tenancy.administrators import LastAdministrator

if TYPE_CHECKING:
    from django.contrib.admin import AdminSite
else:
    from unfold.sites import UnfoldAdminSite as AdminSite


class TenantAdminSite(AdminSite):
    index_title = "Administration"

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        guarded = super().admin_view(view, cacheable)

        @wraps(guarded)
        def for_administrators(request: ActorRequest, /, *args: Any, **kwargs: Any) -> Any:
            require(request.actor, Action.MANAGE, None)
            try:
                return guarded(request, *args, **kwargs)
            except LastAdministrator as error:
                messages.error(request, error.message)
                return redirect(request.get_full_path())

        return signed_in(for_administrators)

    def has_permission(self, request: HttpRequest) -> bool:
        return hasattr(request, "actor") and request.actor.is_admin

    def index(self, request: Any, extra_context: Any = None) -> Any:
        return render(request, "admin/home.html", {"groups": menu(request)})

    # The dashboard has one page for each of these, with lockout and the audit trail behind it.

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(reverse("sign-in", query={REDIRECT_FIELD_NAME: reverse("admin:index")}))

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("password-change")
