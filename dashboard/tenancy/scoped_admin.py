"""Base classes for the admin: confined to the current tenant, and written to the audit trail."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.db.models import Model, QuerySet
from django.forms import BaseInlineFormSet, ModelForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard.audit.changes import audited_change, record_deletion
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.models import Tenant

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    from unfold.admin import ModelAdmin


def actor_of(request: HttpRequest) -> Actor:
    return cast(ActorRequest, request).actor


class AuditedAdmin(ModelAdmin):
    """Open to the tenant's administrators. Its history is the audit trail."""

    # Fields that the trail names when they change, without their values.
    unaudited_fields: tuple[str, ...] = ()
    # Help texts by field name, which replace the model's own.
    hints: Mapping[str, str] = {}
    warn_unsaved_form = True

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name in self.hints:
            kwargs["help_text"] = self.hints[db_field.name]
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def audit_tenant(self, request: HttpRequest, obj: Any) -> str:
        return actor_of(request).tenant

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor_of(request).is_admin

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        tenant, actor = self.audit_tenant(request, obj), actor_of(request)
        with audited_change(tenant, actor.id_in(tenant), obj, self.unaudited_fields):
            super().save_model(request, obj, form, change)
            form.save_m2m()

    def save_formset(
        self,
        request: HttpRequest,
        form: Any,
        formset: "BaseInlineFormSet[Any, Any, Any]",
        change: bool,
    ) -> None:
        tenant, actor = self.audit_tenant(request, form.instance), actor_of(request)
        for row in formset.save(commit=False):
            with audited_change(tenant, actor.id_in(tenant), row):
                row.save()
        formset.save_m2m()
        for row in formset.deleted_objects:
            record_deletion(tenant, actor.id_in(tenant), row)
            row.delete()

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """Django's own log knows no tenants, so it stays empty."""

    log_change = log_addition

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> Any:
        for obj in queryset:
            tenant = self.audit_tenant(request, obj)
            record_deletion(tenant, actor_of(request).id_in(tenant), obj, self.unaudited_fields)

    def response_action(self, *args: Any, **kwargs: Any) -> Any:
        with transaction.atomic():
            return super().response_action(*args, **kwargs)

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        obj = self.find(request, object_id)
        query = {"target": str(obj), "chain": self.audit_tenant(request, obj)}
        return redirect(reverse("audit", query=query))

    def find(self, request: HttpRequest, object_id: str) -> Any:
        """For custom views: the object, if this visitor's list would show it."""
        obj = self.get_object(request, unquote(object_id))
        if obj is None or not self.has_view_permission(request, obj):
            raise Http404
        return obj


class TenantScopedAdmin(AuditedAdmin):
    """Lists, choices, filters and autocomplete hold the current tenant's rows only.

    The model has a `tenant`, either a Tenant or its slug, which is filled in and never shown.
    Otherwise set `tenant_lookup` to the path from the model to the slug.
    """

    tenant_lookup: str | None = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        lookup = self.tenant_lookup or ("tenant__slug" if self._links_to_tenant else "tenant")
        return super().get_queryset(request).filter(**{lookup: actor_of(request).tenant})

    def get_exclude(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*(super().get_exclude(request, obj) or ()), "tenant"]

    def get_field_queryset(self, db: str | None, db_field: Any, request: Any) -> Any:
        if not self.admin_site.is_registered(db_field.related_model):
            return super().get_field_queryset(db, db_field, request)
        return self.admin_site.get_model_admin(db_field.related_model).get_queryset(request)

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        relations = [field.name for field in self.opts.get_fields() if field.is_relation]
        return [
            (entry, admin.RelatedOnlyFieldListFilter) if entry in relations else entry
            for entry in super().get_list_filter(request)
        ]

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> "type[ModelForm[Any]]":
        form: Any = super().get_form(request, obj, change, **kwargs)
        if self.tenant_lookup:
            return cast("type[ModelForm[Any]]", form)
        slug, linked = actor_of(request).tenant, self._links_to_tenant

        class InTenant(form):  # type: ignore[misc]
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                if self.is_bound:
                    self.instance.tenant = Tenant.objects.get(slug=slug) if linked else slug

            def _get_validation_exclusions(self) -> set[str]:
                # Validate the hidden tenant too, or breaking a per-tenant unique constraint would
                # give a 500 instead of a form error.
                return set(super()._get_validation_exclusions()) - {"tenant"}

        return InTenant

    @property
    def _links_to_tenant(self) -> bool:
        return bool(self.opts.get_field("tenant").is_relation)


class ReadOnlyAdmin(TenantScopedAdmin):
    """For rows that the runtime owns."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
