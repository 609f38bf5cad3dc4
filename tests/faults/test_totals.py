"""Running totals under real processes, which race and are killed."""

import json
import signal
import subprocess
import sys
from collections import Counter

from tests.support.server import PATIENCE, Site

BANK = """
def pay(usd, vendor):
    with open("ledger", "a") as ledger:
        ledger.write(f"{vendor} {usd}\\n")

async def handler(s, input):
    await s.tool("pay", **input)
"""
# Each payer is forked once everything is imported, since starting a process costs far more.
PAYERS = """
import asyncio, importlib, json, multiprocessing, os, sys
import harnessweaver as hw
from harnessweaver.engine.state import faults

def outcome(result):
    return result.error.details["code"] if result.error else result.status

async def race(start):
    async with hw.load("harness.yaml") as harness:
        await harness.run("pay", {"usd": 1, "vendor": "Warm-up"})
        await asyncio.to_thread(start.wait)
        payments = [harness.run("pay", {"usd": 3000, "vendor": "Acme"}) for _ in range(10)]
        os.write(1, "".join(f"{outcome(r)} " for r in await asyncio.gather(*payments)).encode())

async def pay(vendor, fault):
    os.environ["HARNESSWEAVER_FAULT"] = fault
    importlib.reload(faults)
    async with hw.load("harness.yaml") as harness:
        await harness.run("pay", {"usd": 15000, "vendor": vendor}, idempotency_key=vendor)

async def recover(vendors):
    async with hw.load("harness.yaml") as harness:
        async def state(vendor):
            payment = {"usd": 15000, "vendor": vendor}
            result = await harness.run("pay", payment, idempotency_key=vendor)
            calls = ({"usd": usd, "vendor": vendor} for usd in (5000, 5001))
            room = [(await harness.authorize("pay", call)).decision for call in calls]
            return [outcome(result), *room]
        print(json.dumps(dict(zip(vendors, await asyncio.gather(*map(state, vendors))))))

fork = multiprocessing.get_context("fork")

def in_processes(works):
    payers = [fork.Process(target=lambda work=work: asyncio.run(work())) for work in works]
    [payer.start() for payer in payers], [payer.join() for payer in payers]
    return [payer.exitcode for payer in payers]

if "django.store" in open("harness.yaml").read():
    from django import db
    from django.core.management import call_command
    from dashboard.bootstrap import set_up_django

    set_up_django()
    call_command("migrate", verbosity=0)
    db.connections.close_all()
if sys.argv[1] == "race":
    start = fork.Barrier(5)
    assert in_processes([lambda: race(start)] * 5) == [0] * 5
else:
    points = sys.argv[1:]
    codes = in_processes([lambda point=point: pay(point, point) for point in points])
    print(json.dumps(codes))
    asyncio.run(recover(points))
"""


def payers(site, store, *arguments):
    header = {"apiVersion": "harnessweaver/v1", "metadata": {"name": "pay"}}
    total = {"sum": "args.usd", "by": "args.vendor", "per": "24h", "max": 20_000}
    tool = {"handler": "bank:pay", "side_effect": "write_external", "totals": [total]}
    spec = {
        "state": {"use": store},
        "tools": {"manifests": ["pay.tool.yaml"]},
        "tasks": {"pay": {"runner": {"use": "session", "handler": "bank:handler"}}},
    }
    (site.folder / "bank.py").write_text(BANK)
    (site.folder / "pay.tool.yaml").write_text(json.dumps(header | {"kind": "Tool", "spec": tool}))
    (site.folder / "harness.yaml").write_text(json.dumps(header | {"kind": "Harness"} | spec))
    command = [sys.executable, "-c", PAYERS, *arguments]
    printed = subprocess.check_output(
        command, cwd=site.folder, env=site.env, text=True, timeout=PATIENCE
    )
    return printed, Counter((site.folder / "ledger").read_text().splitlines())


def assert_that_six_of_fifty_are_paid(site, store):
    printed, ledger = payers(site, store, "race")
    assert Counter(printed.split()) == {"completed": 6, "total_exceeded": 44}
    assert ledger["Acme 3000"] == 6


def test_of_fifty_racing_payments_exactly_those_that_fit_are_made(database_url, tmp_path):
    assert_that_six_of_fifty_are_paid(Site(tmp_path, database_url), "django.store")


def test_the_same_holds_in_the_store_that_needs_no_django(tmp_path):
    assert_that_six_of_fifty_are_paid(Site(tmp_path), "sqlite")


def test_a_killed_payer_s_share_is_neither_doubled_nor_lost(database_url, tmp_path):
    # The second commit holds the intent, so the share has been reserved before it.
    paid_once = ["commit.before:2", "commit.after:3"]
    in_doubt = ["commit.after:2", "effect.after", "commit.before:3"]
    site = Site(tmp_path, database_url, HARNESSWEAVER_LEASE_SECONDS="4")
    printed, ledger = payers(site, "django.store", *paid_once, *in_doubt)
    codes, states = map(json.loads, printed.splitlines())
    assert codes == [-signal.SIGKILL] * 5
    assert states == {
        **{point: ["completed", "allow", "block"] for point in paid_once},
        **{point: ["awaiting_approval", "allow", "block"] for point in in_doubt},
    }
    assert ledger == {f"{point} 15000": 1 for point in states if point != "commit.after:2"}
