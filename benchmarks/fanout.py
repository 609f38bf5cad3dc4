"""How soon a new request reaches 200 open inboxes, on PostgreSQL with one server and one worker.

    python -m benchmarks.fanout

Each browser is a websocket client with its own person and session, and does what the page's
scripts do. The clock starts when the run asks, before that is committed, and stops when a browser
has the request's row to show. The target is 250 ms at p95.
"""

import asyncio
import json
import os
import random
import tempfile
import time
from datetime import datetime

import httpx2
from websockets.asyncio.client import connect

from benchmarks.pages import SPEC, percentile
from tests.support.postgres import Postgres
from tests.support.server import Site

BROWSERS = 200
# They fit on the inbox's first page.
REQUESTS = 24
SECONDS_BETWEEN = 1.5
_PATIENCE = 60

_HIRE = f"""
from django.test import Client
from dashboard.tenancy.enrolment import add_account, add_principal
for number in range({BROWSERS}):
    account, client = add_account(f"reader{{number}}"), Client()
    add_principal("acme", account.username, roles=["finance"], allow=["approve"], account=account)
    client.force_login(account)
    print(client.session.session_key)
"""


class Browser:
    """Follows static/js/regions.js and inbox.js."""

    def __init__(self, url: str, session: str) -> None:
        self._url, self._cookie = url, {"Cookie": f"sessionid={session}"}
        self._stale = asyncio.Event()
        self._loading = False
        self.settled = asyncio.Event()
        self.shown_at: dict[str, float] = {}
        self.fetches: list[float] = []

    async def listen(self) -> None:
        address = f"{self._url.replace('http', 'ws')}/live/?tenant=acme&topic=inbox"
        headers = {**self._cookie, "Origin": self._url}
        # As a page does, it tries again if a busy server lets the handshake lapse.
        async for socket in connect(address, additional_headers=headers, proxy=None):
            async for message in socket:
                hint = json.loads(message)
                for arrival in hint.get("arrivals", ()):
                    self.shown_at.setdefault(arrival["id"], time.time())
                if hint.keys() & {"resync", "topics"} or ("arrivals" in hint and self._loading):
                    self._stale.set()

    async def refresh(self) -> None:
        headers = {**self._cookie, "X-Live": "1"}
        async with httpx2.AsyncClient(
            headers=headers, timeout=_PATIENCE, trust_env=False, verify=False
        ) as http:
            while await self._stale.wait():
                self._stale.clear()
                started, self._loading = time.time(), True
                (await http.get(f"{self._url}/approvals/")).raise_for_status()
                self._loading = False
                self.fetches.append(time.time() - started)
                self.settled.set()
                await asyncio.sleep(min(max(0.2, 2 * (time.time() - started)), 3))


async def ask(api: httpx2.AsyncClient) -> None:
    dice = random.Random(1)
    for number in range(REQUESTS):
        body = {"task": "refund", "input": {"order_id": f"A{number}", "usd": 250}}
        (await api.post("runs", json=body)).raise_for_status()
        await asyncio.sleep(SECONDS_BETWEEN * dice.uniform(0.5, 1.5))


async def measure(url: str, key: str, sessions: list[str]) -> None:
    browsers = [Browser(url, session) for session in sessions]
    bearer = {"Authorization": f"Bearer {key}"}
    async with (
        asyncio.timeout(150),
        httpx2.AsyncClient(
            base_url=f"{url}/api/v1/", headers=bearer, timeout=_PATIENCE, trust_env=False
        ) as api,
        asyncio.TaskGroup() as group,
    ):
        tasks = []
        for browser in browsers:
            tasks += [group.create_task(browser.listen()), group.create_task(browser.refresh())]
            await browser.settled.wait()
        # The first sockets were told to catch up once more when the server began to listen.
        await asyncio.sleep(3)
        for browser in browsers:
            browser.fetches.clear()
        await ask(api)
        while any(len(browser.shown_at) < REQUESTS for browser in browsers):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        requests = (await api.get("approvals")).json()["items"]
        for task in tasks:
            task.cancel()
    report(browsers, {each["approval_id"]: each["requested_at"] for each in requests})


def report(browsers: list[Browser], asked_at: dict[str, str]) -> None:
    delays = [
        [browser.shown_at[request] - datetime.fromisoformat(at).timestamp() for browser in browsers]
        for request, at in asked_at.items()
    ]
    print(f"{len(asked_at)} requests, about {SECONDS_BETWEEN} s apart, to {len(browsers)} browsers")
    for name, seconds in (
        ("until a browser has it", [delay for each in delays for delay in each]),
        ("until the last browser has it", [max(each) for each in delays]),
        ("a page's own refresh", [taken for browser in browsers for taken in browser.fetches]),
    ):
        if seconds:
            p50, p95 = (percentile(seconds, share) * 1000 for share in (0.5, 0.95))
            print(f"{name}: p50 {p50:.0f} ms, p95 {p95:.0f} ms, of {len(seconds):,}")
    print(f"Load average: {os.getloadavg()[0]:.1f}")


def main() -> None:
    with (
        Postgres(fsync="on") as postgres,
        tempfile.TemporaryDirectory() as folder,
        Site(folder, postgres.create_database()) as site,
    ):
        site.run("migrate")
        key, sessions = site.add_principal("asker"), site.django(_HIRE).split()
        site.worker(SPEC)
        asyncio.run(measure(site.serve(SPEC).url, key, sessions))


if __name__ == "__main__":
    main()
