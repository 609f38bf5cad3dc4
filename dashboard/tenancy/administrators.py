"""Refuses a change that would leave nobody to administer a tenant, or the installation."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from dashboard.core.accounts import Account, accounts
from dashboard.core.errors import WrongState
from dashboard.tenancy.access import EVERY_TASK, Action, Actor
from dashboard.tenancy.models import Grant, Principal


class LastAdministrator(WrongState):
    """Nothing of the change was saved."""


@contextmanager
def keeping_administrators(actor: Actor) -> Iterator[None]:
    """Undo the block, and raise LastAdministrator, if it took the last one's access away.

    The block must write to the audit trail, whose chain then stays locked until the commit. So of
    two administrators who remove each other at once, the second sees what the first has done.
    """
    with transaction.atomic():
        had_superuser, before = _has_superuser(), _administrators(actor.tenant)
        yield
        if had_superuser and not _has_superuser():
            raise LastAdministrator(
                "Nothing was changed, because no superuser would be left who can sign in. "
                "Make another account a superuser first."
            )
        for were, are in zip(before, _administrators(actor.tenant), strict=True):
            # A superuser may dismiss a tenant's last administrator, since they can name the next.
            if were and not are and (actor.id in were or not actor.is_superuser):
                raise LastAdministrator(
                    "Nothing was changed, because the tenant would have no administrator left. "
                    "First give manage on * to someone else who can sign in."
                )


def _administrators(tenant: str) -> tuple[set[str], set[str]]:
    """The ids of those who can open the admin, and of all who can administer in any way.

    They are counted apart so that a program's key can't stand in for the last person.
    """
    grants = Grant.objects.filter(tenant__slug=tenant, action=Action.MANAGE, tasks=EVERY_TASK)
    holders = Principal.objects.filter(Q(grants__in=grants) | Q(roles__grants__in=grants))
    enabled = holders.filter(is_active=True).select_related("user").prefetch_related("keys")
    people = {each.name for each in enabled if each.user and _can_sign_in(each.user)}
    with_keys = {key.principal.name for each in enabled for key in each.keys.all() if key.works}
    return people, people | with_keys


def _has_superuser() -> bool:
    return any(map(_can_sign_in, accounts().filter(is_superuser=True)))


def _can_sign_in(account: Account) -> bool:
    return account.is_active and (account.has_usable_password() or bool(settings.SINGLE_SIGN_ON))
