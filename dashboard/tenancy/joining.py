"""The page behind an invitation's link."""

from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.audit.trail import INSTALLATION, record
from dashboard.core.accounts import EMAIL_FIELD, FORM_FIELDS, NAME_FIELD, Account, accounts, name_of
from dashboard.tenancy.actors import actor_for_user
from dashboard.tenancy.invitations import accept, invited
from dashboard.tenancy.sessions import PASSWORD_BACKEND, enter


class NewAccountForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = Account
        fields = FORM_FIELDS
        help_texts = {NAME_FIELD: ""}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if email := self.fields.get(EMAIL_FIELD or ""):
            optional = "" if email.required else "Optional. "
            email.help_text = f"{optional}It is used to reset your password."

    def clean(self) -> Any:
        # Django refuses a name that differs only in case, but only in a field called `username`.
        name = self.cleaned_data.get(NAME_FIELD)
        if name and accounts().filter(**{f"{NAME_FIELD}__iexact": name}).exists():
            self.add_error(NAME_FIELD, self.instance.unique_error_message(Account, [NAME_FIELD]))
        return super().clean()


@never_cache
@sensitive_post_parameters()
def join(request: HttpRequest, secret: str) -> HttpResponse:
    principal = invited(secret)
    submitted = request.method == "POST"
    suggested = {} if NAME_FIELD == EMAIL_FIELD else {NAME_FIELD: principal.name}
    form = NewAccountForm(request.POST if submitted else None, initial=suggested)
    user = request.user if isinstance(request.user, Account) else None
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
            record(INSTALLATION, name_of(user), "account.created", name_of(user))
        accept(secret, user)
        if not request.user.is_authenticated:
            login(request, user, PASSWORD_BACKEND)
        elif actor := actor_for_user(user, principal.tenant.slug):
            enter(request, actor)
    return redirect(settings.LOGIN_REDIRECT_URL)
