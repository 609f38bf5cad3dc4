from decimal import Decimal
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from dashboard.governance.limits import may_change
from dashboard.governance.models import SpendLimit
from dashboard.governance.usage import dollars
from dashboard.tenancy.scoped_admin import TenantScopedAdmin, actor_of


@admin.register(SpendLimit)
class SpendLimitAdmin(TenantScopedAdmin):
    list_display = ("subject", "period", "in_dollars", "in_tokens", "is_locked")
    list_filter = ("period", "scope")
    list_select_related = ("principal",)
    hints = {
        "period": "Days and months are UTC's. What this one has cost so far counts.",
        "max_usd": "Under a dollar limit, a model with no known price is refused.",
        "max_tokens": "Input and output together. Give dollars, tokens or both.",
    }

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        limit = super().get_object(request, object_id, from_field)
        if limit and limit.max_usd is not None:
            # Drop the trailing zeros, or the form would show 5 as 5.000000.
            limit.max_usd = Decimal(f"{limit.max_usd.normalize():f}")
        return limit

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        fields = ["scope", "principal", "period", "max_usd", "max_tokens"]
        return [*fields, "is_locked"] if actor_of(request).is_superuser else fields

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        is_open = obj is None or may_change(actor_of(request), obj)
        return super().has_change_permission(request, obj) and is_open

    has_delete_permission = has_change_permission

    @admin.display(description="Applies to")
    def subject(self, limit: SpendLimit) -> str:
        return limit.principal.label if limit.principal else limit.get_scope_display()

    @admin.display(description="Dollars")
    def in_dollars(self, limit: SpendLimit) -> str | None:
        return None if limit.max_usd is None else dollars(limit.max_usd)

    @admin.display(description="Tokens")
    def in_tokens(self, limit: SpendLimit) -> str | None:
        return None if limit.max_tokens is None else f"{limit.max_tokens:,}"
