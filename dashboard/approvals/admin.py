from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html

from dashboard.approvals.models import Request
from dashboard.core.pages.admin_columns import moment_column, status_column
from dashboard.tenancy.scoped_admin import ReadOnlyAdmin


@admin.register(Request)
class RequestAdmin(ReadOnlyAdmin):
    """Leaves out the call's arguments, which only those who may answer the request can see."""

    list_display = ["approval_id", "task", "tool", "state", "person", "asked"]
    person_field = "requested_by"
    list_filter = ["status"]
    search_fields = ["approval_id__exact", "run__run_id__exact"]
    search_help_text = "The whole id of a request or of its run."
    ordering = ["-requested_at"]
    show_full_result_count = False
    readonly_fields = ["page", "asked", "expires", "closed"]
    fieldsets = [
        (None, {"fields": ["page", "run", "app", "task", "tool", "kind", "risk"]}),
        ("People", {"fields": ["requested_by", "approver_role", "answered_by"]}),
        ("State", {"fields": ["status", "asked", "expires", "closed"]}),
    ]

    state = status_column
    asked = moment_column("requested_at", "Asked")
    expires = moment_column("expires_at", "Expires")
    closed = moment_column("resolved_at", "Closed")

    @admin.display(description="Request")
    def page(self, row: Request) -> str:
        return format_html(
            '<a class="link" href="{}">{}</a>', reverse("approval", args=[row.pk]), row.pk
        )
