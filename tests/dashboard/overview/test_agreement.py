"""One figure is the same wherever it is shown."""

import csv
import importlib
from datetime import timedelta
from decimal import Decimal

import pytest
from asgiref.sync import async_to_sync
from django.apps import apps
from django.db.models import F
from django.utils import timezone

from dashboard.governance.models import SpendLimit
from dashboard.runs.models import Run, Sample
from harnessweaver.evals.reports import report_on
from tests.support.people import TENANT

ASKED = [{"role": "user", "content": "Hello"}]
MIGRATION = importlib.import_module("dashboard.runs.migrations.0007_use_of_children")


async def asking(s):
    return await s.generate(messages=ASKED)


def open_today(till, *args, **options):
    till.open(*args, **options)
    till.desk.clock.set(timezone.now())


def exported(till, column):
    async def read(response):
        return b"".join([part async for part in response.streaming_content]).decode("utf-8-sig")

    text = async_to_sync(read)(till.browser.get("/api/v1/runs/export.csv"))
    return sum(Decimal(line[column]) for line in csv.DictReader(text.splitlines()))


@pytest.mark.parametrize("is_from_release", [False, True])
def test_a_childs_cost_is_counted_once(till, is_from_release):
    async def parent(s):
        await asking(s)
        await s.run("child", "A1")

    usage = {"input_tokens": 100, "output_tokens": 10}
    replies = [{"text": "Hi", "cost_usd": usd, "usage": usage} for usd in (0.1, 0.25)]
    open_today(till, parent, *replies, child=asking)
    assert till.run().cost_usd == 0.35
    if is_from_release:
        Run.objects.update(children_cost_usd=0, children_input_tokens=0, children_output_tokens=0)
        MIGRATION.fill_in_from_children(apps, None)
    assert till.api.get("overview").json()["total"]["cost_usd"] == 0.35
    assert till.api.get("spend").json()["today"] == {
        "principal": None,
        "usd": "0.35",
        "tokens": 220,
    }
    assert (exported(till, "cost_usd"), exported(till, "input_tokens")) == (Decimal("0.35"), 200)
    assert "$0.25 of it in child runs" in till.page()


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/Los_Angeles"])
@pytest.mark.parametrize(("within", "hours_apart"), [("24h", 0.7), ("7d", 5), ("30d", 19)])
def test_a_period_holds_the_same_runs_on_the_overview_and_in_the_list(
    till, zone, within, hours_apart
):
    moments = [timezone.now() - timedelta(hours=hours_apart * number) for number in range(45)]
    origin = {"tenant": TENANT, "status": "completed", "principal": "theo"}
    Run.objects.bulk_create(
        Run(f"run_{number}", created_at=at, updated_at=at, **origin)
        for number, at in enumerate(moments)
    )
    total = till.api.get("overview", within=within, zone=zone).json()["total"]["runs"]
    assert 0 < total < len(moments)
    till.browser.cookies["zone"] = zone
    assert till.browser.get("/", {"within": within}).context["overview"].total.runs == total
    assert len(till.browser.get("/runs/", {"within": within}).context["rows"]) == total


def test_a_limit_that_refuses_calls_while_far_from_used_up_says_so_and_why(till):
    prices = {"tiny": {"input_per_mtok": 0, "output_per_mtok": 10}}
    models = {"default": "tiny", "prices": prices, "default_max_tokens": 6700}
    open_today(till, asking, {"text": "Hi", "cost_usd": 0.01}, models=models)
    till.run()
    limit = SpendLimit.objects.create(tenant=till.fiona.row.tenant, max_usd="0.05")
    till.desk.store.forget_controls()
    assert [till.run().status for _ in range(2)] == ["blocked"] * 2

    [use] = till.api.get("spend").json()["limits"]
    assert (use["percent"], use["refused_calls"]) == (20, 2)
    assert "its worst case, $0.067, with $0.04 left" in use["refusing"]
    page = till.page("/manage/spend/")
    assert "Refusing calls" in page
    assert "2 calls refused this month" in page
    assert use["refusing"] in page
    assert "20% used · Refusing calls" in till.page("/")
    assert "it is refusing model calls" in till.theo.client().get("/tasks/").text

    SpendLimit.objects.filter(pk=limit.pk).update(max_usd=1)
    page = till.page("/manage/spend/")
    assert "efusing" not in page
    assert "There is room for such a call now" in page


@pytest.mark.parametrize("is_from_release", [False, True])
def test_blocked_runs_are_shown_apart_from_a_graders_failures(till, is_from_release):
    async def code(s):
        await s.tool("refund", usd=amounts.pop())
        return "done"

    amounts = [901, 1, 2, 3]
    online = {"sample_rate": 1, "graders": ["schema_valid", {"status": "completed"}]}
    rule = {"id": "cap", "when": "args.usd > 900", "effect": "deny"}
    open_today(till, code, evals={"online": online}, policy={"rules": [rule]})
    blocked = [till.run() for _ in range(4)][-1]
    if is_from_release:
        shapes = set(Sample.objects.values_list("shape", flat=True))
        Sample.objects.filter(run_id=blocked.run_id).update(shape=F("shape").bitxor(1))
        MIGRATION.set_stopped_samples_apart(apps, None)
        assert set(Sample.objects.values_list("shape", flat=True)) == shapes

    [task] = till.api.get("evals").json()["tasks"]
    rates = {rate["name"]: (rate["count"], rate["of"]) for rate in task["graders"]}
    assert (task["stopped"], rates) == (1, {"schema_valid": (3, 3), "status": (3, 4)})
    assert "1 of them was blocked, escalated or cancelled" in till.page("/evals/")
    assert "No output to grade" in till.page("/evals/samples/?stopped=true")
    assert "No sample matches" in till.page("/evals/samples/?failed=schema_valid")
    report = report_on(async_to_sync(till.desk.harness.samples)())
    assert (report.stopped, [trend.pass_rate for trend in report.trends]) == (1, [1, 0.75])
