from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.core.pages.admin_columns import moment_column
from dashboard.core.served import runtimes
from dashboard.knowledge.forms import DocumentForm
from dashboard.knowledge.models import Document, MemoryEntry
from dashboard.knowledge.providers import DocumentsConfig
from dashboard.tenancy.actors import display_names
from dashboard.tenancy.scoped_admin import ReadOnlyAdmin, TenantScopedAdmin, actor_of
from harnessweaver.support.problems import suggest


def _searched_collections() -> list[str]:
    sources = (
        source for runtime in runtimes().values() for source in runtime.spec.context.values()
    )
    ours = (source.model_dump() for source in sources if source.use == "django.documents")
    return sorted({settings.get("collection", DocumentsConfig().collection) for settings in ours})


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

    def suggestions(self) -> dict[str, list[str]]:
        return {"collections": _searched_collections()}

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        form.tenant = actor_of(request).tenant
        return form

    def save_row(self, request: HttpRequest, form: Any) -> None:
        super().save_row(request, form)
        if (collection := form.instance.collection) not in (searched := _searched_collections()):
            warning = f"No app that is served here searches the collection “{collection}”."
            self.message_user(request, warning + suggest(collection, searched), messages.WARNING)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        documents = super().get_queryset(request).defer("body")
        counted: QuerySet[Any] = documents.annotate(passage_count=Count("passages"))
        return counted

    @admin.display(description="Visible to")
    def visible_to(self, document: Document) -> str:
        people = display_names(document.tenant, document.principals).values()
        named = [*(f"role {role}" for role in document.roles), *people]
        return ", ".join(named) or "Everyone"

    @admin.display(description="Passages", ordering="passage_count")
    def passage_count(self, document: Any) -> int:
        return int(document.passage_count)


@admin.register(MemoryEntry)
class MemoryEntryAdmin(ReadOnlyAdmin):
    """Only runs write memory entries, but an administrator may delete them."""

    fields = ("principal", "end_user", "task", "key", "value", "expires")
    readonly_fields = ("expires",)
    list_display = ("key", "person", "end_user", "task", "expires")
    ordering = ("principal", "task", "key")
    search_fields = ("principal", "person_name", "end_user", "task", "key")
    unaudited_fields = ("key", "value", "end_user")

    expires = moment_column("expires_at", "Expires")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request, obj)

    def response_delete(self, request: HttpRequest, obj_display: str, obj_id: Any) -> HttpResponse:
        """Django would lead someone who can't change rows to the admin's first page."""
        super().response_delete(request, obj_display, obj_id)
        return redirect("admin:knowledge_memoryentry_changelist")
