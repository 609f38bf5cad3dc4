"""How a person gets into a tenant.

Administrators hand out a link and never touch an account, so they can neither take one over nor
learn which other tenants it belongs to.
"""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from dashboard.audit.trail import record
from dashboard.core.accounts import Account
from dashboard.tenancy.access import Actor
from dashboard.tenancy.keys import digest_of
from dashboard.tenancy.managed import managed_principal
from dashboard.tenancy.models import Principal
from harnessweaver.contract.errors import NotFound, ValidationFailed

INVITATION_LIFETIME = timedelta(days=7)


@transaction.atomic
def invite(actor: Actor, principal_id: int) -> str:
    """Return the secret of a new invitation, which replaces any earlier one."""
    principal = managed_principal(actor, principal_id)
    if principal.kind != Principal.Kind.PERSON or not principal.is_active:
        raise ValidationFailed("Only a person who is enabled can be invited.")
    secret = secrets.token_urlsafe(32)
    principal.invitation_digest = digest_of(secret)
    principal.invitation_expires_at = timezone.now() + INVITATION_LIFETIME
    principal.save(update_fields=["invitation_digest", "invitation_expires_at"])
    record(actor.tenant, actor.id, "principal.invited", principal.name)
    return secret


def link_to(secret: str, request: HttpRequest) -> str:
    """Uses the public address, since the caller may have reached the server at an internal one."""
    return request.build_absolute_uri(settings.HARNESSWEAVER_URL + reverse("join", args=[secret]))


def invited(secret: str) -> Principal:
    principal = Principal.objects.filter(
        invitation_digest=digest_of(secret),
        invitation_expires_at__gt=timezone.now(),
        is_active=True,
    ).first()
    if principal is None:
        raise NotFound("This invitation has been used or has expired. Ask for a new one.")
    return principal


@transaction.atomic
def accept(secret: str, user: Account) -> Principal:
    """Link the account to the invited principal, replacing any account that was linked before."""
    principal = invited(secret)
    if user.principals.filter(tenant=principal.tenant).exclude(pk=principal.pk).exists():
        raise ValidationFailed(
            "Your account already belongs to this tenant under another id. "
            "Sign out to accept the invitation with a new account."
        )
    unused = Principal.objects.filter(pk=principal.pk, invitation_digest=digest_of(secret))
    if not unused.update(user=user, invitation_digest="", invitation_expires_at=None):
        raise NotFound("Someone has just used this invitation. Ask for a new one.")
    details = {"replaced_an_account": principal.user_id not in (None, user.pk)}
    record(principal.tenant.slug, principal.name, "principal.joined", principal.name, details)
    return principal
