"""A real process is killed at every pass of every fault point, and a server finishes its run."""

import re
import subprocess
import sys
from collections import Counter

import pytest

from benchmarks.chaos_desk import World, enrol, task, write_spec
from harnessweaver.engine.state.faults import POINTS
from tests.support.receivers import http_receiver, mail_server
from tests.support.server import REPO, Site, wait_until

TASKS = ("direct", "session", "workflow", "agent", "child")
CALLS = ("model", "look", "email", "pay")
# Between these and the next commit, a call has been made and its result isn't stored yet.
UNSAVED = ("model.after", "tool.after", "effect.after", "commit.before")
UNFINISHED = ("pending", "running", "awaiting_approval")


def test_every_point_in_the_source_is_listed():
    sources = [*REPO.glob("harnessweaver/**/*.py"), *REPO.glob("dashboard/**/*.py")]
    text = "".join(source.read_text() for source in sources)

    named = set(re.findall(r"(?<!def )fault_point\((.*?)\)", text))

    assert named == {f'"{point}"' for point in POINTS}


@pytest.mark.timeout(900)
def test_every_runner_recovers_from_a_kill_at_every_point(tmp_path, database_url):
    world = World(tmp_path / "world")
    env = {
        "CHAOS_WORLD": str(world.folder),
        "PYDANTIC_AI_NO_BANNER": "1",
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    }
    with (
        http_receiver() as webhook,
        mail_server() as mail,
        Site(tmp_path / "site", database_url, **env) as site,
    ):
        spec = desk_with_notices(world, mail.port, webhook.url)
        keys = enrol(site)
        victims = [sys.executable, "-m", "tests.support.victims", spec, *TASKS]
        subprocess.run(victims, env={**site.env, "HARNESSWEAVER_LEASE_SECONDS": "1"}, check=True)
        killed = {order: lines for order, lines in world.read().items() if point_of(lines)}
        assert {point_of(lines) for lines in killed.values()} == set(POINTS)

        if database_url:
            site.worker(spec, wait=False)
        api = site.serve(spec).api(keys["fred"])
        # Notices first: one for a request that has been answered is rightly dropped.
        for request in everything(api, "approvals", status="pending"):
            wait_until(lambda: was_mailed(mail, request), "an email")  # noqa: B023
        decisions = Counter()
        wait_until(lambda: answer_all(api, world, decisions), "every run to end", 300)
        runs = {run["run_id"]: run for run in everything(api, "runs")}
        wait_until(lambda: runs.keys() <= ended(webhook), "every webhook")
        stopped = [run_id for run_id, run in runs.items() if run["status"] != "completed"]
        assert not stopped, [api.get(f"runs/{run_id}").text for run_id in stopped]

    assert decisions.keys() == {"approve", "happened", "retry"}
    orders = world.read()
    for order, before in killed.items():
        check(order, before, orders[order], runs)


def check(order, before, lines, runs):
    point, what = point_of(before), [line.what for line in lines]
    if order.endswith("-commit.before-1-500"):
        # The run was never stored, and never acknowledged.
        assert what == ["killed"], order
        return
    assert all(line.detail in runs for line in lines if line.what == "accepted"), order
    assert what.count("pay") == 1, order
    assert what.index("approving") < what.index("pay"), order
    assert len({line.detail for line in lines if line.what == "email"}) == 1, order
    assert what.count("approved") <= 1, order
    made = Counter(line for line in lines if line.what in CALLS)
    assert len(made) == (7 if order.startswith("child") else 5), order
    earlier = [line for line in before if line.what in CALLS]
    # A workflow has two branches under way, so any kill may cut the other one's call short.
    in_flight = 2 if order.startswith("workflow") else int(point in UNSAVED)
    assert made - Counter(made.keys()) <= Counter(earlier[::-1][:in_flight]), order


def desk_with_notices(world, mail_port, webhook_url):
    email = {"use": "email", "host": "127.0.0.1", "port": mail_port, "security": "none"}
    email |= {"from": "desk@example.com", "to": "leads@example.com"}
    agent = task({"use": "pydantic_ai.agent", "agent": "tests.support.victims:agent"})
    return write_spec(
        world.folder,
        {"agent": agent},
        approvals={**email, "link_base": "https://desk.example.com"},
        notifications={"run_ended": {"use": "webhook", "url": webhook_url}},
    )


def point_of(lines):
    return next((line.detail for line in lines if line.what == "killed"), None)


def everything(api, path, **wanted):
    page = {"next": None}
    items = []
    while not items or page["next"]:
        cursor = {"cursor": page["next"]} if page["next"] else {}
        page = api.get(path, params={"limit": 200, **wanted, **cursor}).raise_for_status().json()
        if not page["items"]:
            break
        items += page["items"]
    return items


def was_mailed(mail, request):
    return any(request["approval_id"] in message.get_content() for message in mail.received)


def ended(webhook):
    return {message.json["data"]["run_id"] for message in webhook.received}


def answer_all(api, world, decisions):
    """As a careful person would, who reads the ledger first. True once no run is left."""
    for request in everything(api, "approvals", status="pending"):
        order = request["call"]["arguments"]["order"]
        if request["kind"] == "approval":
            answer = {"decision": "approve"}
            world.log(order, "approving")
        elif world.count(order, "pay"):
            answer = {"decision": "happened", "result": "paid"}
        else:
            answer = {"decision": "retry"}
        assert request["call"]["name"] == "pay"
        api.post(f"approvals/{request['approval_id']}", json=answer).raise_for_status()
        decisions[answer["decision"]] += 1
        if request["kind"] == "approval":
            world.log(order, "approved", request["approval_id"])
    # Twice, since a run may change its status between two reads.
    reads = (api.get("runs", params={"status": each, "limit": 1}) for each in UNFINISHED * 2)
    return not any(read.json()["items"] for read in reads)
