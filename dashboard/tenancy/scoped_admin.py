"""Base classes for the admin: confined to the current tenant, and written to the audit trail."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, cast

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.db.models import Model, OuterRef, QuerySet, Subquery
from django.forms import BaseInlineFormSet, ModelForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard.audit.changes import audited_change, row_details, target_of
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest
from dashboard.tenancy.administrators import LastAdministrator, keeping_administrators
from dashboard.tenancy.editing import record_and_delete
from dashboard.tenancy.models import Principal, Tenant
from dashboard.tenancy.stale_forms import StaleAwareForm, without_deleted_rows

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
    change_form_before_template = "admin/form_top.html"

    def suggestions(self) -> dict[str, list[str]]:
        """The page's datalists, by the id that a field's `list` attribute gives."""
        return {}

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> "type[ModelForm[Any]]":
        form: Any = super().get_form(request, obj, change=change, **kwargs)
        refusal = getattr(request, "refusal", None)

        class Guarded(form, StaleAwareForm):  # type: ignore[misc]
            def clean(self) -> Any:
                if refusal:
                    self.add_error(None, refusal)
                return super().clean()

        return Guarded

    def get_formset_kwargs(self, request: HttpRequest, obj: Any, inline: Any, prefix: str) -> Any:
        kwargs = super().get_formset_kwargs(request, obj, inline, prefix)
        if "data" in kwargs and obj.pk:
            # An inline's prefix is the name by which its parent reaches its rows.
            ids = {str(pk) for pk in getattr(obj, prefix).values_list("pk", flat=True)}
            kwargs["data"] = without_deleted_rows(kwargs["data"], prefix, ids)
        return kwargs

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> Any:
        context = {"suggestions": self.suggestions(), **(extra_context or {})}
        if request.method != "POST" or object_id is None:
            return super().changeform_view(request, object_id, form_url, context)
        with transaction.atomic():
            # Locked before it is read, so that nothing changes between the check and the save.
            if row := self.get_object(request, unquote(object_id)):
                list(self.model._base_manager.select_for_update(no_key=True).filter(pk=row.pk))
            try:
                return super().changeform_view(request, object_id, form_url, context)
            except LastAdministrator as error:
                # The save was undone. A second pass shows the form as it was sent, with the reason.
                cast(Any, request).refusal = error.message
                return super().changeform_view(request, object_id, form_url, context)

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
        """The row is saved together with its inlines, in `save_related`."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        # One check covers both, since an inline may give back what the row's own fields take away.
        with keeping_administrators(actor_of(request)):
            self.save_row(request, form)
            for formset in formsets:
                self.save_formset(request, form, formset, change)

    def save_row(self, request: HttpRequest, form: Any) -> None:
        row, actor = form.instance, actor_of(request)
        tenant = self.audit_tenant(request, row)
        with audited_change(tenant, actor.id_in(tenant), row, self.unaudited_fields):
            row.save()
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
            record_and_delete(actor, row)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """Django's own log knows no tenants, so it stays empty."""

    log_change = log_addition

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> Any:
        """As for additions and changes."""

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, [obj])

    def delete_queryset(self, request: HttpRequest, queryset: Iterable[Any]) -> None:
        with keeping_administrators(actor_of(request)):
            for row in queryset:
                record_and_delete(actor_of(request), row, self.unaudited_fields)

    def response_action(self, *args: Any, **kwargs: Any) -> Any:
        with transaction.atomic():
            return super().response_action(*args, **kwargs)

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        obj = self.find(request, object_id)
        query = {"target": target_of(obj), "chain": self.audit_tenant(request, obj)}
        return redirect(reverse("audit", query=query | row_details(obj)))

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

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_foreignkey(db_field, request, **kwargs)
        if db_field.related_model is Principal:
            field.label_from_instance = attrgetter("label")
        return field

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
    """For rows that the runtime owns. They name people by id, and lists show names instead."""

    # The column that `person` shows.
    person_field = "principal"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        people = Principal.objects.filter(
            tenant__slug=actor_of(request).tenant, name=OuterRef(self.person_field)
        )
        name = Subquery(people.values("display_name"))
        rows: QuerySet[Any] = super().get_queryset(request).annotate(person_name=name)
        return rows

    @admin.display(description="Principal")
    def person(self, row: Any) -> str:
        return str(row.person_name or getattr(row, self.person_field))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
