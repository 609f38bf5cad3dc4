from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.core.pages.admin_columns import moment_column
from dashboard.knowledge.forms import DocumentForm
from dashboard.knowledge.models import Document, MemoryEntry
from dashboard.tenancy.scoped_admin import ReadOnlyAdmin, TenantScopedAdmin


@admin.register(Document)
class DocumentAdmin(TenantScopedAdmin):
    form = DocumentForm
    fieldsets = (
        (None, {"fields": ("title", "upload", "body")}),
        ("Who may see it", {"fields": ("roles", "principals")}),
        ("How tasks find it", {"fields": ("collection", "slug")}),
    )
    list_display = ("title", "slug", "collection", "visible_to", "passage_count", "updated")
    list_filter = ("collection",)
    ordering = ("title",)
    search_fields = ("title", "slug")
    unaudited_fields = ("body",)

    updated = moment_column("updated_at", "Updated")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        documents = super().get_queryset(request).defer("body")
        counted: QuerySet[Any] = documents.annotate(passage_count=Count("passages"))
        return counted

    @admin.display(description="Visible to")
    def visible_to(self, document: Document) -> str:
        named = [*(f"role {role}" for role in document.roles), *document.principals]
        return ", ".join(named) or "Everyone"

    @admin.display(description="Passages", ordering="passage_count")
    def passage_count(self, document: Any) -> int:
        return int(document.passage_count)


@admin.register(MemoryEntry)
class MemoryEntryAdmin(ReadOnlyAdmin):
    """Only runs write memory entries, but an administrator may delete them."""

    fields = ("principal", "task", "key", "value", "expires")
    readonly_fields = ("expires",)
    list_display = ("key", "principal", "task", "expires")
    ordering = ("principal", "task", "key")
    search_fields = ("principal", "task", "key")
    unaudited_fields = ("key", "value")

    expires = moment_column("expires_at", "Expires")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request, obj)

    def response_delete(self, request: HttpRequest, obj_display: str, obj_id: Any) -> HttpResponse:
        """Django would lead someone who can't change rows to the admin's first page."""
        super().response_delete(request, obj_display, obj_id)
        return redirect("admin:knowledge_memoryentry_changelist")
