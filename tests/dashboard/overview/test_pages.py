import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.approvals.models import Request
from dashboard.governance import profiles
from dashboard.governance.models import SpendLimit, SpendTotal
from dashboard.jobs.models import Heartbeat
from dashboard.runs.models import Run
from tests.support.people import make_person, outsider, owner, superuser, teammate
from tests.support.shopfloor import Api, order

TENANT_PROFILE = """
guardrails: {output: [{id: house-secrets, use: secrets.scan}]}
policy:
  rules:
    - id: small
      when: tool.name == 'pay' && args.usd > 77
      effect: require_approval
      reason: <b>Look</b> twice
"""


@pytest.fixture
def busy(shop):
    """Theo's runs: one completed, one blocked, one approved and one that waits."""
    runs = {usd: shop.run(teammate(), "refund", order(usd)) for usd in (50, 950, 250, 300)}
    answer = Api(owner()).post(
        f"approvals/{runs[250].approval.approval_id}", {"decision": "approve"}
    )
    assert answer.status_code == 200
    shop.advance(runs[250].run_id)
    answered = Request.objects.filter(run_id=runs[250].run_id)
    answered.update(resolved_at=answered.get().requested_at + timedelta(minutes=12))
    return {usd: run.run_id for usd, run in runs.items()}


def links_in(page, section):
    markup = re.search(rf'(?s)<section[^>]* id="{section}".*?</section>', page.text)[0]
    return [html.unescape(url) for url in re.findall(r'href="(/runs/\?[^"]*)"', markup)]


def test_every_figure_leads_to_its_runs(busy):
    client = owner().client()
    page = client.get("/")

    def behind(url):
        return {run.pk for run in client.get(url).context["page"].runs}

    def behind_all(section):
        return set().union(*map(behind, links_in(page, section)))

    assert "12 min" in page.text
    assert "Policy rule “cap”" in page.text
    assert [item.row.run_id for item in page.context["waiting"]] == [busy[300]]
    assert {key.part.series: behind(key.url) for key in page.context["legend"]} == {
        "completed": {busy[50], busy[250]},
        "blocked": {busy[950]},
        "awaiting_approval": {busy[300]},
    }
    assert behind_all("spend") == set(busy.values())
    assert behind_all("blocks") == {busy[950]}
    assert behind_all("waits") == {busy[250]}
    assert behind("/runs/?answered=false") == set(busy.values()) - {busy[250]}


def test_the_api_adds_up_only_what_the_caller_may_see(busy):
    def total(person):
        return Api(person).get("overview", within="24h", zone="Asia/Tokyo").json()["total"]

    assert total(owner())["by_status"] == {"completed": 2, "blocked": 1, "awaiting_approval": 1}
    assert total(teammate())["median_wait_seconds"] == 720
    assert total(make_person("cleo", allow=["view:chat", "approve"]))["runs"] == 0
    assert total(outsider())["runs"] == 0


def test_a_wrong_period_or_zone_is_refused_but_a_wrong_cookie_means_utc(shop):
    api, client = Api(owner()), owner().client()
    assert client.get("/?within=1y").status_code == 400
    assert api.get("overview", within="1y").status_code == 422
    assert api.get("overview", zone="Mars").json()["details"]["errors"][0]["path"] == ["zone"]
    for cookie, zone in (("Asia%2FTokyo", "Asia/Tokyo"), ("Mars", "UTC")):
        client.cookies["zone"] = cookie
        assert client.get("/").context["overview"].zone == zone


def test_a_limits_amounts_take_seeing_every_run_and_workers_names_a_superuser(shop):
    now, tenant = timezone.now(), owner().row.tenant
    SpendLimit.objects.create(tenant=tenant, max_usd=200)
    SpendLimit.objects.create(tenant=tenant, max_usd=10, scope="one", principal=owner().row)
    SpendTotal.objects.create(
        tenant="acme", period="month", start=now.date().replace(day=1), usd=170
    )
    Heartbeat.objects.create(name="host:1", apps=["shop"], started_at=now, seen_at=now)

    def told(person):
        body = person.client().get("/api/v1/overview").json()
        limits = [(each["percent"], each["used_usd"], each["is_near"]) for each in body["limits"]]
        return limits, body["workers"]["alive"], len(body["workers"]["processes"])

    assert told(superuser()) == ([(85, 170, True), (0, 0, False)], 1, 1)
    assert told(teammate()) == ([(85, None, True)], 1, 0)
    assert told(outsider()) == ([], 1, 0)
    shop.start(owner(), "chat", "Hello")
    assert "$170.00 of $200.00 · 85% used" in owner().client().get("/").text


def test_an_empty_overview_says_what_to_do_first(shop, serve_apps):
    olivia = owner()
    client = olivia.client()
    assert "Start your first run" in client.get("/").text
    assert "No runs to show you yet" in make_person("nel").client().get("/").text
    shop.run(olivia, "chat", "Hello")
    Run.objects.update(created_at=timezone.now() - timedelta(days=9))
    assert "No run started in the last 7 days" in client.get("/").text
    serve_apps([])
    assert "Serve your first task" in outsider().client().get("/").text
    assert "No app is served" in client.get("/catalogue/").text


@pytest.mark.parametrize(("path", "queries"), [("/", 20), ("/catalogue/", 9)])
def test_the_number_of_queries_is_pinned(busy, path, queries, django_assert_num_queries):
    client = owner().client()
    with django_assert_num_queries(queries):
        assert client.get(path).status_code == 200


def catalogue_of(person):
    return Api(person).get("catalogue").json()["items"]


def test_the_catalogue_shows_each_tenant_its_own_controls(shop):
    profiles.save_draft(owner().actor, "tenant", TENANT_PROFILE, revision=0)
    profiles.publish(owner().actor, "tenant", revision=1, version="1.0.0")

    def controls(person):
        [app] = catalogue_of(person)
        return {each["id"] for each in (*app["rules"], *app["tasks"][0]["guards"])}

    assert controls(outsider()) == {"cap", "pii", "lawyers"}
    assert controls(owner()) == {"cap", "pii", "lawyers", "small", "house-secrets"}
    page = owner().client().get("/catalogue/").text
    assert "&lt;b&gt;Look&lt;/b&gt; twice" in page
    assert "args.usd &gt; 77" in page
    assert "Some calls, by <bdi>finance</bdi>" in page
    assert "shop_handlers" not in page


def test_the_catalogue_keeps_to_grants(shop):
    [chat_only] = catalogue_of(make_person("cleo", allow=["view:chat"]))
    assert [(task["name"], task["may_run"]) for task in chat_only["tasks"]] == [("chat", False)]
    assert chat_only["tools"] == []
    assert "args.usd" in str(catalogue_of(owner()))
    assert "args.usd" not in str(catalogue_of(teammate()))

    nobody = make_person("nel")
    assert catalogue_of(nobody) == []
    assert "No task is open to you" in nobody.client().get("/catalogue/").text
    assert nobody.client().get("/catalogue/?app=shop").status_code == 404
