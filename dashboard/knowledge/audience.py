"""ACLs as words in the full-text index, so that a search never meets a passage it may not see.

Each word starts with `@`, which no word of a text or a query can.
"""

import hashlib
from collections.abc import Iterable

from harnessweaver import Principal


def fingerprint(*parts: str) -> str:
    """A digest of the strings that is safe to store and index, whatever they contain."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def audience_of(
    tenant: str, collection: str, roles: Iterable[str], principals: Iterable[str]
) -> list[str]:
    """The index words that say who may see a document."""
    named = [*(("role", role) for role in roles), *(("principal", name) for name in principals)]
    return [f"@{fingerprint(tenant, collection, *who)}" for who in named or [("everyone", "")]]


def audiences_with(tenant: str, collection: str, principal: Principal) -> list[str]:
    """The principal may see a document that has any of these index words."""
    everyone = audience_of(tenant, collection, (), ())
    return everyone + audience_of(tenant, collection, principal.roles, [principal.id])
