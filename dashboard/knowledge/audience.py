"""ACLs as words in the full-text index, so that a search never meets a passage it may not see.

Each word starts with `@`, which no word of a text or a query can.
"""

import hashlib
from collections.abc import Iterable

from harnessweaver import Principal


def fingerprint(*parts: str) -> str:
    """Stands for exactly these strings, whatever characters they hold, in a storable form."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def audience_of(
    tenant: str, collection: str, roles: Iterable[str], principals: Iterable[str]
) -> list[str]:
    """The words that a document carries."""
    named = [*(("role", role) for role in roles), *(("principal", name) for name in principals)]
    return [f"@{fingerprint(tenant, collection, *who)}" for who in named or [("everyone", "")]]


def audiences_with(tenant: str, collection: str, principal: Principal) -> list[str]:
    """The words of which a document needs one for this principal to see it."""
    everyone = audience_of(tenant, collection, (), ())
    return everyone + audience_of(tenant, collection, principal.roles, [principal.id])
