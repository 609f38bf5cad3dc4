"""No admin form overwrites a change that was made while its page was open."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from dashboard.governance.models import SpendLimit
from dashboard.knowledge.models import Document
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.models import ApiKey, Principal, Tenant
from tests.support.forms import send
from tests.support.people import make_person, owner, superuser, teammate

pytestmark = pytest.mark.django_db


def opened(row, by=superuser):
    name = f"admin:{row._meta.app_label}_{row._meta.model_name}_change"
    return by().client().get(reverse(name, args=[row.pk]))


def stored(row, *names):
    return type(row).objects.values(*names).get(pk=row.pk)


def document():
    return Document.objects.create(tenant="acme", slug="pay", title="Pay", body="One\n\nTwo ")


def limit():
    return SpendLimit.objects.create(tenant=owner().row.tenant, max_usd="5.50")


# A row, what someone else does to it, and what is then typed into the page that was open.
CASES = {
    "disabled": (lambda: teammate().row, {"is_active": False}, {"display_name": "T"}),
    "attributes": (lambda: teammate().row, {"attrs": {"région": "EU"}}, {"display_name": "T"}),
    "restricted": (document, {"roles": ["finance"]}, {"title": "Wages"}),
    "rewritten": (document, {"body": "Three\nFour"}, {"title": "Wages"}),
    "lowered": (limit, {"max_usd": 1}, {"period": "day"}),
    "narrowed": (lambda: teammate().row.grants.get(), {"tasks": "chat"}, {"action": "view"}),
    "described": (lambda: owner().row.roles.get(), {"description": "Pays"}, {"name": "money"}),
    "retention": (lambda: owner().row.tenant, {"retention_days": 9}, {"name": "Acme Ltd"}),
    "switched off": (lambda: teammate().user, {"is_active": False}, {"email": "t@example.org"}),
}


@pytest.mark.parametrize(("make", "theirs", "mine"), CASES.values(), ids=CASES)
def test_a_stale_form_saves_nothing_and_comes_back_with_both_changes(make, theirs, mine):
    row = make()
    page, before = opened(row), stored(row, *mine)
    type(row).objects.filter(pk=row.pk).update(**theirs)

    refused = send(page, mine)
    assert "Nothing was saved, because someone changed" in refused.text
    assert stored(row, *theirs, *mine) == theirs | before

    assert send(refused).status_code == 302
    assert stored(row, *theirs, *mine) == theirs | mine


@pytest.mark.parametrize(("make", "_", "mine"), CASES.values(), ids=CASES)
def test_a_form_that_is_up_to_date_saves_at_once(make, _, mine):
    row = make()
    assert send(opened(row), mine).status_code == 302
    assert stored(row, *mine) == mine


def test_a_stale_form_keeps_an_account_that_has_joined_and_a_role_that_was_taken_away():
    ann = add_principal("acme", "ann", roles=["finance"])
    Principal.objects.update(kind="person")
    page, account = opened(ann), add_account("ann")
    Principal.objects.filter(pk=ann.pk).update(user=account)
    ann.roles.clear()
    assert send(send(page, {"display_name": "Ann"})).status_code == 302
    ann.refresh_from_db()
    assert (ann.display_name, ann.user, ann.roles.count()) == ("Ann", account, 0)


def test_where_both_changed_one_field_the_other_value_is_shown_before_it_is_replaced():
    theo = teammate().row
    page = opened(theo)
    Principal.objects.filter(pk=theo.pk).update(display_name="Theodore")
    refused = send(page, {"display_name": "Ted"})
    assert "They set this to “Theodore”" in refused.text
    send(refused)
    assert stored(theo, "display_name") == {"display_name": "Ted"}


def test_a_stale_page_neither_widens_nor_restores_a_principals_grants():
    ann = make_person("ann", allow=["view", "run"]).row
    page = opened(ann, owner)
    ann.grants.filter(action="run").update(tasks="chat")
    ann.grants.filter(action="view").delete()

    refused = send(page, {"display_name": "Ann"})
    assert "someone changed “Tasks”" in refused.text
    add_principal("acme", "ann", allow=["approve:pay"])
    assert send(refused).status_code == 302
    assert list(map(str, ann.grants.all())) == ["ann may run chat", "ann may approve pay"]


def test_an_edit_of_a_grant_that_someone_deleted_is_refused_and_not_dropped():
    theo = teammate().row
    page = opened(theo, owner)
    theo.grants.all().delete()
    refused = send(page, {"grants-0-tasks": "chat"})
    assert "Someone has deleted this grant" in refused.text
    assert not theo.grants.exists()
    assert send(refused).status_code == 302
    assert str(theo.grants.get()) == "theo may run chat"


def test_a_replacement_file_outlasts_a_mistake_in_another_field():
    row = document()
    upload = SimpleUploadedFile("new.md", b"The new text")
    refused = send(opened(row, owner), {"upload": upload, "slug": "not a slug"})
    assert refused.status_code == 200
    assert send(refused, {"slug": "pay"}).status_code == 302
    assert stored(row, "title", "body") == {"title": "Pay", "body": "The new text"}


def test_reloading_the_page_of_a_new_key_makes_no_second_one():
    theo, add = teammate().row, reverse("admin:tenancy_apikey_add")
    page = owner().client().get(add)
    assert "data-secret" in send(page, {"principal": theo.pk}).text
    assert "was made already" in send(page, {"principal": theo.pk}, follow=True).text
    assert ApiKey.objects.count() == 1
    send(page.client.get(add), {"principal": theo.pk})
    assert ApiKey.objects.count() == 2


def test_reloading_an_invitation_leaves_its_link_working(client):
    theo = teammate().row
    page, invite = opened(theo, owner), reverse("principal-invite", args=[theo.pk])
    link = send(page, to=invite).context["secret"]
    assert "was made already" in send(page, to=invite, follow=True).text
    assert client.get(link).status_code == 200


def test_a_stale_draft_is_shown_what_it_would_replace():
    draft = reverse("profile", args=["tenant"])
    page = owner().client().get(draft)
    send(superuser().client().get(draft), {"text": "# Theirs"})
    refused = send(page, {"text": "# Mine"})
    assert [(line.change, line.text) for line in refused.context["lines"]] == [
        ("removed", "# Theirs"),
        ("added", "# Mine"),
    ]
    assert "# Theirs" in refused.text


def test_a_stale_page_cannot_roll_back_a_version_that_it_never_showed():
    client = owner().client()

    def publish(text):
        send(client.get(reverse("profile", args=["tenant"])), {"text": text})
        send(client.get(reverse("profile-publish", args=["tenant"])))

    publish("# One")
    publish("# Two")
    page = client.get(reverse("profile-versions", args=["tenant"]), {"version": "1.0.0"})
    publish("# Three")
    roll_back = reverse("profile-roll-back", args=["tenant"])
    answer = send(page, {"version": "1.0.0"}, to=roll_back, follow=True)
    assert "Someone has published 1.2.0" in answer.text
    assert Tenant.objects.get().profile.latest().text == "# Three"


def test_a_stale_page_cannot_lift_a_pause_that_it_never_showed():
    client, pauses = owner().client(), reverse("pauses")
    client.post(pauses, {"key": "tenant", "reason": "A drill"})
    page = client.get(pauses)
    client.post(pauses, {"key": "tenant", "lift": "1"})
    client.post(pauses, {"key": "tenant", "reason": "Fraud"})
    assert "paused it anew" in send(page, {"key": "tenant", "lift": "1"}, follow=True).text
    assert Tenant.objects.get().pauses.get().reason == "Fraud"
