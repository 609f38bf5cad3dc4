"""Bringing people and programs in, and taking them out again, through the API."""

import json

import pytest
from django.test import Client

from dashboard.audit.models import Entry
from dashboard.audit.verification import stored_head, verify_stored
from dashboard.governance.models import SpendLimit
from tests.support.people import PASSWORD, owner, superuser, teammate
from tests.support.shopfloor import Api

CHAT = {"task": "chat", "input": "Hi"}


@pytest.fixture
def api(shop):
    return Api(owner())


def actions_since(head):
    entries = Entry.objects.filter(tenant="acme", seq__gt=head.seq).order_by("seq")
    return list(entries.values_list("action", flat=True))


def test_a_program_gets_a_role_and_a_key_and_loses_each_again(api):
    head = stored_head("acme")
    api.post("roles", {"name": "chatter"})
    grant = {"action": "run", "tasks": "ch*", "role": "chatter"}
    [grant_id] = {api.post("grants", grant).json()["id"] for _ in range(2)}
    bot = {"id": "bots/desk", "kind": "service", "roles": ["chatter"], "attrs": {"region": "EU"}}
    assert api.post("principals", bot).status_code == 201
    issued = api.post("keys", {"principal": "bots/desk", "label": "Desk"}).json()

    def start():
        headers = {"Authorization": f"Bearer {issued['key']}"}
        return Client().post("/api/v1/runs", CHAT, "application/json", headers=headers).status_code

    assert start() == 202
    listed = api.get("keys", principal="bots/desk")
    assert listed.json()["items"][0]["last_used_at"]
    assert issued["key"] not in listed.text
    assert [each["id"] for each in api.get("grants", role="chatter").json()["items"]] == [grant_id]

    api.post(f"grants/{grant_id}/delete")
    assert start() == 403
    disabled = api.post("principals/bots/desk/change", {"enabled": False}).json()
    assert (start(), disabled["roles"], disabled["attrs"]) == (401, ["chatter"], {"region": "EU"})
    api.post("principals/bots/desk/change", {"enabled": True})
    assert api.post(f"keys/{issued['id']}/revoke").json()["status"] == "revoked"
    assert start() == 401
    api.post("roles/chatter/delete")
    assert api.get("principals/bots/desk").json()["roles"] == []

    assert actions_since(head) == [
        *("role.created", "grant.created", "principal.created", "key.created", "grant.deleted"),
        *("principal.changed", "principal.changed", "key.revoked", "role.deleted"),
    ]


def test_a_person_is_invited_given_a_role_and_erased(api, client, settings):
    settings.HARNESSWEAVER_URL = "https://agents.example.com"
    api.post("principals", {"id": "ann", "kind": "person"})
    link = api.post("principals/ann/invite").json()["url"]
    assert link.startswith("https://agents.example.com/join/")
    client.post(link, {"username": "ann", "password1": PASSWORD, "password2": PASSWORD})
    assert api.post("principals/ann/change", {"roles": ["finance"]}).json()["has_account"]
    change = json.loads(Entry.objects.filter(action="principal.changed").latest("seq").details)
    assert change == {"before": {"roles": []}, "after": {"roles": ["finance"]}}

    assert api.post("principals/ann/erase", {"confirmation": "anne"}).status_code == 422
    alias = api.post("principals/ann/erase", {"confirmation": "ann"}).json()["alias"]

    assert api.get("principals/ann").status_code == 404
    assert api.post(f"principals/{alias}/change", {"enabled": True}).status_code == 422
    assert '"ann"' not in api.get("audit").text
    assert verify_stored("acme").problem is None


def test_lists_come_in_pages(api):
    teammate()
    first = api.get("principals", limit=1).json()
    rest = api.get("principals", limit=1, cursor=first["next"]).json()
    assert [each["id"] for each in first["items"] + rest["items"]] == ["olivia", "theo"]
    assert rest["next"] is None


def test_a_mistake_names_its_field_and_changes_nothing(api):
    head, person = stored_head("acme"), {"id": "ann", "kind": "person"}
    mistakes = [
        ("principals", person | {"id": "two words"}, ["id"]),
        ("principals", person | {"id": "superuser:ann"}, ["id"]),
        ("principals", person | {"id": "olivia"}, []),
        ("principals", person | {"roles": ["finanse"]}, ["roles"]),
        ("roles", {"name": "finance"}, []),
        ("grants", {"action": "run"}, []),
        ("grants", {"action": "run", "role": "finance", "tasks": "*a*b*c*"}, ["tasks"]),
        ("keys", {"principal": "olivia", "expires_at": "2001-01-01T00:00Z"}, []),
        ("keys", {"principal": "olivia", "expires_at": "9999-12-31T23:59-05:00"}, ["expires_at"]),
        ("limits", {"period": "day"}, []),
        ("limits", {"period": "day", "max_usd": -1}, ["max_usd"]),
        ("limits", {"period": "day", "max_usd": "1e400"}, ["max_usd"]),
        ("limits", {"period": "day", "max_tokens": 10**30}, ["max_tokens"]),
    ]
    for path, body, field in mistakes:
        refused = api.post(path, body)
        assert refused.status_code == 422, body
        assert refused.json()["details"]["errors"][0]["path"] == field, body
    assert stored_head("acme") == head


def test_a_limit_binds_until_it_is_deleted_and_a_locked_one_takes_a_superuser(shop, api):
    theo, tiny = teammate(), {"period": "day", "max_tokens": 1}
    limit = api.post("limits", tiny | {"scope": "one", "principal": "theo"}).json()
    assert api.get("limits").json()["items"] == [limit]
    assert shop.run(theo, "chat", "Hi").error.details["code"] == "budget_exceeded"
    api.post(f"limits/{limit['id']}/delete")
    assert shop.run(theo, "chat", "Hi").ok

    locked = tiny | {"is_locked": True}
    assert api.post("limits", locked).status_code == 403
    limit = superuser().client().post("/api/v1/limits", locked, "application/json").json()
    assert api.post(f"limits/{limit['id']}/delete").status_code == 403
    assert SpendLimit.objects.get().is_locked
