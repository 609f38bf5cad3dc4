"""Principals, roles and grants."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldAdminTextareaWidget

from dashboard.core.jsontext import parse_json
from dashboard.core.pages.templatetags.pages import badge
from dashboard.core.served import served_task_names
from dashboard.tenancy.access import EVERY_TASK
from dashboard.tenancy.editing import UNAUDITED_OF_PRINCIPAL
from dashboard.tenancy.models import Grant, Principal, Role
from dashboard.tenancy.patterns import pattern_warning
from dashboard.tenancy.roles import uses_of
from dashboard.tenancy.scoped_admin import TenantScopedAdmin, actor_of
from dashboard.tenancy.stale_forms import StaleAwareForm
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.support.jsonsafe import to_json

if TYPE_CHECKING:
    TabularInline = admin.TabularInline[Any, Any]
else:
    from unfold.admin import TabularInline


class AttributesField(forms.JSONField):
    """Takes only what a policy can read and both databases can hold."""

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value or {}
        try:
            attributes = parse_json(value.strip() or "{}")
        except ValidationFailed as error:
            raise forms.ValidationError(error.message) from None
        if not isinstance(attributes, dict):
            raise forms.ValidationError('Write a JSON object, such as {"region": "EU"}.')
        return to_json(attributes)


class GrantForm(StaleAwareForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["tasks"].widget.attrs |= {"list": "served-tasks", "autocomplete": "off"}


class RoleForm(StaleAwareForm):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.pk and name != self.instance.name and (uses := uses_of(self.instance)):
            raise forms.ValidationError(
                f"This role can't be renamed, because its members would be cut off from what "
                f"knows it as {self.instance.name}: {uses}. Add a new role instead."
            )
        return name


class GrantingAdmin(TenantScopedAdmin):
    """For the pages on which grants are written. They offer the served tasks to choose from."""

    def suggestions(self) -> dict[str, list[str]]:
        return {"served-tasks": [EVERY_TASK, *served_task_names()]}

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        row = form.instance
        for grant in [row] if isinstance(row, Grant) else row.grants.all():
            if warning := pattern_warning(grant.tasks):
                self.message_user(request, warning, messages.WARNING)


class GrantInline(TabularInline):
    model = Grant
    form = GrantForm
    fields = ("action", "tasks")
    extra = 0
    hide_title = True

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """Label each field, because a screen reader doesn't take that from the column's heading."""
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field:
            field.widget.attrs["aria-label"] = field.label
        return field

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor_of(request).is_admin

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


@admin.register(Principal)
class PrincipalAdmin(GrantingAdmin):
    list_display = ("name", "display_name", "kind", "role_names", "standing", "access")
    list_filter = ("kind", "is_active", "roles")
    search_fields = ("name", "display_name")
    inlines = (GrantInline,)
    change_form_outer_before_template = "tenancy/principal_tools.html"
    unaudited_fields = UNAUDITED_OF_PRINCIPAL

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).select_related("user").prefetch_related("roles")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        fields = ["name", "kind", "display_name", "roles", "attrs", "is_active"]
        may_link = actor_of(request).is_superuser and obj and obj.kind == Principal.Kind.PERSON
        return [*fields, "user"] if may_link else fields

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name", "kind"] if obj else []

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "attrs":
            widget = UnfoldAdminTextareaWidget({"rows": 3})
            return db_field.formfield(form_class=AttributesField, widget=widget)
        if db_field.name == "roles":
            roles = self.get_field_queryset(None, db_field, request)
            hint = "" if roles.exists() else "This tenant has no roles yet."
            widget = UnfoldAdminCheckboxSelectMultipleWidget
            return db_field.formfield(queryset=roles, widget=widget, help_text=hint)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.is_erased)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Never: their waiting runs would go on, and a newcomer with the id would inherit them."""
        return False

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> Any:
        if "_save" in request.POST and "_popup" not in request.POST:
            # The next step, an invitation or a key, is on the principal's own page.
            return redirect("admin:tenancy_principal_change", obj.pk)
        return super().response_add(request, obj, post_url_continue)

    @admin.display(description="Roles")
    def role_names(self, principal: Principal) -> str:
        return ", ".join(role.name for role in principal.roles.all())

    @admin.display(description="Status")
    def standing(self, principal: Principal) -> str:
        if principal.is_erased:
            return badge("erased")
        if not principal.is_enabled:
            return badge("blocked", "Disabled")
        if principal.kind == Principal.Kind.SERVICE or principal.user_id:
            return badge("done", "Active")
        expiry = principal.invitation_expires_at
        return badge("waiting", "Invited" if expiry and expiry > timezone.now() else "To invite")

    @admin.display(description="Access")
    def access(self, principal: Principal) -> str:
        url = reverse("principal-access", args=[principal.pk])
        return format_html('<a class="link" href="{}">What may they do?</a>', url)


@admin.register(Role)
class RoleAdmin(GrantingAdmin):
    form = RoleForm
    list_display = ("name", "description", "members", "allowed")
    search_fields = ("name", "description")
    inlines = (GrantInline,)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("grants", "principals")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["held_by", "named_by"] if obj else []

    def members(self, role: Role) -> int:
        return len(role.principals.all())

    def held_by(self, role: Role) -> str:
        holders = (
            (reverse("admin:tenancy_principal_change", args=[each.pk]), each.label)
            for each in role.principals.all()
        )
        links = format_html_join(", ", '<a class="link" href="{}">{}</a>', holders)
        return links or "Nobody yet. Give it on a principal's page."

    def named_by(self, role: Role) -> str:
        return capfirst(uses_of(role)) or "No document, open request or served app."

    @admin.display(description="Grants")
    def allowed(self, role: Role) -> str:
        return ", ".join(f"{grant.action} {grant.tasks}" for grant in role.grants.all())


@admin.register(Grant)
class GrantAdmin(GrantingAdmin):
    form = GrantForm
    list_display = ("holder", "action", "pattern")
    list_filter = ("action", "role", "principal")
    list_select_related = ("role", "principal")
    search_fields = ("tasks", "role__name", "principal__name", "principal__display_name")
    hints = {
        "role": "Choose a role, to give it to all who hold that, or else one principal.",
        "action": "Run starts tasks, view reads their runs, approve answers their requests, and "
        "manage cancels, retries and pauses them. Audit reads the audit trail. "
        "None implies another.",
    }

    @admin.display(description="Given to")
    def holder(self, grant: Grant) -> str:
        return grant.principal.label if grant.principal else f"Role {grant.role}"

    @admin.display(description="Tasks", ordering="tasks")
    def pattern(self, grant: Grant) -> str:
        if pattern_warning(grant.tasks):
            return format_html("{} {}", grant.tasks, badge("warning", "Matches no served task"))
        return grant.tasks
