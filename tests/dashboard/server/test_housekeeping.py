import gzip
import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from dashboard.approvals.models import Request
from dashboard.audit.models import Entry
from dashboard.core.database import in_database
from dashboard.knowledge.models import Document
from dashboard.knowledge.search import search
from dashboard.runs.models import EventBatch, IdempotencyKey, Run
from dashboard.tenancy.models import Tenant
from harnessweaver import Principal
from tests.support import people
from tests.support.stored import a_request, a_run, an_event, create, create_waiting, voted


async def command(*arguments):
    output = io.StringIO()
    await in_database(call_command, *map(str, arguments), stdout=output)
    return output.getvalue()


def values(model, column="run_id"):
    return in_database(lambda: set(model.objects.values_list(column, flat=True)))


def empty_the_database():
    return command("flush", "--no-input")


async def test_prune_deletes_only_what_is_finished_old_and_unneeded(store):
    await in_database(Tenant.objects.create, slug="acme", retention_days=30)
    await in_database(Tenant.objects.create, slug="keeper")
    old, recent = timezone.now() - timedelta(days=31), timezone.now() - timedelta(days=29)
    runs = [
        (a_run("old", at=old, idempotency_key="k"), "completed", old),
        (a_run("ended_lately", at=old), "failed", recent),
        (a_run("waiting", at=old), "awaiting_approval", old),
        (a_run("queued", at=old), "pending", old),
        (a_run("its_child", at=old, parent_run_id="waiting"), "completed", old),
        (a_run("open_escalation", at=old), "escalated", old),
        (a_run("theirs", at=old, tenant="keeper"), "completed", old),
    ]
    for run, status, at in runs:
        run_id = run.record.run_id
        parts = {"events": [an_event(1, run_id)], "requests": [a_request(run_id, run_id)]}
        await create(store, run, status, at=at, release=True, **parts)
    kept = {run.record.run_id for run, *_ in runs[1:]}

    assert "acme: would delete 1 run " in await command("prune", "--dry-run")
    assert "old" in await values(Run)
    assert "acme: deleted 1 run " in await command("prune")

    assert await values(Run) == await values(EventBatch) == await values(Request) == kept
    assert not await values(IdempotencyKey)
    assert await values(Entry, "action") == {"runs.pruned"}
    assert "keeper: deleted 1 run " in await command("prune", "--tenant=keeper", "--days=1")


@pytest.mark.parametrize(
    ("argument", "advice"), [("--days=1", "needs --tenant"), ("--tenant=typo", "no tenant typo")]
)
async def test_prune_refuses_what_it_cannot_mean(store, argument, advice):
    with pytest.raises(CommandError, match=advice):
        await command("prune", argument)


async def test_a_restore_brings_everything_back_and_holds_unfinished_runs(store, tmp_path):
    backup = tmp_path / "backup.gz"
    await in_database(people.owner)
    await create(store, a_run("run_done", input="é\u2028😀"), "completed", release=True)
    await create(store, a_run("run_running"), events=[an_event(1, "run_running")])
    request = await create_waiting(store)
    done = await store.load_run("run_done")
    await command("backup", backup)
    with pytest.raises(CommandError, match="exists"):
        await command("backup", backup)
    with pytest.raises(CommandError, match="not empty"):
        await command("restore", backup)
    await empty_the_database()

    assert "held for review: 2" in await command("restore", backup)

    assert backup.stat().st_mode & 0o077 == 0
    assert await store.load_run("run_done") == done
    assert await store.events("run_running") == [an_event(1, "run_running")]
    assert (await store.save_request(voted(request), acquire=True)).claim is None
    assert await store.acquire("run_running") is None
    await in_database(people.outsider)
    await command("audit", "verify")


async def test_a_restore_indexes_an_earlier_release_s_documents_again(store, tmp_path):
    def store_as_the_first_release_did():
        document = Document.objects.create(tenant="acme", slug="a", title="A", body="환불은")
        audience = document.passages.get().terms.split()[-1]
        document.passages.update(terms=f"환불은 {audience}")

    await in_database(store_as_the_first_release_did)
    await command("backup", tmp_path / "backup.gz")
    await empty_the_database()
    await command("restore", tmp_path / "backup.gz")
    found = await in_database(search, "환불", "acme", "default", Principal(id="theo"), 5)
    assert [item.id for item in found] == ["a:1"]


@pytest.mark.parametrize("damage", ["cut short", "not gzip", "not ours", "empty"])
async def test_a_damaged_backup_loads_nothing(store, tmp_path, damage):
    backup = tmp_path / "backup.gz"
    await create_waiting(store)
    await command("backup", backup)
    await empty_the_database()
    contents = {
        "cut short": backup.read_bytes()[:-6],
        "not gzip": b"hello",
        "not ours": gzip.compress(b"[1]\n"),
        "empty": b"",
    }
    backup.write_bytes(contents[damage])

    with pytest.raises(CommandError, match="Nothing was loaded"):
        await command("restore", backup)

    assert not await values(Run)
