"""The page behind an invitation's link."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.audit.trail import INSTALLATION, record
from dashboard.tenancy.actors import actor_for_user
from dashboard.tenancy.invitations import accept, invited
from dashboard.tenancy.sessions import PASSWORD_BACKEND, enter


class NewAccountForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ("username", "email")
        help_texts = {"username": "", "email": "Optional. It is used to reset your password."}


@never_cache
@sensitive_post_parameters()
def join(request: HttpRequest, secret: str) -> HttpResponse:
    principal = invited(secret)
    submitted = request.method == "POST"
    form = NewAccountForm(request.POST if submitted else None, initial={"username": principal.name})
    user = request.user if isinstance(request.user, User) else None
    if not (submitted and (user or form.is_valid())):
        context = {
            "principal": principal,
            "form": form,
            "next": request.path,
            "single_sign_on": settings.SINGLE_SIGN_ON,
        }
        return render(request, "tenancy/join.html", context)

    with transaction.atomic():
        if user is None:
            user = form.save()
            record(INSTALLATION, user.username, "account.created", user.username)
        accept(secret, user)
        if not request.user.is_authenticated:
            login(request, user, PASSWORD_BACKEND)
        elif actor := actor_for_user(user, principal.tenant.slug):
            enter(request, actor)
    return redirect(settings.LOGIN_REDIRECT_URL)
