"""Grants, roles and keys mean what their pages say, and leave a whole trail."""

import json

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.urls import reverse

from dashboard.audit.models import Entry
from dashboard.audit.trail import record
from dashboard.knowledge.models import Document
from dashboard.tenancy.enrolment import add_principal
from dashboard.tenancy.models import ApiKey, Grant, Principal, Role
from dashboard.tenancy.roles import uses_of
from tests.support.desk import refund_tool
from tests.support.forms import send
from tests.support.people import make_person, owner, teammate
from tests.support.shopfloor import Api, order

pytestmark = pytest.mark.django_db(transaction=True)


def page(model, action, *args):
    return owner().client().get(reverse(f"admin:{model}_{action}", args=args), follow=True)


def history(model, row):
    return [each["entry"].target for each in page(model, "history", row.pk).context["rows"]]


def test_a_grant_offers_the_served_tasks_and_warns_of_a_pattern_that_matches_none(shop):
    theo, form = teammate().row, page("tenancy_grant", "add")
    assert '<option value="refund">' in form.text
    assert "Theo Teammate (theo)" in form.text
    grant = {"principal": theo.pk, "action": "view"}
    assert "matches no" not in send(form, grant | {"tasks": "ref*"}, follow=True).text.lower()
    listed = send(form, grant | {"tasks": "Refund"}, follow=True).text
    assert "“Refund” matches no task that is served here. Did you mean" in listed
    assert listed.count("Matches no served task") == 1
    own_page = page("tenancy_principal", "change", theo.pk)
    assert "“Refund” matches no task" in send(own_page, follow=True).text

    wanted = {"principal": "theo", "action": "run"}
    answers = [Api(owner()).post("grants", wanted | {"tasks": t}).json() for t in ("chat", "Chat")]
    assert [bool(answer["warning"]) for answer in answers] == [False, True]


def test_a_pause_of_a_name_that_nothing_serves_says_so(shop):
    client = owner().client()
    for key, warns in (("tool:Pay", True), ("task:Refund", True), ("task:chat", False)):
        answer = client.post(reverse("pauses"), {"key": key}, follow=True)
        assert ("Nothing that is served here has that name" in answer.text) == warns


def test_a_document_takes_only_the_tenants_people_and_roles():
    make_person("fiona", display_name="Fiona Finch")
    form, text = page("knowledge_document", "add"), {"title": "Pay", "body": "Text"}
    assert "Fiona Finch (fiona)" in form.text
    for wrong in ({"principals": "Fiona Finch"}, {"roles": "Finance"}):
        assert "Select a valid choice" in send(form, text | wrong).text
    saved = send(form, text | {"principals": "fiona"}, follow=True).text
    assert Document.objects.get().principals == ["fiona"]
    assert "Fiona Finch" in saved
    assert "No app that is served here searches the collection “default”" in saved


def test_a_name_that_matches_nobody_is_marked_and_still_restricts_its_document():
    row = Document.objects.create(tenant="acme", slug="a", title="A", body="B", roles=["gone"])
    form = page("knowledge_document", "change", row.pk)
    assert "gone (matches nobody)" in form.text
    send(form, {"title": "C"})
    assert Document.objects.values_list("title", "roles").get() == ("C", ["gone"])


def test_a_role_is_renamed_only_while_nothing_knows_it_by_name(shop, serve_apps):
    def rename():
        return send(page("tenancy_role", "change", role.pk), {"name": "money"})

    role = owner().row.roles.get()
    document = Document.objects.create(tenant="acme", slug="a", title="Wages", roles=["finance"])
    waiting = shop.run(teammate(), "refund", order(500))
    for use in ("1 open request", "the rules of the app shop", "the document “Wages”"):
        assert use in rename().context["adminform"].errors["name"][0]

    owner().client().post(reverse("run-cancel", args=[waiting.run_id]))
    document.delete()
    serve_apps([])
    assert rename().status_code == 302


def test_a_role_that_only_a_later_stage_needs_is_not_renamed(till, serve_apps):
    async def code(s):
        await s.tool("refund", usd=500)

    stages = [{"approver_role": "lead"}, {"approver_role": "finance"}]
    till.open(code, refund=refund_tool(approval={"stages": stages}))
    till.run()
    serve_apps([])
    assert uses_of(till.fiona.row.roles.get()) == "1 open request"


@pytest.mark.parametrize("through", ["page", "list", "api"])
def test_deleting_a_role_records_its_grants_and_its_members(through):
    theo = add_principal("acme", "theo", roles=["lead"])
    role, admin = theo.roles.get(), owner()
    Grant.objects.create(role=role, action="approve")
    if through == "page":
        send(page("tenancy_role", "delete", role.pk))
    elif through == "list":
        deletion = {"action": "delete_selected", "_selected_action": [role.pk], "post": "yes"}
        admin.client().post(reverse("admin:tenancy_role_changelist"), deletion)
    else:
        Api(admin).post("roles/lead/delete")
    role_entry, grant_entry = Entry.objects.filter(tenant="acme").order_by("-seq")[:2]
    assert (grant_entry.action, grant_entry.target) == ("grant.deleted", "role lead may approve *")
    assert json.loads(role_entry.details)["before"]["principals"] == ["theo"]


def test_a_history_follows_its_row_through_changes_of_wording():
    role = Role.objects.create(tenant=owner().row.tenant, name="lead")
    grant = Grant.objects.create(role=role, action="run")
    # As the first release wrote it, without the row.
    record("acme", "olivia", "grant.created", str(grant), {"after": {"tasks": "*"}})
    send(page("tenancy_grant", "change", grant.pk), {"tasks": "chat"})
    send(page("tenancy_grant", "add"), {"role": role.pk, "action": "run", "tasks": "*"})
    send(page("tenancy_role", "change", role.pk), {"name": "chief"})
    send(page("tenancy_grant", "change", grant.pk), {"action": "view"})
    send(page("tenancy_role", "change", role.pk), {"name": "head"})
    assert history("tenancy_grant", grant) == [
        "role chief may view chat",
        "role lead may run chat",
        "role lead may run *",
    ]
    assert history("tenancy_role", role) == ["head", "chief"]


def test_a_key_is_active_only_while_it_works():
    theo, api = teammate(), Api(owner())
    theo.key()
    for rows in (Principal.objects.filter(name="theo"), User.objects.filter(username="theo")):
        rows.update(is_active=False)
        assert api.get("keys", principal="theo").json()["items"][0]["status"] == "disabled"
        listing = page("tenancy_apikey", "changelist").text
        assert (listing.count(">Disabled<"), listing.count("Revoke</button>")) == (1, 2)
        assert api.post("keys", {"principal": "theo"}).status_code == 422
        rows.update(is_active=True)
    assert ApiKey.objects.get(principal=theo.row).status == "active"

    alias = api.post("principals/theo/erase", {"confirmation": "theo"}).json()["alias"]
    assert (
        "disabled or erased" in send(page("tenancy_apikey", "add"), {"principal": theo.row.pk}).text
    )
    assert api.get("keys", principal=alias).json()["items"] == []


def test_an_auditor_reads_the_trail_and_can_change_nothing():
    auditor = make_person("aud", allow=["audit"])
    client, api = auditor.client(), Api(auditor)
    assert 'href="/audit/"' in client.get("/").text
    assert 'href="/admin/"' not in client.get("/audit/").text
    assert client.get("/audit/export.csv").status_code == 200
    assert "chain is intact" in client.post("/audit/verify/", follow=True).text
    assert api.get("audit").json()["items"]
    assert client.get("/audit/", {"chain": "*"}).status_code == 404
    assert [client.get(path).status_code for path in ("/admin/", reverse("pauses"))] == [403, 403]
    assert api.post("grants", {"principal": "aud", "action": "manage"}).status_code == 403
    assert "a grant of audit" in teammate().client().get("/audit/").text


def test_audit_cannot_be_granted_on_some_tasks_only():
    grant = {"principal": "olivia", "action": "audit", "tasks": "refund"}
    assert Api(owner()).post("grants", grant).status_code == 422
    with pytest.raises(ValidationError, match="only on"):
        add_principal("acme", "aud", allow=["audit:refund"])


@pytest.mark.parametrize("typed", ["olivia", "Émile Olivier", " émile  OLIVIER"])
def test_the_trail_is_searched_by_the_name_that_it_shows(typed):
    client = owner().client()
    teammate().client()
    Principal.objects.filter(name="olivia").update(display_name="Émile Olivier")
    rows = client.get("/audit/", {"actor": typed}).context["rows"]
    assert {row["by"] for row in rows} == {"Émile Olivier"}
