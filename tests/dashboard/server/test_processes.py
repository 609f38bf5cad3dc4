"""Real servers, workers and scripts. These make their own databases, so they run only once."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import psycopg
import pytest
from websockets.sync.client import connect

from tests.support.paydesk import PayDesk, approve, start, wait_for
from tests.support.postgres import Postgres
from tests.support.server import PATIENCE, Site, wait_until

# They start their own databases, of both kinds, so one pass is enough.
pytestmark = pytest.mark.only_on("sqlite")

SCRIPT = """
import asyncio, sys
import harnessweaver as hw

async def main(spec, name):
    async with hw.load(spec) as harness:
        runs = [harness.run("tip", f"{name}{n}", tenant="acme") for n in range(25)]
        assert all(result.ok for result in await asyncio.gather(*runs))
        assert (await harness.run("refund", name, tenant="acme")).approval

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def desk(tmp_path):
    return PayDesk(tmp_path)


@pytest.fixture
def site(tmp_path, desk):
    with Site(tmp_path / "site", HARNESSWEAVER_LEASE_SECONDS="3", **desk.env) as site:
        yield site


def apis(site, server):
    keys = [site.add_principal("ana"), site.add_principal("fin", roles=["finance"])]
    return keys, *map(server.api, keys)


def test_runs_outlive_a_kill_and_a_drain(site, desk):
    server = site.serve(desk.spec)
    _, ana, fin = apis(site, server)
    waiting = wait_for(ana, start(ana, "refund", "waited"), "awaiting_approval")
    killed = start(ana, "slow", "killed")
    wait_until(lambda: desk.at_gate == ["killed"])

    server.restart(HARNESSWEAVER_DRAIN_SECONDS="0.2", HARNESSWEAVER_LEASE_SECONDS="600")
    approve(fin, waiting)
    wait_for(ana, waiting["run_id"], "completed")
    drained = start(ana, "slow", "drained")
    wait_until(lambda: "drained" in desk.at_gate)
    assert server.stop() == 0
    assert "Traceback" not in server.output

    # Its lease would last ten minutes, had the drain not given it up.
    desk.open_gate()
    server.start()
    wait_for(ana, killed, "completed")
    wait_for(ana, drained, "completed")
    assert desk.payments == ["drained", "killed", "waited"]


def test_a_server_and_two_scripts_share_a_fresh_sqlite_file(site, desk):
    scripts = [
        subprocess.Popen([sys.executable, "-c", SCRIPT, desk.spec, name], env=site.env)
        for name in ("a", "b")
    ]
    server = site.serve(desk.spec)
    fin = server.api(site.add_principal("fin", roles=["finance"]))
    for run_id in [start(fin, "tip", f"web{number}") for number in range(10)]:
        wait_for(fin, run_id, "completed")
    assert [script.wait() for script in scripts] == [0, 0]

    for request in fin.get("approvals", params={"status": "pending"}).json()["items"]:
        approve(fin, {"approval": request})
        wait_for(fin, request["run_id"], "completed")

    assert len(desk.payments) == len(set(desk.payments)) == 62
    assert "locked" not in server.output


@pytest.mark.postgres
def test_everything_finishes_after_postgres_restarts_under_load(tmp_path, desk):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(max_connections=30))
        site = stack.enter_context(Site(tmp_path / "site", postgres.url(), **desk.env))
        site.run("migrate")
        worker, server = site.worker(desk.spec, wait=False), site.serve(desk.spec)
        keys, ana, fin = apis(site, server)
        address = f"{server.url.replace('http', 'ws')}/live/?tenant=acme&topic=requests"
        headers = {"Authorization": f"Bearer {keys[1]}", "Origin": server.url}
        open_socket = partial(connect, address, additional_headers=headers, proxy=None)
        for _ in range(100):
            stack.enter_context(open_socket(max_queue=None))
        refunds = [start(ana, "refund", f"refund{number}") for number in range(100)]
        waiting = [wait_for(ana, run_id, "awaiting_approval") for run_id in refunds]
        slow = [start(ana, "slow", f"slow{number}") for number in range(20)]
        wait_until(lambda: len(desk.at_gate) == 20)

        postgres.stop("immediate")
        desk.open_gate()
        assert ana.post("runs", json={"task": "tip", "input": "refused"}).status_code == 503
        postgres.start()
        wait_until(lambda: ana.get(f"{server.url}/readyz").is_success)
        for run in waiting:
            approve(fin, run)
        for run_id in (*refunds, *slow):
            wait_for(ana, run_id, "completed")

        assert len(desk.payments) == len(set(desk.payments)) == 120
        # A socket whose access couldn't be checked during the outage was closed, to reconnect.
        with open_socket() as again:
            again.recv(PATIENCE)
            start(ana, "refund", "afterwards")
            assert again.recv(PATIENCE)
        # The dispatcher finds runs without their jobs too, which would hide a dead job queue.
        with psycopg.connect(postgres.url(), autocommit=True) as database:
            untaken = "SELECT 1 FROM procrastinate_jobs WHERE status = 'todo'"
            wait_until(lambda: not database.execute(untaken).fetchall(), "the jobs to be taken")
        assert worker.stop() == 0
        assert "too many clients" not in (postgres.folder / "log").read_text()
        assert "Traceback" not in worker.output + server.output


@pytest.mark.postgres
def test_a_waiting_run_moves_from_sqlite_to_postgres(tmp_path, site, desk, postgres):
    subprocess.run([sys.executable, "-c", SCRIPT, desk.spec, "moved"], env=site.env, check=True)
    key = site.add_principal("fin", roles=["finance"])
    site.run("backup", tmp_path / "backup.gz")

    with Site(tmp_path / "new", postgres.create_database(), **desk.env) as new:
        assert "harnessweaver migrate" in new.run("worker", desk.spec, check=False).stderr
        new.run("restore", tmp_path / "backup.gz", "--no-hold")
        new.worker(desk.spec, wait=False)
        fin = new.serve(desk.spec).api(key)
        (request,) = fin.get("approvals", params={"status": "pending"}).json()["items"]
        approve(fin, {"approval": request})
        wait_for(fin, request["run_id"], "completed")

    assert desk.payments.count("moved") == 1


def test_what_keeps_a_server_from_starting_is_said_in_a_sentence(tmp_path, site, desk):
    def refusal(*arguments, **env):
        done = site.run(*arguments, check=False, **env)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        return done.stderr

    keyless = PayDesk(tmp_path, "keyless", models={"provider": "openai.chat", "default": "gpt"})
    wrong = PayDesk(tmp_path, "wrong", aprovals={})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("serve", desk.spec, "--port", taken.getsockname()[1])
    assert "OPENAI_API_KEY" in refusal("serve", keyless.spec, "--port", "0")
    assert "harness.yaml:" in refusal("serve", wrong.spec, "--port", "0")
    assert "set DATABASE_URL" in refusal("worker", desk.spec)
    assert "hunter2" not in refusal("migrate", DATABASE_URL="oops://ana:hunter2@127.0.0.1/x")


def test_importing_the_plugin_touches_nothing(site):
    code = "import sys, dashboard.plugin; assert 'django' not in sys.modules"

    subprocess.run([sys.executable, "-c", code], env=site.env, check=True)

    assert not site.home.exists()
