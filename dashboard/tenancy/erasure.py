"""Erasing a person's data from one tenant."""

from axes.utils import reset as lift_lockout
from django.contrib.auth.models import User
from django.db import transaction
from django.dispatch import Signal

from dashboard.audit.erasure import erase_from_chain
from dashboard.audit.trail import INSTALLATION
from dashboard.governance.models import Charge, ProfileVersion, SpendTotal
from dashboard.knowledge.models import Document, MemoryEntry
from dashboard.tenancy.access import Actor
from dashboard.tenancy.erased_runs import erase_from_runs
from dashboard.tenancy.managed import managed_principal
from dashboard.tenancy.models import ERASED_PREFIX, Principal
from harnessweaver.contract.errors import ValidationFailed

# Sent inside the transaction, with `tenant`, `name` and `alias`, for other apps' own tables.
person_erased = Signal()


@transaction.atomic
def erase(actor: Actor, principal_id: int) -> str:
    """Return the alias under which whatever must stay is kept."""
    principal = managed_principal(actor, principal_id)
    tenant, name, alias = actor.tenant, principal.name, f"{ERASED_PREFIX}{principal.pk}"
    if principal.is_erased:
        raise ValidationFailed("This principal has been erased already.")
    if name == actor.id:
        raise ValidationFailed("You can't erase yourself. Ask another administrator.")
    account = principal.user

    run_ids = erase_from_runs(tenant, name, alias)
    _erase_knowledge(tenant, name)
    # The money was spent, and still counts against the tenant's limits.
    Charge.objects.filter(tenant=tenant, principal=name).update(principal=alias)
    SpendTotal.objects.filter(tenant=tenant, principal=name).update(principal=alias)
    published = ProfileVersion.objects.filter(profile__tenant=principal.tenant, published_by=name)
    published.update(published_by=alias)
    _leave_a_husk(principal, alias)
    person_erased.send(Principal, tenant=tenant, name=name, alias=alias)

    if account and not account.is_superuser and not account.principals.exists():
        _erase_account(account, by=actor.username, alias=alias)
    erase_from_chain(tenant, name, run_ids=run_ids, by=actor.id, alias=alias)
    return alias


def _erase_knowledge(tenant: str, name: str) -> None:
    MemoryEntry.objects.filter(tenant=tenant, principal=name).delete()
    for document in Document.objects.filter(tenant=tenant).exclude(principals=[]).defer("body"):
        if name in document.principals:
            # Not removed: a list that became empty would open the document to everyone.
            document.principals = [ERASED_PREFIX if p == name else p for p in document.principals]
            document.save()


def _leave_a_husk(principal: Principal, alias: str) -> None:
    principal.keys.all().delete()
    principal.grants.all().delete()
    principal.spend_limits.all().delete()
    principal.roles.clear()
    Principal(
        pk=principal.pk, tenant=principal.tenant, name=alias, kind=principal.kind, is_active=False
    ).save()


def _erase_account(account: User, *, by: str, alias: str) -> None:
    lift_lockout(username=account.username)
    erase_from_chain(INSTALLATION, account.username, by=by, alias=alias)
    account.delete()
