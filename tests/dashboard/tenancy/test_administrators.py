"""Somebody can always administer a tenant, and the installation."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.urls import reverse

from dashboard.audit.models import Entry
from dashboard.audit.trail import record
from dashboard.tenancy.administrators import LastAdministrator, keeping_administrators
from dashboard.tenancy.enrolment import add_principal
from dashboard.tenancy.models import Grant, Principal, Role
from tests.support.forms import send
from tests.support.people import PASSWORD, Person, make_person, owner, superuser
from tests.support.shopfloor import Api

pytestmark = pytest.mark.django_db(transaction=True)

REFUSED = "would have no administrator left"


def page(client, model, action, *args):
    return client.get(reverse(f"admin:{model}_{action}", args=args))


@pytest.fixture
def ada():
    """The only administrator, through a role."""
    person = make_person("ada", roles=["boss"])
    Grant.objects.create(role=Role.objects.get(), action="manage")
    return person


WAYS_OUT = {
    "disable": ("tenancy_principal", "change", {"is_active": None}),
    "drop the role": ("tenancy_principal", "change", {"roles": None}),
    "narrow the inline": ("tenancy_role", "change", {"grants-0-tasks": "refund"}),
    "delete the inline": ("tenancy_role", "change", {"grants-0-DELETE": "on"}),
    "change the grant": ("tenancy_grant", "change", {"action": "view"}),
    "delete the grant": ("tenancy_grant", "delete", {}),
    "delete the role": ("tenancy_role", "delete", {}),
}


@pytest.mark.parametrize(("model", "action", "changes"), WAYS_OUT.values(), ids=WAYS_OUT)
def test_an_administrator_can_step_down_only_once_there_is_another(ada, model, action, changes):
    rows = {"principal": ada.row, "role": Role.objects.get(), "grant": Grant.objects.get()}
    form = page(ada.client(), model, action, rows[model.partition("_")[2]].pk)
    entries = Entry.objects.count()
    refusal = send(form, changes, follow=True).text
    assert REFUSED in refusal
    assert "successfully" not in refusal
    assert (ada.actor.is_admin, Entry.objects.count()) == (True, entries)

    owner()
    after = send(form, changes, follow=True)
    assert not (ada.actor and ada.actor.is_admin)
    assert "&lt;a " not in after.text


def test_deleting_several_at_once_is_refused_as_a_whole(ada):
    spare = Grant.objects.create(principal=ada.row, action="manage")
    chosen = list(Grant.objects.values_list("pk", flat=True))
    deletion = {"action": "delete_selected", "_selected_action": chosen, "post": "yes"}
    answer = ada.client().post(reverse("admin:tenancy_grant_changelist"), deletion, follow=True)
    assert REFUSED in answer.text
    assert Grant.objects.filter(pk=spare.pk).exists()


def test_a_refused_form_keeps_what_was_typed_and_one_save_may_swap_a_role_for_a_grant(ada):
    form = page(ada.client(), "tenancy_principal", "change", ada.row.pk)
    refused = send(form, {"roles": None, "display_name": "Ada L"})
    own_grant = {"grants-TOTAL_FORMS": 1, "grants-0-action": "manage", "grants-0-tasks": "*"}
    assert send(refused, own_grant).status_code == 302
    assert (ada.actor.display_name, ada.actor.principal.roles) == ("Ada L", ())


def test_the_api_refuses_with_409_while_no_other_administrator_can_sign_in(ada):
    add_principal("acme", "invited", allow=["manage"])
    Person(add_principal("acme", "bot", allow=["manage"])).key()
    User.objects.filter(pk=make_person("gone", allow=["manage"]).user.pk).update(is_active=False)
    api, grant = Api(ada), Grant.objects.get(role__name="boss")
    for path, body in [
        ("principals/ada/change", {"enabled": False}),
        ("principals/ada/change", {"roles": []}),
        ("roles/boss/delete", None),
        (f"grants/{grant.pk}/delete", None),
    ]:
        answer = api.post(path, body)
        assert (answer.status_code, answer.json()["code"]) == (409, "wrong_state")
    owner()
    assert api.post("roles/boss/delete").status_code == 200


def test_where_only_programs_administer_the_last_with_a_key_stays():
    first, second = (Person(add_principal("acme", name, allow=["manage"])) for name in "ab")
    api = Api(first)
    assert api.post("principals/a/change", {"enabled": False}).status_code == 409
    second.key()
    assert api.post("principals/a/change", {"enabled": False}).status_code == 200


def test_a_superuser_may_dismiss_a_tenants_last_administrator(ada):
    send(page(superuser().client(), "tenancy_principal", "change", ada.row.pk), {"is_active": None})
    assert ada.actor is None


@pytest.mark.parametrize("cleared", ["is_superuser", "is_active"])
def test_a_superuser_can_step_down_only_once_there_is_another(cleared):
    sue = superuser()
    form = page(sue.client(), "auth_user", "change", sue.user.pk)
    assert "no superuser would be left" in send(form, {cleared: None}).text
    assert User.objects.filter(username="sue", **{cleared: True}).exists()
    make_person("second", superuser=True)
    send(form, {cleared: None})
    assert User.objects.filter(username="sue", **{cleared: False}).exists()


def test_the_only_superuser_cannot_give_up_the_only_way_to_sign_in():
    sue = superuser()
    address = reverse("admin:auth_user_password_change", args=[sue.user.pk])
    unset = {"usable_password": "false", "unset-password": "1"}
    assert "no superuser would be left" in sue.client().post(address, unset, follow=True).text
    assert User.objects.get(username="sue").check_password(PASSWORD)


@pytest.mark.only_on("postgres")
def test_two_administrators_cannot_disable_each_other_at_once(ada):
    both_have_changed = Barrier(2)

    def disable(actor, name):
        try:
            with keeping_administrators(actor):
                Principal.objects.filter(name=name).update(is_active=False)
                both_have_changed.wait(30)
                record("acme", actor.id, "principal.changed", name)
        except LastAdministrator:
            return "refused"
        finally:
            connection.close()
        return "saved"

    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(disable, (ada.actor, owner().actor), ("olivia", "ada"))
    assert sorted(outcomes) == ["refused", "saved"]
