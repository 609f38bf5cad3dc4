"""How an entry is hashed.

The hash doesn't cover the personal fields themselves but a salted digest of each. Erasing a
field drops its value and its salt and keeps the digest, so the hash stays the same and the value
can't be found again by guessing. `seals` holds, for each personal field, the salt while there is
a value and the digest afterwards.
"""

import hashlib
import json
import secrets
from collections.abc import Collection
from typing import Any, NamedTuple, Self

GENESIS = "0" * 64
PERSONAL_FIELDS = ("actor", "target", "details")
ERASURE = "person.erased"
SALT_LENGTH = 32


class Link(NamedTuple):
    """An entry, as it is stored and exported."""

    tenant: str
    seq: int
    at: str
    action: str
    actor: str | None
    target: str | None
    details: str | None
    seals: str
    hash: str = ""

    def hash_after(self, previous: str) -> str:
        return _digest(previous, self.tenant, self.seq, self.at, self.action, *self._digests())

    def without(self, fields: Collection[str]) -> Self:
        seals = zip(PERSONAL_FIELDS, self.seals.split(), self._digests(), strict=True)
        changes: dict[str, Any] = dict.fromkeys(fields)
        changes["seals"] = " ".join(kept if name in fields else seal for name, seal, kept in seals)
        return self._replace(**changes)

    def erased_fields(self) -> list[str]:
        return [name for name in PERSONAL_FIELDS if getattr(self, name) is None]

    def _digests(self) -> list[str]:
        values = (self.actor, self.target, self.details)
        return [
            seal if value is None else _digest(seal, value)
            for seal, value in zip(self.seals.split(), values, strict=True)
        ]


def new_seals() -> str:
    salt_bytes = SALT_LENGTH // 2
    return secrets.token_bytes(salt_bytes * len(PERSONAL_FIELDS)).hex(" ", salt_bytes)


def _digest(*parts: str | int) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
