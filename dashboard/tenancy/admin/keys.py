from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html

from dashboard.core.pages.templatetags.pages import badge, when
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey
from dashboard.tenancy.once import note_sent, was_sent
from dashboard.tenancy.scoped_admin import TenantScopedAdmin, actor_of


@admin.register(ApiKey)
class ApiKeyAdmin(TenantScopedAdmin):
    """A key is made and revoked, and never edited or deleted."""

    tenant_lookup = "principal__tenant__slug"
    list_display = ("key", "holder", "label", "standing", "last_use", "expiry", "revoke")
    list_display_links = None
    list_filter = ("principal",)
    list_select_related = ("principal__user",)
    search_fields = ("prefix", "label", "principal__name", "principal__display_name")
    fields = ("principal", "label", "expires_at")
    hints = {
        "principal": "The key acts as them, with their roles and grants.",
        "expires_at": "In UTC. Without one, it works until it is revoked.",
    }

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_delete_permission = has_change_permission

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        if was_sent(request):
            self.message_user(
                request,
                "That key was made already, and can't be shown again. "
                "If you didn't copy it, revoke it and make another.",
                messages.WARNING,
            )
            return redirect("admin:tenancy_apikey_changelist")
        return super().add_view(request, form_url, extra_context)

    def save_row(self, request: HttpRequest, form: Any) -> None:
        form.instance.secret = issue_key(form.instance, by=actor_of(request).id)
        note_sent(request)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        """Show the secret in this response, because a flash message would store it in between."""
        return render(request, "tenancy/new_key.html", {"key": obj, "secret": obj.secret})

    @admin.display(ordering="prefix")
    def key(self, key: ApiKey) -> str:
        return format_html("<code>{}</code>", key)

    @admin.display(description="Principal", ordering="principal__name")
    def holder(self, key: ApiKey) -> str:
        return key.principal.label

    @admin.display(description="Status")
    def standing(self, key: ApiKey) -> str:
        return badge("done" if key.works else key.status, key.status.capitalize())

    @admin.display(ordering="last_used_at")
    def last_use(self, key: ApiKey) -> str:
        return when(key.last_used_at) if key.last_used_at else "Never"

    @admin.display(description="Expires", ordering="expires_at")
    def expiry(self, key: ApiKey) -> str:
        return when(key.expires_at) if key.expires_at else "Never"

    @admin.display(description="Action")
    def revoke(self, key: ApiKey) -> str:
        if key.status in ("expired", "revoked"):
            return ""
        return format_html(
            '<button class="button small danger" formaction="{}" aria-label="Revoke {}">'
            "Revoke</button>",
            reverse("key-revoke", args=[key.pk]),
            key,
        )
