import json

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import reverse

from dashboard.audit import changes
from dashboard.audit.models import Entry
from dashboard.governance.controls import read_controls
from dashboard.governance.models import SpendLimit
from dashboard.tenancy.actors import actor_for_key
from dashboard.tenancy.enrolment import add_principal
from dashboard.tenancy.models import ApiKey, Grant, Principal, Role, Tenant
from tests.support.people import PASSWORD, make_person, owner, superuser, teammate

pytestmark = pytest.mark.django_db

# In everything that belongs to the other tenant.
SECRET = "zzsecret"
NO_GRANTS = {"grants-TOTAL_FORMS": 0, "grants-INITIAL_FORMS": 0}


def url(model, page, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def latest(tenant="acme"):
    entry = Entry.objects.filter(tenant=tenant).latest("seq")
    return entry.actor, entry.action, entry.target, json.loads(entry.details)


def populate(tenant, name):
    people = [
        make_person(f"{name}{n}", tenant=tenant, roles=[f"{name}{n}"], allow=["run"])
        for n in (1, 2)
    ]
    for person in people:
        person.key()
        Grant.objects.create(role=person.row.roles.get(), action="view", tasks=name)
    row = people[0].row
    limit = SpendLimit.objects.create(tenant=row.tenant, scope="one", principal=row, max_usd=1)
    return [row, row.tenant, row.user, row.roles.get(), row.grants.get(), row.keys.get(), limit]


@pytest.fixture
def foreign():
    return populate(SECRET, SECRET)


def test_no_list_filter_or_form_shows_another_tenant(foreign):
    own = populate("acme", "ours")
    client = owner().client()
    pages = [reverse("admin:index"), reverse("audit"), reverse("spend"), reverse("profiles")]
    pages += [url(model, page) for model in admin.site._registry for page in ("changelist", "add")]
    pages += [
        url(type(row), page, row.pk) for row in own for page in ("change", "delete", "history")
    ]
    responses = {page: client.get(page, follow=True) for page in pages}
    assert {response.status_code for response in responses.values()} == {200, 403, 404}
    assert [page for page, response in responses.items() if SECRET in response.text] == []
    assert "ours2" in responses[url(Grant, "changelist")].text


def test_another_tenants_row_looks_like_a_missing_one(foreign):
    client = owner().client()
    for row in foreign:
        for page in ("change", "delete", "history"):
            theirs, missing = (client.get(url(type(row), page, pk)) for pk in (row.pk, 999_999))
            assert theirs.status_code == missing.status_code != 200
            assert SECRET not in theirs.text
    principal, key = foreign[0], foreign[0].keys.get()
    for name, pk in [
        ("principal-invite", principal.pk),
        ("principal-erase", principal.pk),
        ("key-revoke", key.pk),
    ]:
        assert client.post(reverse(name, args=[pk])).status_code == 404


def test_autocomplete_offers_this_tenant_only(foreign):
    client = owner().client()

    def offered(model, field):
        query = {"app_label": "tenancy", "model_name": model, "field_name": field}
        response = client.get(reverse("admin:autocomplete"), query)
        return response.status_code == 200 and [row["text"] for row in response.json()["results"]]

    assert offered("grant", "principal") == ["olivia"]
    assert offered("grant", "role") == ["finance"]
    assert offered("grant", "tenant") == ["acme"]
    assert offered("principal", "user") is False


def test_a_filter_cannot_reach_through_an_account_to_its_other_tenants():
    query = {"user__principals__tenant__slug": "globex"}
    assert owner().client().get(url(Principal, "changelist"), query).status_code == 400


def test_forms_refuse_another_tenants_rows(foreign):
    client, principal = owner().client(), foreign[0]
    forms = {
        Grant: {"principal": principal.pk, "action": "manage", "tasks": "*"},
        ApiKey: {"principal": principal.pk},
        SpendLimit: {"scope": "one", "principal": principal.pk, "period": "day", "max_usd": 0},
        Principal: {"name": "x", "kind": "service", "roles": [foreign[3].pk], **NO_GRANTS},
    }
    for model, form in forms.items():
        before = model.objects.count()
        response = client.post(url(model, "add"), form)
        assert "Select a valid choice" in response.text
        assert SECRET not in response.text
        assert model.objects.count() == before


def test_a_name_clashes_within_the_tenant_only(foreign):
    client = owner().client()
    form = {"name": foreign[3].name, **NO_GRANTS}
    assert client.post(url(Role, "add"), form).status_code == 302
    assert "already has a role of that name" in client.post(url(Role, "add"), form).text


def test_an_administrator_cannot_touch_accounts_or_become_a_superuser():
    olivia, sue = owner(), superuser()
    client, spare = olivia.client(), add_principal("acme", "spare")
    password = {"password1": "taken over by now", "password2": "taken over by now"}
    client.post(reverse("admin:auth_user_password_change", args=[sue.user.pk]), password)
    client.post(url(User, "change", olivia.user.pk), {"is_superuser": "on", "is_active": "on"})
    client.post(url(Principal, "change", spare.pk), {"user": sue.user.pk, **NO_GRANTS})
    assert User.objects.get(username="sue").check_password(PASSWORD)
    assert not User.objects.get(username="olivia").is_superuser
    assert Principal.objects.get(name="spare").user is None

    form = {"name": "superuser:sue", "kind": "service", **NO_GRANTS}
    assert "are reserved" in client.post(url(Principal, "add"), form).text


def test_only_administrators_enter_the_admin(client):
    assert client.get("/admin/").url.startswith(reverse("sign-in"))
    manager = make_person("max", allow=["manage:refund"]).client()
    for page in (
        "/admin/",
        url(Grant, "add"),
        reverse("audit"),
        reverse("spend"),
        reverse("profiles"),
    ):
        assert manager.get(page).status_code == 403


def test_adding_a_principal_with_a_grant_is_audited():
    client = owner().client()
    form = {
        "name": "bot",
        "kind": "service",
        "is_active": "on",
        "attrs": '{"region": "EU"}',
        "roles": [Role.objects.get().pk],
        "grants-TOTAL_FORMS": 1,
        "grants-INITIAL_FORMS": 0,
        "grants-0-action": "run",
        "grants-0-tasks": "refund_*",
    }
    client.post(url(Principal, "add"), form)
    bot = Principal.objects.get(name="bot")
    assert (bot.tenant.slug, bot.attrs, bot.grants.get().tenant) == (
        "acme",
        {"region": "EU"},
        bot.tenant,
    )
    assert latest()[:3] == ("olivia", "grant.created", "bot may run refund_*")
    history = client.get(url(Principal, "history", bot.pk), follow=True)
    assert [row["details"]["after"]["roles"] for row in history.context["rows"]] == [["finance"]]


@pytest.mark.parametrize("attrs", ["[1]", "{", '{"a": NaN}', '{"a": "\\u0000"}'])
def test_attributes_must_be_a_json_object(attrs):
    form = {"name": "bot", "kind": "service", "attrs": attrs, **NO_GRANTS}
    assert "attrs" in owner().client().post(url(Principal, "add"), form).context["adminform"].errors


def test_disabling_a_principal_reaches_the_runtime_and_the_trail():
    client, bot = owner().client(), add_principal("acme", "bot")
    client.post(url(Principal, "change", bot.pk), NO_GRANTS)
    assert read_controls("acme").disabled_principals == {"bot"}
    assert latest()[3] == {"before": {"is_active": True}, "after": {"is_active": False}}


def test_a_change_and_its_audit_entry_commit_together(monkeypatch):
    client, grant = owner().client(raise_request_exception=False), teammate().row.grants.get()
    deletion = {"action": "delete_selected", "_selected_action": [grant.pk], "post": "yes"}
    with monkeypatch.context() as patch:
        patch.setattr(changes, "record", lambda *entry: 1 / 0)
        client.post(url(Grant, "changelist"), deletion)
        client.post(url(Role, "add"), {"name": "lead", **NO_GRANTS})
    assert Grant.objects.filter(pk=grant.pk).exists()
    assert not Role.objects.filter(name="lead").exists()

    client.post(url(Grant, "changelist"), deletion)
    assert latest()[:3] == ("olivia", "grant.deleted", "theo may run *")


def test_a_key_is_shown_once_and_can_be_revoked():
    client, theo = owner().client(), teammate()
    response = client.post(url(ApiKey, "add"), {"principal": theo.row.pk, "label": "CI"})
    secret, key = response.context["secret"], ApiKey.objects.get()
    assert "no-store" in response["Cache-Control"]
    assert actor_for_key(secret).id == "theo"
    for page in (url(ApiKey, "changelist"), url(ApiKey, "change", key.pk), reverse("audit")):
        assert secret not in client.get(page).text
    client.post(reverse("key-revoke", args=[key.pk]))
    assert actor_for_key(secret) is None
    assert latest()[:2] == ("olivia", "key.revoked")


def test_a_tenant_sets_its_retention_but_not_its_running_cap():
    client, tenant = owner().client(), Tenant.objects.get()
    form = {"name": "Acme", "retention_days": 30, "max_running_runs": 999, "slug": "other"}
    client.post(url(Tenant, "change", tenant.pk), form)
    assert Tenant.objects.values_list("slug", "retention_days", "max_running_runs").get() == (
        "acme",
        30,
        None,
    )
    assert client.get(url(Tenant, "add")).status_code == 403


def test_a_superuser_manages_accounts_and_no_password_reaches_the_trail():
    client = superuser().client()
    passwords = {"password1": "the first of two", "password2": "the first of two"}
    client.post(url(User, "add"), {"username": "ann", "usable_password": "true", **passwords})
    ann = User.objects.get(username="ann")
    assert client.get(url(User, "change", ann.pk)).status_code == 200
    passwords = {"password1": "the second of two", "password2": "the second of two"}
    client.post(reverse("admin:auth_user_password_change", args=[ann.pk]), passwords)
    assert User.objects.get(username="ann").check_password("the second of two")
    assert latest("*")[:3] == ("superuser:sue", "account.password_set", "ann")
    assert ann.password not in str(list(Entry.objects.values()))


def test_a_locked_limit_is_the_superusers_alone():
    client = owner().client()
    limit = SpendLimit.objects.create(tenant=Tenant.objects.get(), max_usd=5, is_locked=True)
    form = {"scope": "tenant", "period": "month", "max_usd": 500}
    assert client.post(url(SpendLimit, "change", limit.pk), form).status_code == 403
    deletion = {"action": "delete_selected", "_selected_action": [limit.pk], "post": "yes"}
    client.post(url(SpendLimit, "changelist"), deletion)
    assert SpendLimit.objects.get().max_usd == 5
    superuser().client().post(url(SpendLimit, "change", limit.pk), form)
    assert SpendLimit.objects.get().max_usd == 500


def test_pausing_and_lifting_reach_the_runtime():
    client = owner().client()
    for key in ("tenant", "tool:pay", "tool:pay"):
        client.post(reverse("pauses"), {"key": key, "reason": "<b>incident</b>"})
    assert read_controls("acme").paused == {"tenant", "tool:pay"}
    assert read_controls("globex").paused == set()
    assert "&lt;b&gt;incident" in client.get(reverse("pauses")).text
    assert client.post(reverse("pauses"), {"key": "pay"}).status_code == 400
    client.post(reverse("pauses"), {"key": "tenant", "lift": "1"})
    assert read_controls("acme").paused == {"tool:pay"}
    assert latest()[:3] == ("olivia", "pause.lifted", "tenant")


def test_a_tasks_manager_pauses_that_task_and_nothing_else():
    client = make_person("max", allow=["manage:refund"]).client()
    keys = ["task:refund", "task:other", "tool:pay", "tenant"]
    assert [client.post(reverse("pauses"), {"key": key}).status_code for key in keys] == [
        302,
        403,
        403,
        403,
    ]
    assert teammate().client().get(reverse("pauses")).status_code == 403
