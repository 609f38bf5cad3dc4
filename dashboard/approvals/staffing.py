"""Finds the requests that too few of a tenant's people could answer."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property

from django.db.models import Q
from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from dashboard.approvals.waiting import open_requests
from dashboard.store import payloads
from dashboard.tenancy.access import Action, Actor, Permit, allows
from dashboard.tenancy.models import Grant, Principal
from harnessweaver import Principal as Person
from harnessweaver.contract.requests import Requirement, StoredRequest, Vote
from harnessweaver.contract.tally import Tally

# The inbox checks this many of the latest open requests. A request's own page always checks it.
MOST_CHECKED = 200


class Staff:
    """A tenant's people as they are now, read once for any number of requests."""

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self._approvers: dict[str | None, list[Person]] = {}
        self._shortages: dict[Hashable, str | None] = {}

    @cached_property
    def _actors(self) -> list[Actor]:
        grants = Grant.objects.filter(tenant__slug=self._tenant, action=Action.APPROVE)
        permits: defaultdict[tuple[int | None, int | None], list[Permit]] = defaultdict(list)
        for principal, role, tasks in grants.values_list("principal", "role", "tasks"):
            permits[principal, role].append(Permit(Action.APPROVE, tasks))
        active = Principal.objects.filter(
            Q(user=None) | Q(user__is_active=True), tenant__slug=self._tenant, is_active=True
        )
        people: defaultdict[tuple[int, str, bool], dict[int, str]] = defaultdict(dict)
        columns = ("pk", "name", "user__is_superuser", "roles", "roles__name")
        for pk, name, is_superuser, role, role_name in active.values_list(*columns):
            people[pk, name, bool(is_superuser)] |= {role: role_name} if role else {}
        return [
            Actor(
                self._tenant,
                Person(id=name, roles=tuple(roles.values())),
                is_superuser=is_superuser,
                grants=(*permits[pk, None], *(p for role in roles for p in permits[None, role])),
            )
            for (pk, name, is_superuser), roles in people.items()
        ]

    def shortage(self, stored: StoredRequest) -> str | None:
        """What the request lacks, if no order of answers by today's people could settle it."""
        if not stored.is_open or stored.addressee or stored.request.kind == "timer":
            return None
        if stored.task not in self._approvers:
            approving = (a for a in self._actors if allows(a, Action.APPROVE, stored.task))
            self._approvers[stored.task] = [actor.principal for actor in approving]
        barred = stored.requested_by if stored.bars_requester else None
        people = [each for each in self._approvers[stored.task] if each.id != barred]
        if stored.votes:
            return _shortage(stored, people)
        # Most requests that nobody has answered ask the same of the same people.
        alike = (_demands(stored), *(each.id for each in people))
        if alike not in self._shortages:
            self._shortages[alike] = _shortage(stored, people)
        return self._shortages[alike]


def understaffed(actor: Actor) -> list[tuple[StoredRequest, str]]:
    """For administrators, who can give people roles and grants."""
    if not actor.is_admin:
        return []
    staff, latest = Staff(actor.tenant), open_requests(actor.tenant).order_by("-requested_at")
    found = latest.values_list("payload", flat=True)[:MOST_CHECKED]
    requests = (payloads.read_model(StoredRequest, payload) for payload in found)
    return [(stored, why) for stored in requests if (why := staff.shortage(stored))]


def _demands(stored: StoredRequest) -> Hashable:
    """All that `_shortage` reads of a request without votes."""
    seats = (
        (each.source, each.role, each.quorum, stored.passed_to(each))
        for each in stored.requirements
    )
    return stored.request.kind, stored.tally().is_distinct, *seats


def _shortage(stored: StoredRequest, people: Sequence[Person]) -> str | None:
    for group in _groups(stored):
        if lacking := _lacking(stored, group, people):
            return _in_words(lacking)
    return None


def _groups(stored: StoredRequest) -> Iterator[Sequence[Requirement]]:
    """The sets of requirements within which nobody counts for two roles."""
    if stored.request.kind == "unknown_outcome":
        # Only running it again takes them all. One person can say what happened.
        yield [stored.requirements[0].model_copy(update={"quorum": 1})]
        return
    if stored.tally().is_distinct:
        yield stored.requirements
    for source in dict.fromkeys(each.source for each in stored.requirements):
        yield [each for each in stored.requirements if each.source == source]


def _lacking(
    stored: StoredRequest, group: Sequence[Requirement], people: Sequence[Person]
) -> Mapping[str | None, int]:
    """How many more people each role needs, if everyone who could approve did."""
    tally, at = stored.tally(), stored.request.requested_at
    by_control: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for each in group:
        by_control[each.source][each.role] += each.quorum
    seats: Counter[str | None] = Counter()
    for own in by_control.values():
        seats |= own
    deputies = {each.role: stored.passed_to(each) for each in group if stored.passed_to(each)}
    able = {p.id: {role for role in seats if deputies.get(role, role) in p.roles} for p in people}
    for each in stored.requirements:
        for vote in tally.votes_for(each) if each in group else ():
            # A stage keeps its voter, while other controls may yet swap theirs.
            others = set() if each.stage else able.get(vote.approver.id, set())
            able[vote.approver.id] = others | {each.role}
    votes, alike = [], Counter[frozenset[str | None]]()
    for person, roles in able.items():
        alike[frozenset(roles)] += 1
        if roles and alike[frozenset(roles)] <= seats.total():
            counts_as = tuple(filter(None, roles))
            votes.append(
                Vote(approver=Person(id=person), decision="approve", at=at, counts_as=counts_as)
            )
    needs = [Requirement(source=r, reason="", role=r, quorum=n) for r, n in seats.items() if r]
    best, lacking = Tally(needs, votes, distinct=True), Counter[str | None]()
    for each in best.unmet:
        lacking[deputies.get(each.role, each.role)] += best.missing(each)
    most = max(own.total() for own in by_control.values())
    if not lacking and most > len(able):
        lacking[None] = most - len(able)
    return lacking


def _in_words(lacking: Mapping[str | None, int]) -> str:
    parts = [
        f"{count} more {pluralize(count, 'person,people')}"
        + (f" with the role {role}" if role else "")
        for role, count in lacking.items()
    ]
    return f"It needs {get_text_list(list(parts), 'and')} who may approve this task."
