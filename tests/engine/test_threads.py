"""Threads on the stores that need no server, and what doesn't depend on the store."""

import pytest
from pydantic_ai import Agent

from harnessweaver.errors import ValidationFailed
from harnessweaver.providers.builtin.stores.memory import MemoryStore, MemoryStoreConfig
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from harnessweaver.stores import port_threads
from harnessweaver.testing import FakeTool, harness_for_test, scripted, tool_call
from tests.support import thread_scenarios
from tests.support.thread_scenarios import Chat


@pytest.fixture
async def sqlite_store(tmp_path):
    store = SqliteStore(SqliteConfig(path=tmp_path / "runs.db"))
    yield store
    await store.aclose()


class TestInMemory(thread_scenarios.OnDurableStores):
    @pytest.fixture
    def any_store(self):
        return MemoryStore()


class TestWithOnlyThePort(thread_scenarios.OnAnyStore):
    @pytest.fixture
    def any_store(self, sqlite_store):
        return sqlite_store


async def test_without_leases_a_thread_goes_on_past_a_dead_turn_but_not_a_waiting_one(
    sqlite_store, monkeypatch
):
    monkeypatch.setattr(port_threads, "ALIVE_SECONDS", -1)
    chat = Chat(sqlite_store)
    runtime = chat.harness._runtime
    assert await runtime.store.acquire(await runtime.enqueue("t", "lost", thread="a"))
    chat.restart()
    waiting = await chat.say("refund")
    chat.restart()
    assert (await chat.say("hello")).behind_run_id == waiting.run_id


async def test_a_store_that_keeps_no_threads_says_so():
    class OnlyThePort:
        """It has no method at all, so nothing may be stored before the refusal."""

    with pytest.raises(ValidationFailed, match="keeps no threads"):
        await Chat(OnlyThePort()).say("hello")


async def test_the_memory_store_forgets_a_thread_with_its_last_run():
    chat = Chat(store := MemoryStore(MemoryStoreConfig(max_finished_runs=2)))
    for thread in "abcd":
        await chat.say("hello", thread=thread)
    assert len(store._threads) == 2


async def test_an_agent_gets_the_earlier_turns_and_keeps_its_system_prompt():
    runner = {"use": "pydantic_ai.agent", "agent": Agent(system_prompt="Be brief.")}
    model = scripted(tool_call("lookup", order=7), "Shipped.", "You're welcome.")
    spec = {"tasks": {"t": {"runner": runner, "tools": ["lookup"]}}}
    harness = harness_for_test(spec, model=model, tools=[FakeTool("lookup", "on its way")])
    for text in ("Where is 7?", "Thanks"):
        assert (await harness.run("t", text, thread="a")).ok
    shown = model.requests[-1].messages
    texts = ["Be brief.", "Where is 7?", "", "on its way", "Shipped.", "Thanks"]
    assert [message.content for message in shown] == texts
    assert shown[2].tool_calls[0].arguments == {"order": 7}


def handled_by(handler, **options):
    task = {"runner": {"use": "session", "handler": handler}, "tools": ["lookup"]}
    return harness_for_test({"tasks": {"t": task}}, tools=[FakeTool("lookup", "found")], **options)


async def test_a_handlers_own_arguments_enter_the_history_redacted():
    async def handler(s, input):
        await s.tool("lookup", email="ada@example.com")
        return [call.arguments for message in await s.history() for call in message.tool_calls]

    harness = handled_by(handler)
    assert (await harness.run("t", thread="a")).output == []
    assert (await harness.run("t", thread="a")).output == [{"email": "[EMAIL]"}]


async def test_memory_is_kept_apart_by_end_user():
    async def handler(s, input):
        known = await s.memory.get("name")
        await s.memory.put("name", input)
        return known

    harness = handled_by(handler)
    for expected in (lambda who: None, str):
        for who in ("ada", "bob", None):
            assert (await harness.run("t", str(who), end_user=who)).output == expected(who)


async def test_a_run_cannot_wait_for_a_turn():
    async def handler(s, input):
        await harness.run("t", thread="a")

    harness = handled_by(handler)
    assert "submit" in (await harness.run("t", thread="a")).error.message
