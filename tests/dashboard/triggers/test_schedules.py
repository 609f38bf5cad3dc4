import asyncio
from datetime import datetime

import pytest
from asgiref.sync import async_to_sync

from dashboard.audit.models import Entry
from dashboard.runs.models import Run
from dashboard.runs.retention import delete_some
from dashboard.tenancy.erasure import erase
from dashboard.tenancy.models import Grant, Principal
from dashboard.triggers import firing
from dashboard.triggers.models import Firing, Trigger
from dashboard.triggers.scheduling import fire_due_schedules, skip_missed_times
from harnessweaver.errors import StoreUnavailable
from tests.dashboard.approvals.test_answering import text_of
from tests.support.people import owner, teammate
from tests.support.server import Site, wait_until
from tests.support.shopfloor import SPEC, order

HOURLY = {"cron": "0 * * * *", "input": "Hi"}
tick = async_to_sync(fire_due_schedules)


def let_pass(shop, span, times=1):
    """Each new run is advanced until it ends or waits."""
    for _ in range(times):
        shop.runtime.clock.advance(span)
        tick()
        for run in Run.objects.filter(status="pending"):
            shop.advance(run.pk)


def started():
    return [f"{run.created_at:%d %H:%M}" for run in Run.objects.order_by("created_at")]


def test_a_schedule_reads_back_and_fires_as_its_principal_and_the_run_says_so(shop, api, make):
    made = make("schedule", cron="30 10 * * MON-FRI", zone="Europe/Paris", input="Hi", name="Daily")
    assert made["in_words"] == "At 10:30 on Monday through Friday, Europe/Paris time"
    assert made["next_times"] == [f"2026-01-0{day}T10:30:00+01:00" for day in (5, 6, 7)]
    let_pass(shop, "15m", times=4)
    assert started() == ["05 09:30"]
    [fired] = api.get(f"triggers/{made['id']}").json()["firings"]
    run = api.get(f"runs/{fired['run_id']}").json()
    assert (run["trigger"], run["principal"], run["input"]) == (made["id"], "theo", "Hi")
    assert fired["run_status"] == "completed"
    assert "the trigger Daily" in text_of(teammate().client().get(f"/runs/{run['run_id']}/"))


@pytest.mark.parametrize(
    ("night", "cron", "in_utc"),
    [
        ("03-08T05:00", "30 2 * * *", ["07:00"]),
        ("03-08T05:00", "0,30 2,3 * * *", ["07:00", "07:30"]),
        ("03-08T05:00", "30 * * * *", ["05:30", "06:30", "07:30"]),
        ("11-01T05:00", "30 1 * * *", ["05:30"]),
        ("11-01T05:00", "30 * * * *", ["05:30", "06:30", "07:30"]),
        # Made during the second round of the repeated hour, after the first had had its time.
        ("11-01T06:00", "30 1 * * *", []),
    ],
)
def test_when_the_clocks_change(shop, make, night, cron, in_utc):
    shop.runtime.clock.set(datetime.fromisoformat(f"2026-{night}Z"))
    make("schedule", cron=cron, zone="America/New_York", input="Hi")
    let_pass(shop, "30m", times=6)
    assert [time[3:] for time in started()] == in_utc


def test_downtime_is_made_up_for_once(shop, make):
    make("schedule", **HOURLY)
    let_pass(shop, "3d10m")
    let_pass(shop, "25m", times=2)
    assert started() == ["08 09:10", "08 10:00"]


def test_a_restore_makes_up_for_nothing(shop, make):
    make("schedule", **HOURLY)
    shop.runtime.clock.advance("3d10m")
    skip_missed_times()
    let_pass(shop, "25m", times=2)
    assert started() == ["08 10:00"]


def test_times_are_skipped_while_the_last_run_is_unfinished(shop, api, make):
    made = make("schedule", task="refund", cron="0 * * * *", input=order(500))
    let_pass(shop, "1h", times=3)
    api.post(f"runs/{Run.objects.get().pk}/cancel")
    let_pass(shop, "30m", times=2)
    assert started() == ["05 10:00", "05 13:00"]
    firings = api.get(f"triggers/{made['id']}").json()["firings"]
    assert [each["outcome"] for each in firings] == ["started", "skipped", "skipped", "started"]


def test_a_pause_is_audited_and_not_made_up_for(shop, api, make):
    path = f"triggers/{make('schedule', **HOURLY)['id']}"
    assert api.post(path, {"paused": True}).json()["next_times"] == []
    let_pass(shop, "150m")
    api.post(path, {"paused": False})
    let_pass(shop, "15m", times=2)
    assert started() == ["05 12:00"]
    trail = Entry.objects.filter(action__startswith="trigger.").order_by("seq")
    assert [each.action for each in trail] == ["trigger.created", *["trigger.changed"] * 2]


@pytest.mark.parametrize(
    ("take_away", "said"),
    [
        (lambda: Grant.objects.filter(principal__name="theo").delete(), "grant of run"),
        (lambda: Principal.objects.filter(name="theo").update(is_active=False), "disabled"),
        (lambda: Trigger.objects.update(task="gone"), "No served app"),
    ],
)
def test_the_principal_and_the_task_are_checked_each_time(shop, api, make, take_away, said):
    path = f"triggers/{make('schedule', **HOURLY)['id']}"
    let_pass(shop, "1h")
    take_away()
    let_pass(shop, "30m", times=3)
    read = api.get(path).json()
    [failure] = read["failures"]
    assert said in failure["reason"]
    assert (read["obstacle"], started()) == (failure["reason"], ["05 10:00"])
    assert api.post(path, {"paused": True}).status_code == 200


def test_a_crash_between_the_run_and_its_record_starts_no_second(shop, make, monkeypatch):
    def crash(*_, **__):
        raise StoreUnavailable("Down")

    make("schedule", **HOURLY)
    with monkeypatch.context() as patch:
        patch.setattr(firing, "record", crash)
        with pytest.raises(StoreUnavailable):
            let_pass(shop, "1h")
    let_pass(shop, "1m")
    assert Firing.objects.get().run == Run.objects.get()


def test_racing_ticks_start_one_run(shop, make):
    async def race():
        await asyncio.gather(*(fire_due_schedules() for _ in range(8)))

    make("schedule", **HOURLY)
    shop.runtime.clock.advance("1h")
    async_to_sync(race)()
    assert Firing.objects.get(outcome="started").run == Run.objects.get()


def test_records_go_with_their_runs_and_triggers_with_their_principal(shop, make):
    make("schedule", **HOURLY)
    let_pass(shop, "1h", times=2)
    delete_some(Run.objects.all())
    let_pass(shop, "1h")
    assert Firing.objects.count() == 1
    erase(owner().actor, teammate().row.pk)
    assert not Trigger.objects.exists()


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"cron": ""}, "cron"),
        ({"cron": "61 * * * *"}, "cron"),
        ({"cron": "* * * * * *"}, "cron"),
        ({"cron": "0 0 30 2 *"}, "cron"),
        ({"cron": "0 0 * * ²L"}, "cron"),
        ({"zone": "Mars/Olympus"}, "zone"),
        ({"zone": "../UTC"}, "zone"),
        ({"task": "nothing"}, "task"),
        ({"task": "refund"}, "input"),
        ({"filter": "true"}, "filter"),
    ],
)
def test_a_schedule_that_could_not_work_is_refused_at_its_field(api, fields, path):
    body = {"kind": "schedule", "task": "chat", "principal": "theo", **HOURLY, **fields}
    refused = api.post("triggers", body)
    assert (refused.status_code, refused.json()["details"]["errors"][0]["path"]) == (422, [path])


_SCHEDULES = """
from django.utils import timezone
from dashboard.tenancy.models import Principal
from dashboard.triggers.models import Trigger
ana = Principal.objects.get()
same = dict(tenant=ana.tenant, principal=ana, app="shop", task="chat", input="Hi")
same["cron"] = "0 0 29 2 *"
Trigger.objects.bulk_create(Trigger(**same, next_at=timezone.now()) for _ in range(60))
"""


def test_real_processes_fire_each_time_once_though_one_is_killed(tmp_path, site_database):
    with Site(tmp_path, site_database) as site:
        site.run("migrate")
        key = site.add_principal("ana")
        second = site.worker if site_database else site.serve
        processes = [start(SPEC, wait=False) for start in (site.serve, site.serve, second)]
        for process in processes:
            process.wait_until_ready()
        api = processes[0].api(key)

        def triggers():
            return api.get("triggers?limit=200").json()["items"]

        site.django(_SCHEDULES)
        wait_until(lambda: api.get("runs").json()["items"], "the first run")
        processes[1].kill()
        wait_until(lambda: all(each["firings"] for each in triggers()), "every schedule")
        assert processes[2].stop() == 0
        runs = api.get("runs?limit=200").json()["items"]
        fired = [(each["id"], one["run_id"]) for each in triggers() for one in each["firings"]]
        assert sorted((run["trigger"], run["run_id"]) for run in runs) == sorted(fired)
        assert len(runs) == 60
        assert not any("Traceback" in each.output for each in processes)
