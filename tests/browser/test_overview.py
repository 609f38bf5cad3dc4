"""The overview and the catalogue, in Chromium against a real server."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_usable
from tests.support.people import PASSWORD
from tests.support.server import Site
from tests.support.shopfloor import SPEC, hire_staff, order

pytestmark = pytest.mark.browser


def test_the_overview_fills_as_runs_happen_and_leads_to_them(visitors, tmp_path):
    with Site(tmp_path) as site:
        server = site.serve(SPEC)
        api = server.api(hire_staff(site))
        page = visitors.open(server.url, "olivia", PASSWORD, path="/", timezone_id="Asia/Tokyo")
        expect(page.get_by_role("heading", name="Start your first run")).to_be_visible()
        expect(page.locator("#workers")).to_contain_text("Healthy")
        assert_usable(page)

        for usd in (50, 950, 250):
            api.post("runs", json={"task": "refund", "input": order(usd)}).raise_for_status()
        expect(page.locator(".legend li")).to_have_text(
            ["Completed 1", "Blocked 1", "Awaiting approval 1"]
        )
        expect(page.locator("#waiting .entry")).to_contain_text("Fiona Finance")
        expect(page.locator("#footnote")).to_contain_text("Asia/Tokyo")
        assert page.locator("#outcomes rect").first.bounding_box()["height"] > 10
        assert_usable(page)

        page.get_by_role("link", name="See the runs").focus()
        for key in ("Tab", "Home", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#outcomes .column").nth(1).locator(".tip")).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.get_by_text("No run matches")).to_be_visible()

        page.goto("/?within=24h")
        page.get_by_role("link", name="Policy rule “cap”").click()
        expect(page.locator("#run-list tbody tr")).to_contain_text(["Policy denied"])

        page.get_by_role("link", name="Catalogue").click()
        expect(page.get_by_text("Refunds stop at $900")).to_be_visible()
        page.locator(".plugin summary").first.click()
        assert_usable(page)
