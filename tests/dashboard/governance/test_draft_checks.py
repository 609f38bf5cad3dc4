"""A draft is checked against the served apps and the tenant, and not only for whether it loads."""

from pathlib import Path

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.governance import profiles
from dashboard.governance.controls import read_profiles
from dashboard.governance.models import ProfileVersion
from dashboard.governance.surroundings import announce_apps
from dashboard.jobs.models import Heartbeat
from dashboard.tenancy.models import Role
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec, spec_from_mapping
from tests.support.people import make_person, owner, superuser

pytestmark = pytest.mark.django_db(transaction=True)

DESK = Path(__file__).parents[2] / "support" / "rules_desk"


@pytest.fixture(autouse=True)
def spec(serve_apps):
    loaded = load_spec(DESK)
    serve_apps([Runtime(loaded)])
    return loaded


def rule(when, more="effect: require_approval"):
    return f'policy:\n  rules:\n    - {{id: large, when: "{when}", {more}}}\n'


MISSPELT = rule("tool.name == 'Refund' && args.amount_usd > 50")


def test_a_tool_named_as_pages_show_it_is_a_problem_and_is_not_published():
    client = owner().client()
    draft = {"text": MISSPELT, "revision": 0}
    page = client.post(reverse("profile", args=["tenant"]), draft, follow=True)
    assert "No tool is called Refund. Did you mean refund?" in page.text
    assert "no problem found" not in page.text

    publication = {"version": "1.0.0", "revision": 1}
    refused = client.post(reverse("profile-publish", args=["tenant"]), publication)
    assert (refused.status_code, read_profiles("acme").tenant) == (422, None)


def draft_of(text, person=None, name="tenant"):
    person = person or owner()
    revision = profiles.find_profile(person.actor, name).revision
    body = {"text": text, "revision": revision}
    client = person.client()
    return client.post(f"/api/v1/profiles/{name}/draft", body, "application/json").json()["draft"]


def messages(listed):
    return [each["message"] for each in listed]


def test_a_role_of_another_tenant_does_not_exist_here():
    make_person("cleo", tenant="globex", roles=["cfo"])
    stages = "effect: require_approval, stages: [{approver_role: Finance}, {approver_role: cfo}]"
    problems = draft_of(rule("tool.name == 'refund'", stages))["problems"]
    assert messages(problems) == [
        "No role is called Finance. Did you mean finance?",
        "No role is called cfo. Choose among: finance. An administrator can add it under Roles.",
    ]
    assert problems[0]["line"] == 3
    baseline = rule("tool.name == 'refund'", "effect: require_approval, approver_role: cfo")
    assert draft_of(baseline, superuser(), "baseline")["problems"] == []


def test_a_totals_tools_are_checked():
    text = "tools:\n  totals:\n    - {tools: [Refund], sum: args.amount_usd, per: day, max: 5}\n"
    assert messages(draft_of(text)["problems"]) == [
        "No tool is called Refund. Did you mean refund?"
    ]


def test_what_will_have_no_effect_is_pointed_out_and_can_be_published():
    olivia = owner()
    Role.objects.create(tenant=olivia.row.tenant, name="cfo")
    asks = rule("tool.name == 'refund'", "effect: require_approval, approver_role: cfo")
    draft = draft_of(asks + "budgets:\n  per_run: {max_tool_calls: 50, max_tokens: 9}\n", olivia)
    assert (draft["problems"], messages(draft["warnings"])) == (
        [],
        [
            "Nobody has the role cfo yet, so nobody could give this approval.",
            "50 has no effect on the app desk: its own limit of 10 is lower, and stays.",
        ],
    )
    for page in ("profile", "profile-publish"):
        assert "50 has no effect" in olivia.client().get(reverse(page, args=["tenant"])).text
    profiles.publish(olivia.actor, "tenant", revision=draft["revision"], version="1.0.0")


def test_a_published_profile_with_a_mistake_keeps_loading_and_can_be_gone_back_to(spec):
    olivia = owner()
    profile = profiles.save_draft(olivia.actor, "tenant", MISSPELT, revision=0)
    ProfileVersion.objects.create(profile=profile, version="1.0.0", text=MISSPELT)
    assert [each.id for each in spec.with_stored(read_profiles("acme")).policy.rules] == ["large"]
    profiles.publish(
        olivia.actor, "tenant", revision=draft_of("", olivia)["revision"], version="2.0.0"
    )
    assert profiles.roll_back(olivia.actor, "tenant", "1.0.0").text == MISSPELT


def test_the_tools_of_another_live_process_count(spec, serve_apps):
    announce_apps([spec])
    serve_apps([Runtime(spec_from_mapping({"metadata": {"name": "other"}}))])
    text = rule("tool.name == 'refund' && args.amount > 50")
    assert messages(draft_of(text)["problems"]) == ["No tool is called refund."]
    now = timezone.now()
    Heartbeat.objects.create(name="worker", apps=["desk"], started_at=now, seen_at=now)
    assert messages(draft_of(text)["problems"]) == [
        "refund has no argument called amount. Did you mean amount_usd?"
    ]


def test_a_shared_profile_may_name_a_tool_of_an_app_that_is_yet_to_extend_it():
    sue = superuser()
    profiles.add_shared_profile(sue.actor, "house")
    draft = draft_of(rule("tool.name == 'send_wire'"), sue, "house")
    assert (len(draft["problems"]), len(draft["warnings"])) == (0, 1)
    assert len(draft_of(MISSPELT, sue, "house")["problems"]) == 1
