"""Signing in, passwords, and choosing a tenant."""

from typing import Any, cast

from axes.utils import reset as lift_lockout
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from dashboard.core.accounts import EMAIL_FIELD, Account, account_named, name_of
from dashboard.tenancy.actors import ActorRequest, actor_for_request, actor_for_user
from dashboard.tenancy.models import Tenant
from dashboard.tenancy.sessions import DISABLED_ACCOUNT, client_address, enter, record_for_account


class SignInForm(AuthenticationForm):
    def get_invalid_login_error(self) -> ValidationError:
        """Only someone who knows an account's password learns that it is disabled."""
        account = account_named(self.cleaned_data["username"])
        # During a lockout, axes replaces this page with its own, so guessing is limited as usual.
        if (
            account
            and not account.is_active
            and account.check_password(self.cleaned_data["password"])
        ):
            return ValidationError(DISABLED_ACCOUNT)
        return super().get_invalid_login_error()


class SignIn(auth.LoginView):
    form_class = SignInForm
    template_name = "registration/sign_in.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(single_sign_on=settings.SINGLE_SIGN_ON, **kwargs)

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        return super().form_valid(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        # axes counts no attempt during a lockout, and so a lockout can't flood the trail.
        failures = getattr(self.request, "axes_failures_since_start", 0)
        # Names that belong to nobody stay out of the trail: they are often mistyped passwords.
        name = form.cleaned_data.get("username")
        if failures and name and (user := account_named(name)):
            outcome = "locked_out" if failures >= settings.AXES_FAILURE_LIMIT else "sign_in_failed"
            record_for_account(user, f"account.{outcome}", address=client_address(self.request))
        return super().form_invalid(form)


class PasswordChange(auth.PasswordChangeView):
    template_name = "registration/password_change.html"
    success_url = reverse_lazy("password-change")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        _show_navigation(self.request)
        return super().get_context_data(single_sign_on=settings.SINGLE_SIGN_ON, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        with transaction.atomic():
            response = super().form_valid(form)
            record_for_account(form.user, "account.password_changed")
        messages.success(self.request, "Password changed. Your other sessions are signed out.")
        return response


class PasswordReset(auth.PasswordResetView):
    template_name = "registration/password_reset.html"
    email_template_name = "registration/password_reset_email.txt"
    subject_template_name = "registration/password_reset_subject.txt"
    success_url = reverse_lazy("sign-in")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(can_send=_can_send_links(), **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        if not _can_send_links():
            return self.form_invalid(form)
        messages.success(self.request, "If an account has that address, a link is on its way.")
        return super().form_valid(form)


class PasswordResetConfirm(auth.PasswordResetConfirmView):
    template_name = "registration/password_reset_confirm.html"
    success_url = reverse_lazy("sign-in")

    def form_valid(self, form: Any) -> HttpResponse:
        with transaction.atomic():
            response = super().form_valid(form)
            lift_lockout(username=name_of(form.user))
            record_for_account(form.user, "account.password_reset")
        messages.success(self.request, "Password set. Sign in with it.")
        return response


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def switch_tenant(request: HttpRequest) -> HttpResponse:
    """Needs only a login, because users who have lost their current tenant are sent here."""
    user = cast(Account, request.user)
    tenants = Tenant.objects.all()
    if not user.is_superuser:
        tenants = tenants.filter(principals__user=user, principals__is_active=True)
    destination = request.POST.get("next") or request.GET.get("next")
    if not url_has_allowed_host_and_scheme(destination, allowed_hosts=None):
        destination = None
    if request.method != "POST":
        _show_navigation(request)
        disabled_in = Tenant.objects.filter(principals__user=user).exclude(pk__in=tenants)
        context = {"tenants": tenants, "disabled_in": disabled_in, "next": destination}
        return render(request, "tenancy/switch_tenant.html", context)
    slug = request.POST.get("tenant", "")
    actor = None if "\0" in slug else actor_for_user(user, slug)
    if actor is None:
        raise Http404
    enter(request, actor)
    return redirect(destination or settings.LOGIN_REDIRECT_URL)


def _can_send_links() -> bool:
    return bool(settings.EMAIL_IS_SET_UP and EMAIL_FIELD)


def _show_navigation(request: HttpRequest) -> None:
    if actor := actor_for_request(request):
        cast(ActorRequest, request).actor = actor
