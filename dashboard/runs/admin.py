from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html

from dashboard.core.pages.admin_columns import moment_column, status_column
from dashboard.runs.models import Run
from dashboard.tenancy.scoped_admin import ReadOnlyAdmin


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    """Leaves out inputs and outputs, because a grant of `manage` doesn't include `view`."""

    list_display = ["run_id", "task", "person", "state", "cause", "hold", "started"]
    list_filter = ["status"]
    search_fields = ["run_id__exact"]
    search_help_text = "A run's whole id."
    ordering = ["-created_at", "-run_id"]
    show_full_result_count = False
    readonly_fields = ["page", "started", "updated", "ended"]
    fieldsets = [
        (None, {"fields": ["page", "app", "task", "task_version", "principal", "parent_run_id"]}),
        ("State", {"fields": ["status", "cause", "hold", "started", "updated", "ended"]}),
        ("Usage", {"fields": ["input_tokens", "output_tokens", "cost_usd"]}),
        ("Runtime", {"fields": ["resumable", "recorded", "cancel_requested", "fence", "commits"]}),
    ]

    state = status_column
    started = moment_column("created_at", "Started")
    updated = moment_column("updated_at", "Updated")
    ended = moment_column("ended_at", "Ended")

    @admin.display(description="Run")
    def page(self, run: Run) -> str:
        return format_html(
            '<a class="link" href="{}">{}</a>', reverse("run", args=[run.pk]), run.pk
        )
