"""What the administrator's pages do, through the API."""

import json
from decimal import Decimal

import pytest
from asgiref.sync import async_to_sync

from dashboard.governance.controls import read_controls
from dashboard.governance.models import SpendLimit
from tests.support.people import make_person, outsider, owner, superuser, teammate
from tests.support.shopfloor import Api

RULE = (
    "policy:\n  rules:\n"
    "    - {id: small_only, when: 'has(args.usd) && args.usd > 10', effect: deny}\n"
)


@pytest.fixture
def api(shop):
    return Api(owner())


def publish(api, text, version):
    revision = api.get("profiles/tenant").json()["draft"]["revision"]
    draft = api.post("profiles/tenant/draft", {"text": text, "revision": revision}).json()["draft"]
    return api.post("profiles/tenant/publish", {"revision": draft["revision"], "version": version})


def test_a_pause_holds_runs_until_it_is_lifted(shop, api):
    api.post("pauses", {"key": "task:chat", "reason": "Too chatty"})
    shop.run(teammate(), "chat", "Hi")
    [switch] = [each for each in api.get("pauses").json()["items"] if each["paused_at"]]
    assert (switch["key"], switch["reason"], switch["held_runs"]) == ("task:chat", "Too chatty", 1)
    assert api.post("pauses", {"key": "everything"}).status_code == 422
    assert api.post("pauses", {"key": "tenant", "reason": "x" * 201}).status_code == 422

    manager = Api(make_person("max", allow=["manage:chat"]))
    assert manager.post("pauses", {"key": "tenant"}).status_code == 403
    left = manager.post("pauses/lift", {"key": "task:chat"}).json()["items"]
    assert [(each["key"], each["paused_at"]) for each in left] == [("task:chat", None)]
    assert not read_controls("acme").paused


def test_spend_shows_without_a_limit_and_a_first_limit_counts_it(shop, api):
    shop.run(teammate(), "delegate", "Hi")
    shop.run(owner(), "chat", "Hi")
    shop.run(outsider(), "chat", "Hi")
    before = api.get("spend").json()
    assert before["today"] == {"principal": None, "usd": "0.0042", "tokens": 2468}
    assert {each["principal"] for each in before["spenders"]} == {"olivia", "theo"}
    assert "2,468 tokens" in owner().client().get("/manage/spend/").text

    def add_limit(**form):
        form = {"scope": "tenant", "period": "month", **form}
        assert owner().client().post("/admin/governance/spendlimit/add/", form).status_code == 302
        shop.runtime.store.forget_controls()

    add_limit(max_tokens=3_000)
    assert api.get("spend").json()["limits"][0]["percent"] == 82
    assert shop.run(teammate(), "chat", "Hi").error.details["code"] == "budget_exceeded"

    SpendLimit.objects.all().delete()
    add_limit(max_tokens=100_000)
    assert shop.run(teammate(), "chat", "Hi").ok
    assert Decimal(api.get("spend").json()["this_month"]["usd"]) == Decimal("0.0063")


def test_a_first_limit_that_code_makes_counts_what_was_spent_too(shop, api):
    shop.run(teammate(), "chat", "Hi")
    SpendLimit.objects.create(tenant=owner().row.tenant, max_tokens=2_468)
    assert api.get("spend").json()["limits"][0]["percent"] == 50


def test_a_profile_is_drafted_published_compared_and_rolled_back(api):
    refused = publish(api, "budgets:\n  per_run: {max_uds: 1}\n", "1.0.0")
    assert (refused.status_code, refused.json()["details"]["problems"][0]["line"]) == (422, 2)
    assert api.get("profiles/tenant").json()["draft"]["problems"][0]["line"] == 2
    assert api.post("profiles/tenant/draft", {"text": "", "revision": 0}).status_code == 422

    assert publish(api, RULE, "1.0.0").status_code == 201
    spec = api.get("apps/shop/spec").json()
    assert spec["profiles"] == ["tenant@1.0.0"]
    assert "tenant@1.0.0:3" in {setting["origin"] for setting in spec["settings"]}

    publish(api, "", "2.0.0")
    lines = api.get("profiles/tenant/changes", old="1.0.0", new="2.0.0").json()["lines"]
    assert [line["change"] for line in lines] == ["removed"] * 3
    back = api.post("profiles/tenant/roll-back", {"version": "1.0.0"}).json()
    assert (back["version"], back["text"]) == ("2.0.1", RULE)
    assert [each["version"] for each in api.get("profiles").json()["items"]] == [None, "2.0.1"]


def test_what_spans_tenants_takes_a_superusers_session(api):
    assert api.get("profiles/baseline").json()["draft"] is None
    assert api.post("profiles/baseline/draft", {"text": RULE, "revision": 0}).status_code == 403
    assert api.post("profiles", {"name": "house"}).status_code == 403
    assert "Thanks for" not in api.get("apps/shop/spec").text
    browser = superuser().client()
    assert browser.post("/api/v1/profiles", {"name": "house"}, "application/json").json()[
        "editable"
    ]
    assert "Thanks for" in browser.get("/api/v1/apps/shop/spec").text


def test_the_audit_trail_is_searched_paged_exported_and_verified(api):
    for tool in "abc":
        api.post("pauses", {"key": f"tool:{tool}"})
    first = api.get("audit", subject="pause", limit=2).json()
    rest = api.get("audit", subject="pause", cursor=first["next"]).json()
    assert [each["target"][-1] for each in first["items"] + rest["items"]] == ["c", "b", "a"]
    assert rest["next"] is None
    assert api.get("audit", subject="nonsense").json()["details"]["errors"][0]["path"] == [
        "subject"
    ]

    async def lines():
        return b"".join([chunk async for chunk in export.streaming_content]).splitlines()

    export = api.get("audit/export")
    last = json.loads(async_to_sync(lines)()[-1])
    head = f"acme:{last['seq']}:{last['hash']}"
    assert api.post("audit/verify").json() == {"intact": True, "problem": None, "head": head}


def test_access_is_explained_to_oneself_and_to_administrators(api):
    theo = Api(teammate())
    own = theo.get("access", task="refund").json()
    denied = dict.fromkeys(["view", "approve", "manage"])
    assert own["tasks"] == {"refund": {"run": "Own grant: run on *", **denied}}
    assert api.get("access", principal="theo", task="refund").json() == own
    assert theo.get("access", principal="olivia").status_code == 403
    assert api.get("access", principal=outsider().id).status_code == 404
