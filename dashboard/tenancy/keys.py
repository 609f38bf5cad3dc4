"""API keys. Only a digest is stored, so a key can be shown once and never again."""

import hashlib
import secrets

from django.db import transaction
from django.utils import timezone

from dashboard.audit.trail import record
from dashboard.tenancy.models import ApiKey

_SHOWN_CHARACTERS = 10


def digest_of(secret: str) -> str:
    """Plain SHA-256 is enough: a random 256-bit secret needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def issue_key(key: ApiKey, *, by: str) -> str:
    """Give an unsaved key its secret, save it, and return the secret."""
    secret = f"hw_{secrets.token_urlsafe(32)}"
    key.prefix, key.digest = secret[:_SHOWN_CHARACTERS], digest_of(secret)
    key.save()
    _record(key, by, "key.created")
    return secret


@transaction.atomic
def revoke_key(key: ApiKey, *, by: str) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _record(key, by, "key.revoked")


def _record(key: ApiKey, by: str, action: str) -> None:
    details = {"principal": key.principal.name, "label": key.label, "expires_at": key.expires_at}
    record(key.principal.tenant.slug, by, action, str(key), details)
