"""Tenants and accounts, which only superusers see more than one of."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from axes.utils import reset as lift_lockout
from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from dashboard.audit.trail import INSTALLATION, record
from dashboard.core.accounts import EMAIL_FIELD, FORM_FIELDS, NAME_FIELD, Account, accounts, name_of
from dashboard.core.pages.admin_columns import moment_column
from dashboard.tenancy.administrators import keeping_administrators
from dashboard.tenancy.models import Tenant
from dashboard.tenancy.scoped_admin import AuditedAdmin, actor_of

if TYPE_CHECKING:
    UserAdmin = auth_admin.UserAdmin[Account]
else:
    UserAdmin = auth_admin.UserAdmin

# Django's groups and permissions decide nothing here.
admin.site.unregister(Group)
# Nor do allauth's tables or the job queue, whose pages span tenants and would leave no audit entry.
for config in apps.get_app_configs():
    if config.name in ("allauth.account", "allauth.socialaccount", "procrastinate.contrib.django"):
        import_module(f"{config.name}.admin")
        admin.site.unregister(filter(admin.site.is_registered, config.get_models()))

# The dashboard calls Django's users "accounts", so the admin's headings should too.
Account._meta.verbose_name, Account._meta.verbose_name_plural = "account", "accounts"
apps.get_app_config("auth").verbose_name = "Installation"

_NAMES = tuple(name for name in FORM_FIELDS if name in (NAME_FIELD, EMAIL_FIELD))
# These may hold anything, secrets included, so their values stay out of the audit trail.
_PROJECTS_OWN = {field.name for field in Account._meta.fields}.difference(
    _NAMES, (field.name for field in User._meta.fields)
)


@admin.register(Tenant)
class TenantAdmin(AuditedAdmin):
    list_display = ("slug", "name", "retention_days", "max_running_runs", "enter")
    search_fields = ("slug", "name")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        actor, tenants = actor_of(request), super().get_queryset(request)
        return tenants if actor.is_superuser else tenants.filter(slug=actor.tenant)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # The cap keeps one tenant from crowding out the others, so only a superuser may change it.
        capped = [] if actor_of(request).is_superuser else ["max_running_runs"]
        return ["slug", *capped] if obj else []

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["slug", "name", "retention_days", "max_running_runs"]

    def audit_tenant(self, request: HttpRequest, obj: Any) -> str:
        return str(obj.slug)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Never: the next tenant with the same id would inherit its runs and audit trail."""
        return False

    @admin.display(description="Action")
    def enter(self, tenant: Tenant) -> str:
        return format_html(
            '<button class="button small" formaction="{}" name="tenant" value="{}">Enter</button>',
            reverse("switch-tenant", query={"next": reverse("admin:index")}),
            tenant.slug,
        )


class AccountAdmin(AuditedAdmin, UserAdmin):
    """TenantAdminConfig registers this, once every app has had its say."""

    form, add_form = UserChangeForm, UserCreationForm
    change_password_form = AdminPasswordChangeForm
    list_display = (*_NAMES, "tenants", "is_superuser", "is_active", "signed_in")
    signed_in = moment_column("last_login", "Last sign-in")
    list_filter = ("is_superuser", "is_active")
    search_fields = _NAMES
    ordering = (NAME_FIELD,)
    fieldsets = [
        (None, {"fields": [NAME_FIELD, "password", *FORM_FIELDS[1:], "is_active", "is_superuser"]})
    ]
    add_fieldsets = [
        (None, {"fields": [*FORM_FIELDS, "usable_password", "password1", "password2"]})
    ]
    filter_horizontal = ()
    unaudited_fields = ("password", *_PROJECTS_OWN)
    actions = ("unlock",)
    hints = {
        EMAIL_FIELD or "email": "For password resets and single sign-on.",
        "is_active": "Switched off, they can't sign in or use a key in any tenant.",
        "is_superuser": "Can enter every tenant, and manages accounts and the baseline.",
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request).prefetch_related("principals__tenant")
        return rows if actor_of(request).is_superuser else rows.none()

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [NAME_FIELD] if obj else []

    def audit_tenant(self, request: HttpRequest, obj: Any) -> str:
        return INSTALLATION

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor_of(request).is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @transaction.atomic
    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        before = self.find(request, id)
        if request.POST.get("usable_password") == "false":
            _require_another_way_in(request, before)
        response = super().user_change_password(request, id, form_url)
        if self.find(request, id).password != before.password:
            lift_lockout(username=name_of(before))
            _record(request, "account.password_set", before)
        return response

    @admin.action(description="Lift the sign-in lockout")
    def unlock(self, request: HttpRequest, chosen: QuerySet[Account]) -> None:
        for account in chosen:
            lift_lockout(username=name_of(account))
            _record(request, "account.unlocked", account)
        self.message_user(request, "They can try again now.")

    def tenants(self, account: Account) -> str:
        return ", ".join(principal.tenant.slug for principal in account.principals.all())


def _require_another_way_in(request: HttpRequest, account: Account) -> None:
    """Tries out taking the password away, since Django's view announces success as it saves."""
    with transaction.atomic():
        with keeping_administrators(actor_of(request)):
            accounts().filter(pk=account.pk).update(password=make_password(None))
            _record(request, "account.password_set", account)
        transaction.set_rollback(True)


def _record(request: HttpRequest, action: str, account: Account) -> None:
    record(INSTALLATION, actor_of(request).id_in(INSTALLATION), action, name_of(account))
