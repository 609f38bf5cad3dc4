"""Which open requests wait for whom: in SQL for one person, in Python for many at once."""

from collections import Counter, defaultdict

from django.db.models import Count, Q, QuerySet

from dashboard.approvals.models import Request
from dashboard.store.inbox_columns import ANY_ROLE, addressee_token, token
from dashboard.tenancy.access import Action, Actor, allows, visible
from harnessweaver.contract.requests import RequestStatus


def open_requests(tenant: str) -> QuerySet[Request]:
    return Request.objects.filter(tenant=tenant, status=RequestStatus.PENDING)


def waiting_for(actor: Actor) -> QuerySet[Request]:
    has_role = Q()
    for role in _role_tokens(actor):
        has_role |= Q(wanted_roles__contains=role)
    by_role = visible(actor, Action.APPROVE, Request.objects.filter(has_role))
    by_name = Request.objects.filter(wanted_roles=addressee_token(actor.id))
    unbarred = open_requests(actor.tenant).exclude(barred__contains=token(actor.id))
    return unbarred & (by_role | by_name)


def count_waiting(actor: Actor) -> int:
    return waiting_for(actor).count()


def waits_for(actor: Actor, row: Request) -> bool:
    barred = token(actor.id) in row.barred
    return not barred and _is_wanted(actor, row.task, row.wanted_roles)


class WaitingCounts:
    """Counts a tenant's open requests in one query, and then anyone's share without another."""

    def __init__(self, tenant: str) -> None:
        self._totals: Counter[tuple[str, str]] = Counter()
        self._barred: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        groups = open_requests(tenant).values_list("task", "wanted_roles", "barred")
        for task, roles, barred, size in groups.annotate(size=Count("*")).order_by():
            self._totals[task, roles] += size
            for person in barred.split():
                self._barred[person][task, roles] += size

    def count_for(self, actor: Actor) -> int:
        groups = self._totals - self._barred.get(token(actor.id), Counter())
        return sum(size for group, size in groups.items() if _is_wanted(actor, *group))


def _role_tokens(actor: Actor) -> list[str]:
    return [token(role) for role in (ANY_ROLE, *actor.principal.roles)]


def _is_wanted(actor: Actor, task: str, roles: str) -> bool:
    if roles == addressee_token(actor.id):
        return True
    has_role = any(role in roles for role in _role_tokens(actor))
    return has_role and allows(actor, Action.APPROVE, task or None)
