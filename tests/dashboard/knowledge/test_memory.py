"""Both memory providers keep the same promises."""

from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

import harnessweaver as hw
from dashboard.core.database import in_database
from dashboard.knowledge.models import MemoryEntry
from dashboard.knowledge.providers import DatabaseMemory
from harnessweaver.providers.builtin.knowledge.memory import ProcessMemory
from harnessweaver.testing import harness_for_test

NOW = datetime(2026, 1, 5, tzinfo=UTC)
OURS = ("acme", "theo", "")

pytestmark = pytest.mark.usefixtures("transactional_db")


@pytest.fixture(params=[ProcessMemory, DatabaseMemory])
def memory(request):
    return request.param()


async def test_no_name_reaches_into_another_namespace(memory):
    joined = [
        namespace
        for mark in (":", "/", "\x00", "', '", '","', "\x1f", "%")
        for namespace in ((f"a{mark}b", "c", ""), ("a", f"b{mark}c", ""), ("a", "b", f"c{mark}"))
    ]
    alike = ["a", "A", "a ", "\x00", "\ufffd", "\ud83d", "\ud83d\ude00", "😀", "é", "e\u0301"]
    long = ["x" * 5_000 + "1", "x" * 5_000 + "2"]
    namespaces = [*joined, *product(alike + long, [""], [""]), *product([""], alike + long, [""])]
    for number, namespace in enumerate(namespaces):
        await memory.put(namespace, "key", number, expires_at=None)
    for number, namespace in enumerate(namespaces):
        assert await memory.entries(namespace, now=NOW) == {"key": number}


async def test_values_are_copies_that_come_back_exactly(memory):
    value, key = {"z": [1.0, 10**30], "a": None}, "k" * 10_000
    await memory.put(OURS, key, "first", expires_at=NOW)
    await memory.put(OURS, key, value, expires_at=None)
    value["z"].append("changed")
    (await memory.get(OURS, key, now=NOW)).clear()
    assert repr(await memory.get(OURS, key, now=NOW)) == repr({"z": [1.0, 10**30], "a": None})
    await memory.delete(OURS, key)
    await memory.delete(OURS, key)
    assert await memory.entries(OURS, now=NOW) == {}


@pytest.mark.parametrize("use", ["memory", "django.memory"])
async def test_entries_expire_on_the_clock_of_the_run(use):
    clock = hw.FakeClock()
    async with harness_for_test({"memory": {"use": use, "default_ttl": "2h"}}, clock=clock) as h:
        async with h.session(principal="theo") as s:
            await s.memory.put("short", 1, ttl="1h")
            await s.memory.put("default", 2)
        async with h.session(principal="olivia") as s:
            assert await s.memory.entries() == {}
        async with h.session(principal="theo") as s:
            assert await s.memory.get("short") == 1
            clock.advance(timedelta(hours=1))
            assert (await s.memory.get("short"), await s.memory.entries()) == (None, {"default": 2})
            clock.advance(timedelta(hours=1))
            assert await s.memory.entries() == {}


async def test_rows_that_expired_long_ago_are_deleted_when_met():
    await DatabaseMemory().put(OURS, "old", 1, expires_at=NOW)
    await DatabaseMemory().put(OURS, "kept", 2, expires_at=None)
    assert await DatabaseMemory().entries(OURS, now=NOW + timedelta(days=2)) == {"kept": 2}
    assert await in_database(MemoryEntry.objects.count) == 1
