from dataclasses import replace
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.contrib.sessions.models import Session
from django.http import HttpResponse
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, allows, require, visible, why_allowed
from dashboard.tenancy.actors import (
    actor_for_key,
    actor_for_socket,
    actor_for_user,
    display_names,
    refreshed,
    signed_in,
)
from dashboard.tenancy.keys import revoke_key
from dashboard.tenancy.models import ApiKey, Grant, Principal, Role
from harnessweaver.errors import PolicyDenied
from tests.support.people import make_person, outsider, owner, superuser, teammate

pytestmark = pytest.mark.django_db

TASKS = ["refund", "refund_big", "Refund_big", "refundXbig", "a.b", "aXb", "big_refund", ""]


def test_nothing_is_allowed_without_a_grant_and_no_action_implies_another():
    nobody, manager = make_person("nobody").actor, make_person("max", allow=["manage"]).actor
    assert not any(allows(nobody, action, "refund") for action in Action)
    assert [action for action in Action if allows(manager, action, "refund")] == [Action.MANAGE]
    with pytest.raises(PolicyDenied, match="grant of run on the task refund, which nobody"):
        require(nobody, Action.RUN, "refund")


def test_people_see_but_do_not_manage_the_runs_that_they_started():
    actor = teammate().actor
    assert why_allowed(actor, Action.VIEW, "refund", started_by="theo") == "Started the run"
    assert not allows(actor, Action.VIEW, "refund", started_by="olivia")
    assert not allows(actor, Action.APPROVE, "refund", started_by="theo")


def test_a_role_passes_its_grants_on_within_its_tenant_only():
    member, stranger = (
        make_person("fay", roles=["audit"]),
        make_person("gus", tenant="globex", roles=["audit"]),
    )
    Grant.objects.create(role=Role.objects.get(tenant__slug="acme"), action="view", tasks="re*")
    assert why_allowed(member.actor, Action.VIEW, "refund") == "Role audit: view on re*"
    assert not allows(stranger.actor, Action.VIEW, "refund")


def test_managing_some_tasks_does_not_make_an_administrator():
    assert not make_person("max", allow=["manage:refund*"]).actor.is_admin
    assert owner().actor.is_admin


@pytest.mark.parametrize(
    ("pattern", "covered"),
    [
        ("*", TASKS),
        ("refund", ["refund"]),
        ("refund_*", ["refund_big"]),
        ("*refund", ["refund", "big_refund"]),
        ("r*d*g", ["refund_big", "refundXbig"]),
        ("a.*", ["a.b"]),
    ],
)
def test_lists_show_exactly_what_the_deciding_function_allows(pattern, covered):
    now = timezone.now()
    runs = Run.objects.bulk_create(
        Run(
            run_id=f"{tenant}/{starter}/{task}",
            tenant=tenant,
            principal=starter,
            task=task,
            created_at=now,
            updated_at=now,
        )
        for tenant in ("acme", "globex")
        for starter in ("pat", "other")
        for task in TASKS
    )
    actor = make_person("pat", allow=[f"view:{pattern}", f"manage:{pattern}"]).actor
    assert [task for task in TASKS if allows(actor, Action.VIEW, task)] == covered
    for action in Action:
        allowed = {
            run.pk
            for run in runs
            if run.tenant == "acme" and allows(actor, action, run.task, started_by=run.principal)
        }
        assert {run.pk for run in visible(actor, action, Run.objects.all())} == allowed


def test_a_superuser_enters_any_tenant_without_its_roles_and_nobody_else_does():
    sue, otto = superuser(), outsider()
    visitor = actor_for_user(sue.user, "globex")
    assert (visitor.id, visitor.principal.roles, visitor.is_admin) == ("superuser:sue", (), True)
    assert actor_for_user(otto.user, "acme") is None


def test_a_superusers_key_has_only_the_principals_grants():
    assert not actor_for_key(superuser().key()).is_admin


def test_a_keys_actor_costs_no_query_of_the_orm_however_many_roles(django_assert_num_queries):
    person = make_person("many", roles=[f"r{n}" for n in range(5)], allow=list(Action))
    key = person.key()
    actor_for_key(key)
    with django_assert_num_queries(0):
        assert len(actor_for_key(key).principal.roles) == 5
    with django_assert_num_queries(1):
        actor_for_user(person.user, "acme")


def test_a_key_is_stored_as_a_hash_and_shows_its_last_use():
    key = teammate().key()
    assert key not in str(list(ApiKey.objects.values()))
    assert ApiKey.objects.get().last_used_at is None
    assert actor_for_key(key).id == "theo"
    assert ApiKey.objects.get().last_used_at is not None
    assert [actor_for_key(wrong) for wrong in (key[:-1], "", "\0", "\ud800")] == [None] * 4


def _socket(person, by):
    if by == "key":
        header = (b"authorization", f"Bearer {person.key()}".encode())
    else:
        header = (b"cookie", f"sessionid={person.client().session.session_key}".encode())
    return actor_for_socket({"headers": [header]})


def _change_password(person):
    person.user.set_password("something else entirely")
    person.user.save()


def _deactivate_account(person):
    person.user.is_active = False
    person.user.save()


@pytest.mark.parametrize(
    ("by", "end"),
    [
        ("key", lambda person: revoke_key(ApiKey.objects.get(), by="test")),
        ("key", lambda person: ApiKey.objects.update(expires_at=timezone.now() - timedelta(1))),
        ("key", lambda person: Principal.objects.update(is_active=False)),
        ("key", _deactivate_account),
        ("session", lambda person: Session.objects.all().delete()),
        ("session", lambda person: Principal.objects.update(is_active=False)),
        ("session", _change_password),
        ("session", _deactivate_account),
    ],
)
def test_a_sockets_actor_ends_with_its_credential(by, end):
    person = teammate()
    actor = _socket(person, by)
    assert refreshed(actor) == actor
    end(person)
    assert refreshed(actor) is None


def test_refreshing_picks_up_a_revoked_grant():
    actor = _socket(teammate(), "session")
    Grant.objects.all().delete()
    assert refreshed(actor) == replace(actor, grants=())


def test_a_socket_without_credentials_has_no_actor():
    assert actor_for_socket({"headers": [(b"cookie", b"sessionid=unknown-session")]}) is None
    assert actor_for_socket({}) is None


def test_async_views_get_an_actor_too(rf):
    @signed_in
    async def view(request):
        return HttpResponse(request.actor.id)

    request = rf.get("/")
    request.user, request.session = teammate().user, Client().session
    assert async_to_sync(view)(request).content == b"theo"


def test_display_names_come_from_the_tenant_that_is_asked():
    owner(), outsider()
    assert display_names("acme", ["olivia", "otto"]) == {"olivia": "Olivia Owner", "otto": "otto"}


def test_the_access_page_gives_the_reason_for_each_action():
    admin, pat = owner(), make_person("pat", allow=["run:refund_*"])
    url = reverse("principal-access", args=[pat.row.pk], query={"task": "refund_big"})
    reasons = ["Own grant: run on refund_*", None, None, None]
    assert admin.client().get(url).context["tasks"] == [("refund_big", reasons)]
    assert reasons[0] in pat.client().get(reverse("access"), {"task": "refund_big"}).text
    assert pat.client().get(url).status_code == 403
    assert outsider().client().get(url).status_code == 404

    Principal.objects.filter(name="pat").update(is_active=False)
    assert admin.client().get(url).context["tasks"] == [("refund_big", [None] * 4)]
