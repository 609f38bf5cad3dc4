"""Threads through the API of two real servers on one database."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import Site, wait_until

SPEC = """
metadata: {name: echo}
threads: {max_turns: 50}
tasks: {echo: {runner: {use: session, handler: "echo_app:echo"}, input: str}}
"""
HANDLER = """
async def echo(s, text):
    remembered = await s.memory.get("latest")
    await s.memory.put("latest", text)
    earlier = [message.content for message in await s.history() if message.role == "user"]
    return {"said": [*earlier, text], "remembered": remembered}
"""


@pytest.fixture
def apis(tmp_path, site_database):
    with Site(tmp_path, site_database) as site:
        (spec := tmp_path / "harness.yaml").write_text(f"{SPEC}memory: django.memory")
        (tmp_path / "echo_app.py").write_text(HANDLER)
        site.run("migrate")
        key = site.add_principal("website", allow=["run"])
        servers = [site.serve(spec, wait=False) for _ in range(2)]
        for _ in range(2 if site_database else 0):
            site.worker(spec, wait=False)
        yield [server.wait_until_ready().api(key) for server in servers]


def test_fifty_end_users_behind_one_key_stay_apart_and_each_thread_keeps_one_order(apis):
    def start(number, end_user, text):
        body = {"task": "echo", "input": text, "thread": "web", "end_user": end_user}
        apis[number % 2].post("runs", json=body).raise_for_status()

    def ended_turns(thread):
        turns = apis[0].get(f"threads/{thread['id']}").json()["turns"]
        return turns if all(turn["ended_at"] for turn in turns) else None

    texts = {f"user-{n}": [f"user-{n} says {turn}" for turn in "ab"] for n in range(49)}
    texts["chatty"] = [f"chatty says {turn}" for turn in range(20)]
    sent = [(who, text) for who, own in texts.items() for text in own]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(start, range(len(sent)), *zip(*sent, strict=True)))

    threads = apis[1].get("threads").json()["items"]
    assert {thread["end_user"] for thread in threads} == texts.keys()
    for thread in threads:
        turns = wait_until(lambda thread=thread: ended_turns(thread), "the turns to end")
        order = [turn["input"] for turn in turns]
        assert sorted(order) == sorted(texts[thread["end_user"]])
        for at, turn in enumerate(turns):
            before = order[at - 1] if at else None
            assert turn["output"] == {"said": order[: at + 1], "remembered": before}
