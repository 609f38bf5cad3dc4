"""Appending to a tenant's audit chain."""

from collections.abc import Mapping

from dashboard.store.sql import transaction

# The chain of what belongs to no tenant: accounts, the baseline and shared profiles.
INSTALLATION = "*"
COMMAND_LINE = "(command line)"


def record(
    tenant: str,
    actor_id: str,
    action: str,
    target: str,
    details: Mapping[str, object] | None = None,
) -> None:
    """Append an entry, in the caller's transaction if there is one.

    The chain stays locked until that transaction ends. So call this late, and where one
    transaction writes to several chains, go through the tenants in sorted order.
    """
    with transaction() as current:
        current.audit(tenant, actor_id, action, target, details or {})
