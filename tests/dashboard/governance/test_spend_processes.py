"""Limits under real processes, against a model on loopback whose every call may cost a dollar."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.support.modelserver import ModelServer, Says, chunk, events
from tests.support.server import PATIENCE, Site, wait_until

SET_UP = """
from django.core.management import call_command
from dashboard.governance.models import SpendLimit
from dashboard.tenancy.models import Tenant

call_command("migrate", verbosity=0)
for slug in ("crowd", "doomed", "fickle"):
    SpendLimit.objects.create(tenant=Tenant.objects.create(slug=slug), max_usd=5)
"""
CALLER = """
import asyncio
import harnessweaver as hw

async def order():
    return (await asyncio.to_thread(input)).split()

async def main():
    async with hw.load("harness.yaml") as harness:
        await harness.run("ask", "Hi", tenant="warm-up")
        print("ready", flush=True)
        await order()
        crowd = [harness.run("ask", "Hi", tenant="crowd") for _ in range(25)]
        results = await asyncio.gather(*crowd)
        print(*(r.error.details["code"] if r.error else r.status for r in results), flush=True)
        if await order() == ["hang"]:
            await harness.run("ask", "Hi", tenant="doomed")
        run_id = await harness.submit("tell", "Hi", tenant="fickle")
        async for event in harness.stream(run_id):
            if event.chunk:
                await harness.cancel(run_id)

asyncio.run(main())
"""
REPORT = """
import json
from django.utils import timezone
from dashboard.governance.models import Charge
from dashboard.governance.spend import HOLD_LIFETIME
from dashboard.governance.usage import read_usage

def state(tenant):
    now = timezone.now()
    used = [read_usage(tenant, at)[0].usd for at in (now, now + HOLD_LIFETIME)]
    ledger = sum(charge.usd for charge in Charge.objects.filter(tenant=tenant, held_until=None))
    return dict(zip(("now", "after_lapsing", "ledger"), map(float, (*used, ledger))))

print(json.dumps({tenant: state(tenant) for tenant in ("crowd", "doomed", "fickle")}))
"""


def tell(caller, word):
    caller.stdin.write(f"{word}\n")
    caller.stdin.flush()


@pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def test_a_crowd_cannot_overshoot_and_holds_settle_or_lapse(database, request, tmp_path):
    url = request.getfixturevalue("postgres").create_database() if database == "postgres" else None
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer(Says("Hello.", tokens=(10, 1_000))))
        site = stack.enter_context(Site(tmp_path, url, OPENAI_API_KEY="unused"))
        prices = {"loopback": {"input_per_mtok": 0, "output_per_mtok": 1_000}}
        spec = {
            "models": model.models("openai", prices=prices, default_max_tokens=1_000),
            "state": {"use": "django.store"},
            "tasks": {"ask": {}, "tell": {"runner": {"use": "direct", "stream": True}}},
        }
        header = {"apiVersion": "harnessweaver/v1", "kind": "Harness", "metadata": {"name": "ask"}}
        (tmp_path / "harness.yaml").write_text(json.dumps(header | spec))
        site.django(SET_UP)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        callers = []
        for _ in range(2):
            caller = subprocess.Popen(
                [sys.executable, "-c", CALLER], env=site.env, cwd=tmp_path, **pipes
            )
            callers.append(stack.enter_context(caller))
            stack.callback(caller.kill)
        assert [caller.stdout.readline() for caller in callers] == ["ready\n"] * 2

        model.requests.clear()
        for caller in callers:
            tell(caller, "go")
        outcomes = Counter(word for caller in callers for word in caller.stdout.readline().split())
        assert outcomes == {"completed": 5, "budget_exceeded": 45}
        assert len(model.requests) == 5

        model.script(replace(events(chunk(content="Once upon ")), torn=True, stalls=True))
        doomed, fickle = callers
        tell(doomed, "hang"), tell(fickle, "stream")
        wait_until(lambda: len(model.requests) == 7, "both calls to reach the model")
        doomed.kill()
        assert fickle.wait(PATIENCE) == 0
        assert json.loads(site.django(REPORT)) == {
            "crowd": {"now": 5, "after_lapsing": 5, "ledger": 5},
            "doomed": {"now": 1, "after_lapsing": 0, "ledger": 0},
            "fickle": {"now": 1, "after_lapsing": 1, "ledger": 1},
        }
