"""What is particular to the file. The conformance suite covers the port's promises."""

import sqlite3
from contextlib import closing

import pytest

import harnessweaver as hw
from harnessweaver.errors import InternalError, StoreUnavailable
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore

CHECKPOINT = hw.Checkpoint(run_id="run_1", input={"text": "é\x00🙂"})


async def saved(path):
    store = SqliteStore(SqliteConfig(path=path))
    await store.put_checkpoint(CHECKPOINT)
    await store.aclose()
    return store


async def test_it_makes_a_private_wal_file_that_outlives_it(tmp_path):
    path = tmp_path / "données de l'app?" / "state.db"
    await saved(path)
    again = SqliteStore(SqliteConfig(path=path))
    assert await again.get_checkpoint("run_1") == CHECKPOINT
    await again.aclose()
    assert path.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


async def test_a_payload_from_a_newer_release_is_refused(tmp_path):
    store = await saved(tmp_path / "state.db")
    with closing(sqlite3.connect(tmp_path / "state.db")) as database, database:
        database.execute("UPDATE checkpoints SET payload = json_set(payload, '$.format', 99)")
    with pytest.raises(InternalError, match="newer HarnessWeaver"):
        await store.get_checkpoint("run_1")
    await store.aclose()


async def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes\n" * 100)
    with pytest.raises(StoreUnavailable, match=r"notes\.txt.*state\.path"):
        await saved(path)
    assert path.read_text() == "my notes\n" * 100
