"""Finds rows for an administrator. Another tenant's row looks exactly like a missing one."""

from django.db.models import Q

from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.models import ApiKey, Principal
from harnessweaver.contract.errors import NotFound


def managed_principal(actor: Actor, pk: int) -> Principal:
    return _principal(actor, Q(pk=pk))


def managed_principal_named(actor: Actor, name: str) -> Principal:
    return _principal(actor, Q(name=name))


def _principal(actor: Actor, wanted: Q) -> Principal:
    require(actor, Action.MANAGE, None)
    if principal := Principal.objects.filter(wanted, tenant__slug=actor.tenant).first():
        return principal
    raise NotFound("There is no such principal.")


def managed_key(actor: Actor, pk: int) -> ApiKey:
    require(actor, Action.MANAGE, None)
    if key := ApiKey.objects.filter(principal__tenant__slug=actor.tenant, pk=pk).first():
        return key
    raise NotFound("There is no such key.")
