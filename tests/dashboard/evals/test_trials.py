from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.audit.models import Entry
from dashboard.evals.models import Trial, TriedRun
from dashboard.governance import profiles
from dashboard.runs.retention import prune_runs
from dashboard.tenancy.erasure import erase
from tests.support.people import OTHER_TENANT, make_person, outsider, owner, superuser, teammate
from tests.support.recorded import STRICTER, finish_trials, rule, write_draft
from tests.support.shopfloor import Api

PAGE = "/manage/profiles/tenant/what-if/"
ROUTE = "profiles/tenant/what-if"


def tried(person, draft=STRICTER):
    write_draft(person, draft)
    api = Api(person)
    assert api.post(ROUTE).status_code == 202
    finish_trials()
    return api.get(ROUTE).json()


def verdicts(trial):
    return {run["run_id"]: run["verdict"] for run in trial["runs"]}


def test_a_trial_says_what_the_draft_would_have_done_and_does_none_of_it(desk):
    small, medium, large = desk.pay(20), desk.pay(70), desk.pay(450)
    asked = len(desk.model.requests)

    trial = tried(owner())

    assert (trial["state"], trial["replayed"], trial["stale"]) == ("done", 3, None)
    assert [(run["run_id"], run["verdict"], run["why"], run["line"]) for run in trial["runs"]] == [
        (large, "blocked", "policy.rules[ceiling] blocks", 6),
        (medium, "needs_approval", "policy.rules[second-look] asks for a person", 3),
        (small, "same", "", None),
    ]
    assert (desk.paid, len(desk.model.requests)) == ([20, 70, 450], asked)
    assert Entry.objects.get(action="profile.tried").actor == "olivia"


def test_a_second_reason_for_an_approval_that_was_needed_anyway_is_no_change(desk):
    gated, olivia = desk.pay(200), owner()
    trial = tried(olivia, "policy: {rules: [{id: all, when: 'true', effect: require_approval}]}")
    assert verdicts(trial) == {gated: "same_end"}
    assert "would have changed none of 1 recent run" in olivia.client().get(PAGE).text


def test_dropping_a_published_rule_shows_who_would_no_longer_be_asked(desk, store):
    olivia = owner()
    draft = write_draft(olivia, STRICTER.replace("when: ", "when: tool.name == 'refund' && "))
    profiles.publish(olivia.actor, "tenant", revision=draft.revision, version="1.0.0")
    store.forget_controls()
    gated, denied = desk.pay(70), desk.pay(450)

    trial = tried(olivia, "# Nothing.")

    # Nobody was ever asked about the run that was denied.
    assert verdicts(trial) == {gated: "needs_no_approval", denied: "needs_approval"}


def test_what_the_current_spec_changes_anyway_is_not_blamed_on_the_draft(desk):
    blocked_anyway, gated_anyway = desk.pay(30), desk.pay(40)
    rules = [rule("new", "args.usd == 30", "deny"), rule("ask", "true", "require_approval")]
    desk.restart(policy={"rules": rules})
    olivia = owner()

    trial = tried(olivia, "policy: {rules: [{id: mine, when: args.usd == 40, effect: deny}]}")

    assert verdicts(trial) == {blocked_anyway: "already", gated_anyway: "blocked"}
    assert trial["runs"][0]["why"] == "policy.rules[mine] blocks"
    assert trial["runs"][0]["drifted"]
    assert "without the draft" in olivia.client().get(PAGE).text
    assert "adds nothing" in olivia.client().get(f"{PAGE}runs/{blocked_anyway}/").text


def test_the_editor_saves_and_tries_and_the_report_leads_to_each_comparison(desk):
    desk.pay(20)
    large = desk.pay(450, note="<b>desk</b>")
    client = owner().client()
    assert "before you publish it" in client.get(PAGE).text

    running = client.post(PAGE, {"text": STRICTER, "revision": 0}, follow=True)
    assert "Starting on 2 runs" in running.text
    finish_trials()

    report = client.get(PAGE).text
    assert "would have changed 1 of 2 recent runs" in report
    assert "&lt;b&gt;desk" in report
    assert f"{PAGE}runs/{large}/" in report
    assert f"{PAGE}runs/{large}/" not in client.get(PAGE, {"verdict": "same"}).text
    assert "No run matches" in client.get(PAGE, {"verdict": "nonsense", "page": "x"}).text
    comparison = client.get(f"{PAGE}runs/{large}/").text
    assert "This run would now be blocked" in comparison
    assert "The first decision that differs" in comparison


def test_the_publish_page_repeats_the_summary_and_says_when_it_is_out_of_date(desk):
    large, olivia = desk.pay(450), owner()
    client, api = olivia.client(), Api(olivia)
    write_draft(olivia, STRICTER)

    def review():
        return client.get("/manage/profiles/tenant/publish/").text

    assert "hasn't been tried" in review()
    tried(olivia)
    assert "would have changed 1 of 1" in review()
    assert "Out of date" not in review()

    desk.restart(budgets={"per_run": {"max_tokens": 9_000}})
    assert api.get(ROUTE).json()["stale"] == "spec"
    write_draft(olivia, "# Thought better of it.")
    assert "The draft has changed since this was tried" in review()
    assert api.get(f"{ROUTE}/runs/{large}").json()["verdict"] == "blocked"


def test_a_draft_that_does_not_load_is_kept_and_says_why(desk):
    desk.pay(20)
    olivia, text = owner(), "policy:\n  rulez: []\n"

    editor = olivia.client().post(PAGE, {"text": text, "revision": 0}, follow=True).text
    refused = Api(olivia).post(ROUTE)

    assert "Line 2" in editor
    assert "rulez: []" in editor
    assert refused.status_code == 422
    assert "rulez" in refused.json()["details"]["errors"][0]["message"]
    assert not Trial.objects.exists()


def test_trying_from_an_editor_that_is_behind_overwrites_nothing(desk):
    olivia = owner()
    write_draft(olivia, STRICTER)
    sent_on = olivia.client().post(PAGE, {"text": "# Mine.", "revision": 0})
    assert (sent_on.status_code, sent_on.url) == (307, "/manage/profiles/tenant/")
    assert profiles.find_profile(olivia.actor, "tenant").draft == STRICTER


def test_with_nothing_to_try_it_says_what_is_missing(desk):
    olivia = owner()
    api = Api(olivia)
    assert api.get(ROUTE).status_code == 404
    assert "the draft is empty" in api.post(ROUTE).json()["message"]

    desk.restart(state={"record": False})
    desk.pay(20)
    write_draft(olivia, STRICTER)
    assert "state.record: true" in olivia.client().post(PAGE, follow=True).text


def test_only_the_newest_runs_are_tried_and_a_double_click_starts_one_trial(desk):
    _, newer = desk.pay(20), desk.pay(70)
    olivia = owner()
    write_draft(olivia, STRICTER)
    api = Api(olivia)

    assert api.post(ROUTE, {"last": 1001}).status_code == 422
    first, second = api.post(ROUTE, {"last": 1}).json(), api.post(ROUTE).json()

    assert verdicts(first) == {newer: None}
    assert first == second


def test_a_trial_stays_within_its_tenant_and_the_readers_grants(desk):
    ours, theirs = desk.pay(450), desk.pay(450, tenant=OTHER_TENANT)
    assert verdicts(tried(owner())) == {ours: "blocked"}

    manager, stranger, member = (
        Api(person) for person in (make_person("max", allow=["manage"]), outsider(), teammate())
    )
    seen = manager.get(ROUTE).json()
    assert (seen["runs"], seen["hidden"], seen["counts"]["blocked"]) == ([], 1, 0)
    assert manager.get(f"{ROUTE}/runs/{ours}").status_code == 404
    assert manager.post(ROUTE).status_code == 409
    assert stranger.get(ROUTE).status_code == 404
    assert stranger.get(f"{ROUTE}/runs/{ours}").status_code == 404
    assert Api(owner()).get(f"{ROUTE}/runs/{theirs}").status_code == 404
    refusals = member.get(ROUTE), member.post(ROUTE), member.post(f"{ROUTE}/stop")
    assert [each.status_code for each in refusals] == [403] * 3


def test_a_superuser_tries_the_baseline_on_every_tenant_without_seeing_their_content(desk):
    desk.pay(450, note="our order")
    desk.pay(450, tenant=OTHER_TENANT)
    theirs = desk.pay(450, tenant=OTHER_TENANT, note="their order", reject_for="their order is old")
    sue, page = superuser(), "/manage/profiles/baseline/what-if/"
    write_draft(sue, STRICTER, "baseline")
    client = sue.client()
    client.post(page)
    finish_trials()

    report, comparison = client.get(page).text, client.get(f"{page}runs/{theirs}/").text

    assert "would have changed 2 of 3" in report
    assert "our order" in report
    assert "“ceiling” blocks" in comparison
    assert "their order" not in report + comparison
    assert Entry.objects.get(action="profile.tried").tenant == "*"
    admin = owner().client()
    assert [admin.get(page).status_code, admin.post(page).status_code] == [403, 403]


@pytest.mark.parametrize("how", ["prune", "erase"])
def test_a_trials_rows_hold_no_content_and_go_with_their_runs(desk, how):
    theo, olivia = teammate(), owner()
    desk.pay(450, by=theo.id, note="a private matter")
    tried(olivia)
    assert "private" not in str([*TriedRun.objects.values(), *Trial.objects.values()])

    if how == "prune":
        prune_runs("acme", max(timezone.now(), desk.clock.now()) + timedelta(days=1))
    else:
        erase(olivia.actor, theo.row.pk)

    assert not TriedRun.objects.exists()
    assert "None of the runs that were tried is left" in olivia.client().get(PAGE).text


def test_erasing_an_approver_takes_their_name_out_of_the_reasons(desk):
    theo, olivia = teammate(), owner()
    desk.pay(450)
    tried(olivia)
    TriedRun.objects.update(why="No longer: theo approves")
    alias = erase(olivia.actor, theo.row.pk)
    assert TriedRun.objects.get().why == f"No longer: {alias} approves"
