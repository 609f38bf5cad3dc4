"""Erasing a person's data from one tenant."""

from axes.utils import reset as lift_lockout
from django.db import transaction
from django.dispatch import Signal

from dashboard.audit.erasure import erase_from_chain
from dashboard.audit.trail import INSTALLATION
from dashboard.core.accounts import Account, name_of
from dashboard.tenancy.access import Actor
from dashboard.tenancy.administrators import keeping_administrators
from dashboard.tenancy.managed import managed_principal
from dashboard.tenancy.models import ERASED_PREFIX, Principal
from harnessweaver.contract.errors import ValidationFailed

# Each app erases the person from its own tables on this signal, which is sent inside the
# transaction with `principal`, `tenant`, `name` and `alias`. A receiver may refuse by raising
# ValidationFailed. It adds any run that it deletes to the set `deleted_runs`, so that the audit
# entries about that run are blanked too.
erasing_person = Signal()
# The public signal, for a project's own tables. It is sent later in the same transaction, once
# nothing of ours can refuse, with `tenant`, `name` and `alias`.
person_erased = Signal()


@transaction.atomic
def erase(actor: Actor, principal_id: int) -> str:
    """Erase the person, and return the alias that replaces their id in the records that remain."""
    principal = managed_principal(actor, principal_id)
    tenant, name, alias = actor.tenant, principal.name, f"{ERASED_PREFIX}{principal.pk}"
    if principal.is_erased:
        raise ValidationFailed("This principal has been erased already.")
    if name == actor.id:
        raise ValidationFailed("You can't erase yourself. Ask another administrator.")
    account = principal.user

    deleted_runs: set[str] = set()
    erasing_person.send(
        Principal,
        principal=principal,
        tenant=tenant,
        name=name,
        alias=alias,
        deleted_runs=deleted_runs,
    )
    with keeping_administrators(actor):
        _anonymise(principal, alias)
        person_erased.send(Principal, tenant=tenant, name=name, alias=alias)
        if account and not account.is_superuser and not account.principals.exists():
            _erase_account(account, by=actor.username, alias=alias)
        erase_from_chain(tenant, name, run_ids=deleted_runs, by=actor.id, alias=alias)
    return alias


def _anonymise(principal: Principal, alias: str) -> None:
    principal.keys.all().delete()
    principal.grants.all().delete()
    principal.roles.clear()
    Principal(
        pk=principal.pk, tenant=principal.tenant, name=alias, kind=principal.kind, is_active=False
    ).save()


def _erase_account(account: Account, *, by: str, alias: str) -> None:
    lift_lockout(username=name_of(account))
    erase_from_chain(INSTALLATION, name_of(account), by=by, alias=alias)
    account.delete()
