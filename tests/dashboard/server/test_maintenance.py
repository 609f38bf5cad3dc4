from datetime import timedelta

from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.jobs.health import why_not_ready, worker_health
from dashboard.jobs.models import Heartbeat
from dashboard.runs.models import Run
from dashboard.server import maintenance
from dashboard.store.queue import RESTORED
from dashboard.store.writer import write
from dashboard.tenancy.models import Pause, Tenant
from harnessweaver.contract.runs import RunEvent
from tests.support.stored import NOW, a_request, a_run, an_event, create, create_waiting


async def test_only_runs_whose_pause_was_lifted_are_queued_again(store):
    for slug, key in (("acme", "tool:pay"), ("other", "tenant")):
        tenant = await in_database(Tenant.objects.create, slug=slug)
        await in_database(Pause.objects.create, tenant=tenant, key=key)
    holds = ["tenant", "tool:pay", RESTORED]
    for hold in holds:
        await create(store, a_run(hold), "pending", release=True, hold=hold)

    await in_database(maintenance.release_unpaused)

    assert [hold for hold in holds if await store.acquire(hold)] == ["tenant"]


async def test_a_session_whose_process_died_is_failed(store):
    await create(store, a_run("dead", resumable=False), events=[an_event(1, "dead")])
    await create(store, a_run("recoverable"))
    await in_database(Run.objects.update, lease_until=0)
    await create(store, a_run("alive", resumable=False))

    await maintenance.fail_orphans(store)

    statuses = await in_database(lambda: dict(Run.objects.values_list("run_id", "status")))
    assert statuses == {"dead": "failed", "recoverable": "running", "alive": "running"}
    assert "stopped before it ended" in (await store.get_run("dead")).result.error.message
    assert (await store.events_after("dead", 1))[-1].status == "failed"


async def test_chunks_go_a_minute_after_the_end_unless_content_is_kept(store):
    async def types(run_id):
        return [event.type for event in await store.events(run_id)]

    for run_id in ("plain", "kept"):
        chunk = RunEvent(run_id=run_id, seq=1, at=NOW, type="chunk", chunk={"index": 0})
        end = {"events": [chunk, an_event(2, run_id)], "keep_content": run_id == "kept"}
        await create(store, a_run(run_id), "completed", release=True, **end)
    await maintenance.delete_stale_chunks()
    assert await types("plain") == ["chunk", "trace"]

    await write(lambda current: current.run("UPDATE runs_run SET chunks_until = chunks_until - 61"))
    await maintenance.delete_stale_chunks()

    assert (await types("plain"), await types("kept")) == (["trace"], ["chunk", "trace"])


async def test_requests_expire_though_no_process_has_their_app(store):
    await create_waiting(store, a_run(), a_request(expires_at=NOW))

    for job in maintenance.every_second(store, {}):
        await job()

    assert (await store.requests("run_1"))[0].status == "expired"


async def test_health_names_the_apps_that_wait_for_a_worker(store):
    for app, silent_for in (("desk", 0), ("billing", 60)):
        seen = timezone.now() - timedelta(seconds=silent_for)
        beat = Heartbeat(name=app, apps=[app], started_at=seen, seen_at=seen)
        await in_database(beat.save)
        await create(store, a_run(f"run_{app}", app=app), "pending", release=True)
    await create(store, a_run("run_running", app="script"))
    await create(store, a_run("run_theirs", app="theirs", tenant="other"), "pending", release=True)

    health = await in_database(worker_health, "acme")

    assert [worker.name for worker in health.workers] == ["desk"]
    assert (health.queued, health.unserved_apps) == (2, ["billing"])
    assert (await in_database(worker_health)).queued == 3


def test_readiness_needs_every_migration(db):
    from django.db import connection
    from django.db.migrations.recorder import MigrationRecorder

    assert why_not_ready() is None
    MigrationRecorder(connection).record_unapplied("jobs", "0001_initial")
    assert why_not_ready() == "The database needs migrating."
