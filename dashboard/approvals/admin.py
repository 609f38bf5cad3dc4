from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html

from dashboard.approvals.models import Request
from dashboard.tenancy.scoped_admin import ReadOnlyAdmin


@admin.register(Request)
class RequestAdmin(ReadOnlyAdmin):
    """Without arguments: those are for the people who may answer."""

    list_display = ["approval_id", "task", "tool", "status", "requested_by", "requested_at"]
    list_filter = ["status"]
    search_fields = ["approval_id__exact", "run__run_id__exact"]
    search_help_text = "The whole id of a request or of its run."
    ordering = ["-requested_at"]
    show_full_result_count = False
    readonly_fields = ["page"]
    fields = [
        ("page", "run"),
        ("app", "task", "tool"),
        ("kind", "risk", "approver_role"),
        ("status", "requested_by", "answered_by"),
        ("requested_at", "expires_at", "resolved_at"),
    ]

    @admin.display(description="Request")
    def page(self, row: Request) -> str:
        return format_html('<a href="{}">{}</a>', reverse("approval", args=[row.pk]), row.pk)
