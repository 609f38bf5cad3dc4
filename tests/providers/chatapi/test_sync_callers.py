"""A sync client blocks its thread, wherever it is called from. The harness must not need that."""

import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from pydantic_ai import Agent

from tests.support.modelserver import Says
from tests.support.vendors import harness_of

pytestmark = pytest.mark.timeout(60)


@pytest.fixture(params=["memory", "sqlite"])
def sections(request, tmp_path):
    path = {"path": str(tmp_path / "runs.db")} if request.param == "sqlite" else {}
    return {"state": {"use": request.param, **path}, "tools": {"require_manifest": False}}


@pytest.fixture
def hello(server):
    def call(harness):
        messages = [{"role": "user", "content": "Hi"}]
        answer = harness.instrument(real).chat.completions.create(model="m", messages=messages)
        return answer.choices[0].message.content

    with openai.OpenAI(base_url=server.base_url("openai"), api_key="x") as real:
        yield call


def test_many_threads_are_at_the_model_at_once(server, sections, hello):
    everyone = threading.Barrier(12, timeout=30)

    def once_all_have_come(_):
        everyone.wait()
        return Says("Hello.")

    harness = harness_of(sections)
    assert hello(harness) == "Hello."
    server.script(once_all_have_come)
    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(hello, [harness] * 12)) == ["Hello."] * 12


async def test_from_inside_a_tasks_handler(sections, hello):
    async def handler(session, input):
        return hello(harness)

    tasks = {"help": {"runner": {"use": "session", "handler": handler}}}
    async with harness_of({**sections, "tasks": tasks}) as harness:
        assert (await harness.run("help")).output == "Hello."


def test_from_inside_a_wrapped_agents_async_tool(sections, hello):
    harness = harness_of(sections)

    async def greet() -> str:
        return hello(harness)

    assert "Hello." in harness.wrap(Agent("test", tools=[greet])).run_sync("Go").output
