"""An open request that asks for a role keeps it from being renamed."""

from typing import Any

from django.dispatch import receiver
from django.template.defaultfilters import pluralize

from dashboard.approvals.waiting import open_requests
from dashboard.store import payloads
from dashboard.tenancy.roles import finding_role_uses


@receiver(finding_role_uses)
def requests_for_role(tenant: str, name: str, **_: Any) -> list[str]:
    mentioning = open_requests(tenant).filter(payload__contains=payloads.dump(name))
    count = sum(
        name == stored.escalate_to
        or name in stored.wanted_roles(stored.tally().unmet)
        or any(name == each.escalate_to for each in stored.tally().unmet)
        for stored in (row.stored() for row in mentioning.iterator())
    )
    return [f"{count} open request{pluralize(count)}"] if count else []
