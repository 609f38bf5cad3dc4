"""Takes an erased person's name off their spending and the profiles that they published."""

from typing import Any

from django.dispatch import receiver

from dashboard.governance.models import Charge, ProfileVersion, SpendRefusal, SpendTotal
from dashboard.tenancy.erasure import erasing_person
from dashboard.tenancy.models import Principal


@receiver(erasing_person)
def erase_from_governance(
    principal: Principal, tenant: str, name: str, alias: str, **_: Any
) -> None:
    # The rows stay, because the money was spent and still counts against the tenant's limits.
    Charge.objects.filter(tenant=tenant, principal=name).update(principal=alias)
    SpendTotal.objects.filter(tenant=tenant, principal=name).update(principal=alias)
    SpendRefusal.objects.filter(limit__tenant=principal.tenant, principal=name).delete()
    published = ProfileVersion.objects.filter(profile__tenant=principal.tenant, published_by=name)
    published.update(published_by=alias)
    principal.spend_limits.all().delete()
