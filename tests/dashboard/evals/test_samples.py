from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from dashboard.core.pages.zones import zone_named
from dashboard.core.sql import transaction
from dashboard.evals.samples import PAGE_SIZE, Share, read_report
from dashboard.overview.periods import period_up_to
from dashboard.store import samples
from harnessweaver.contract.evals import Grade, GuardFiring, OnlineSample
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.shopfloor import Api

pytestmark = pytest.mark.usefixtures("store")

LEGAL = "guardrails.input[legal]"


def sample(run_id, *, at=None, task="refund", tenant="acme", fires=None, **grades):
    firings = [] if fires is None else [GuardFiring(guard=LEGAL, action="block", shadow=fires)]
    with transaction() as current:
        samples.put(
            current,
            OnlineSample(
                run_id=run_id,
                task=task,
                tenant=tenant,
                at=at or timezone.now(),
                status="completed",
                grades={name: Grade.of(passed) for name, passed in grades.items()},
                guards=firings,
            ),
        )


def test_pass_rates_are_counted_by_task_grader_and_the_readers_day():
    now = datetime(2031, 3, 10, 12, tzinfo=UTC)
    # In Tokyo the first of these is on the 10th already.
    sample("late", at=now - timedelta(hours=20), polite=False, valid=True)
    sample("early", at=now - timedelta(hours=22), polite=True)
    sample("today", at=now, polite=True, valid=True, fires=True)
    sample("enforced", at=now, polite=True, valid=True, fires=False)
    sample("old", at=now - timedelta(days=9), polite=False)
    sample("other", at=now, task="ask", polite=False)

    ask, refund = read_report(
        owner().actor, period_up_to(now, "7d", zone_named("Asia/Tokyo"))
    ).tasks

    assert [(each.task, each.samples) for each in (ask, refund)] == [("ask", 1), ("refund", 4)]
    polite, valid = refund.graders
    assert [(share.count, share.of) for share in polite.buckets[-3:]] == [(0, 0), (1, 1), (2, 3)]
    assert (valid.name, valid.count, valid.of) == ("valid", 3, 3)
    assert [(rate.name, rate.count, rate.of) for rate in refund.shadow_guards] == [(LEGAL, 1, 4)]


def test_real_runs_reach_the_page_and_a_quiet_shadow_guard_is_listed(desk):
    watchers = [
        {"id": name, "use": "topic.deny", "mode": "log_only", "topics": {name: [name]}}
        for name in ("lawyer", "press")
    ]
    online = {"sample_rate": 1, "graders": [{"status": "completed"}]}
    desk.restart(guardrails={"input": watchers}, evals={"online": online})
    desk.clock.set(timezone.now() - timedelta(hours=1))
    calm, angry = desk.pay(20), desk.pay(20, note="my lawyer will call")
    client = owner().client()

    page = client.get("/evals/")
    [task] = page.context["tasks"]

    assert [panel.rate.percent for panel in task["graders"] + task["guards"]] == [
        "100%",
        "50%",
        "0%",
    ]
    listed = client.get(task["guards"][0].url).text
    assert f"/runs/{angry}/" in listed
    assert calm not in listed


def test_the_samples_behind_a_figure_are_paged_newest_first():
    now = timezone.now()
    for number in range(PAGE_SIZE + 2):
        sample(f"bad{number}", at=now - timedelta(seconds=number), polite=False, fires=number == 3)
    sample("good", polite=True)
    api, since = Api(owner()), (now - timedelta(days=1)).isoformat()

    def listed(**filters):
        found = api.get("evals/samples", since=since, **filters).json()
        return found["total"], [item["run_id"] for item in found["items"]]

    assert listed(failed="polite", page=2) == (PAGE_SIZE + 2, ["bad50", "bad51"])
    assert listed(guard=LEGAL) == (1, ["bad3"])
    assert listed(task="ask") == listed(failed="nobody") == (0, [])


def test_readers_see_only_the_tasks_that_they_may_view_in_their_tenant():
    sample("ours", polite=True)
    sample("secret", task="payroll", polite=True)
    sample("theirs", tenant="globex", task="theirs", polite=True)

    def seen(person):
        api = Api(person)
        listed = api.get("evals/samples", since="2000-01-01").json()["items"]
        tasks = [each["task"] for each in api.get("evals").json()["tasks"]]
        assert sorted(item["task"] for item in listed) == tasks
        return tasks

    assert seen(owner()) == ["payroll", "refund"]
    assert seen(make_person("vera", allow=["view:ref*"])) == ["refund"]
    assert seen(outsider()) == ["theirs"]
    assert seen(teammate()) == []
    assert "grant of view" in teammate().client().get("/evals/").text


def test_the_report_takes_three_queries_however_many_samples(django_assert_num_queries):
    for number in range(40):
        sample(f"run{number}", at=timezone.now() - timedelta(hours=9 * number), polite=number % 2)
    actor, period = owner().actor, period_up_to(timezone.now(), "30d", UTC)
    with django_assert_num_queries(3):
        assert read_report(actor, period).tasks[0].graders[0].percent == "50%"


def test_an_empty_page_says_how_to_get_samples_and_a_bad_filter_is_named():
    client = owner().client()
    assert "sample_rate" in client.get("/evals/").text
    assert "No sample matches" in client.get("/evals/samples/").text
    assert client.get("/evals/", {"within": "1y"}).status_code == 400
    for name, value in (("since", "soon"), ("page", "0")):
        refused = client.get("/evals/samples/", {name: value})
        assert (refused.status_code, f"“{name}” is wrong" in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("count", "of", "said"), [(1, 3, "33.3%"), (99_999, 100_000, "99.9%"), (1, 100_000, "0.1%")]
)
def test_rounding_never_hides_a_lone_failure(count, of, said):
    assert Share(count=count, of=of).percent == said
