"""Browsers and programs that lose their connection or read slowly, against two real servers."""

import json
from itertools import islice

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitors, launch_chromium
from tests.support.people import PASSWORD
from tests.support.server import Site, wait_until
from tests.support.shopfloor import SPEC, hire_staff, order

pytestmark = pytest.mark.browser

LOOK_UPS = 500


class Shop:
    """Olivia's browser and Fiona's program are on different servers."""

    def __init__(self, site, visitors):
        self.servers = [site.serve(SPEC, wait=False) for _ in range(2)]
        key = hire_staff(site)
        self.apis = [server.wait_until_ready().api(key) for server in self.servers]
        self.api, self._visitors = self.apis[1], visitors
        self._clerk = self.servers[1].api(site.add_principal("clerk", allow=["run"]))

    def visit(self, path):
        return self._visitors.open(self.servers[0].url, "olivia", PASSWORD, path=path)

    def start(self, task, input):
        return self._clerk.post("runs", json={"task": task, "input": input}).json()["run_id"]

    def read(self, run_id):
        return self.api.get(f"runs/{run_id}", params={"trace": False}).json()

    def request_of(self, run_id):
        return wait_until(lambda: self.read(run_id)["approval"], "a request")["approval_id"]

    def answer(self, approval_id, decision):
        self.api.post(f"approvals/{approval_id}", json={"decision": decision}).raise_for_status()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with launch_chromium() as browser, Site(tmp_path_factory.mktemp("readers")) as site:
        visitors = Visitors(browser)
        yield Shop(site, visitors)
        visitors.close()
        assert visitors.errors == []


def test_a_page_catches_up_on_a_process_that_heard_nothing_and_needs_no_socket(shop):
    answered = shop.request_of(shop.start("refund", order(200)))
    page = shop.visit("/approvals/")
    rows = page.locator(".request")
    expect(rows).to_have_id(f"row-{answered}")
    page.mouse.move(700, 780)
    page.context.set_offline(True)
    assert shop.servers[0].stop() == 0

    run_id = shop.start("refund", order(300))
    created = shop.request_of(run_id)
    shop.answer(answered, "reject")
    shop.servers[0].start()
    page.context.set_offline(False)

    expect(page.locator(f"#row-{answered}")).to_have_count(0)
    expect(rows).to_have_id(f"row-{created}")

    page.route_web_socket("**/live/**", lambda socket: socket.close())
    page.goto(f"/approvals/{created}/")
    expect(page.get_by_text("Connection lost")).to_be_visible()
    page.get_by_role("button", name="Approve", exact=True).click()
    wait_until(lambda: shop.read(run_id)["status"] == "completed", "the run to go on")


def test_slow_readers_end_with_every_event_in_order_and_once(shop):
    """Neither takes anything in until the run has done its work."""
    shop.api.post("pauses", json={"key": "tool:look_up"})
    wait_until(lambda: shop.read(shop.start("stocktake", 1))["hold"], "the pause to take effect")
    run_id = shop.start("stocktake", LOOK_UPS)
    page = shop.visit(f"/runs/{run_id}/")
    held_back = []
    page.route("**/steps/**", lambda route: held_back.append(route))

    def stream(api, after):
        headers = {"Accept": "text/event-stream", "Last-Event-ID": str(after)}
        return api.stream("GET", f"runs/{run_id}/events", headers=headers)

    def events_in(response):
        return (json.loads(line[6:]) for line in response.iter_lines() if line[:6] == "data: ")

    with stream(shop.apis[0], 0) as unread:
        shop.api.post("pauses/lift", json={"key": "tool:look_up"})
        shop.answer(shop.request_of(run_id), "approve")
        wait_until(lambda: shop.read(run_id)["status"] == "completed", "the run to end")
        heard = list(islice(events_in(unread), 500))
    with stream(shop.apis[1], heard[-1]["seq"]) as resumed:
        heard += events_in(resumed)

    assert len(heard) > 1_000
    assert [event["seq"] for event in heard] == list(range(1, len(heard) + 1))
    assert heard[-1]["status"] == "completed"

    wait_until(lambda: page.evaluate("true") and held_back, "the page to ask for its new steps")
    page.unroute("**/steps/**")
    expect(page.locator(".kind-tool")).to_have_count(LOOK_UPS + 1)
    live = page.locator(".step").evaluate_all("steps => steps.map(step => step.id)")
    page.reload()
    assert live == page.locator(".step").evaluate_all("steps => steps.map(step => step.id)")
