"""Going over a running total, in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_stages import PASSWORD, PEOPLE, SPEC
from tests.support.browser import PHONE, assert_usable
from tests.support.inbox import payments
from tests.support.server import Site, wait_until

pytestmark = pytest.mark.browser


def test_an_approver_reads_the_total_and_its_page_then_shows_it_as_over(tmp_path, visitors):
    with Site(tmp_path) as site:
        server = site.serve(SPEC.with_name("totals.yaml"))
        theo = server.api(site.django(PEOPLE).strip())
        mia = visitors.open(server.url, "mia", PASSWORD)
        small = {"task": "invoice", "input": "A small one."}
        theo.post("runs", json=small).raise_for_status()
        wait_until(lambda: payments(site.home), "the first payment")
        theo.post("runs", json=small).raise_for_status()

        mia.get_by_role("link", name="Pay €40.00").click()
        totals = mia.get_by_role("region", name="Running totals")
        expect(totals).to_contain_text("This makes €80 of €70")
        expect(totals).to_contain_text("Over the limit")
        expect(totals.get_by_role("link", name="The latest earlier call")).to_be_visible()
        assert_usable(mia)
        assert len(payments(site.home)) == 1
        mia.get_by_role("button", name="Approve", exact=True).click()
        wait_until(lambda: len(payments(site.home)) == 2, "the second payment")

        mia.goto(f"{server.url}/manage/totals/")
        mia.get_by_label("Vendor, invoice or other value").fill("Ana@acme.example")
        mia.get_by_role("button", name="Search").click()
        use = mia.locator(".card .card-body")
        expect(use).to_contain_text("€80 of €70")
        expect(use).to_contain_text("Over")
        expect(use).not_to_contain_text("ana@acme.example")
        assert_usable(mia)
        mia.set_viewport_size(PHONE)
        assert_usable(mia)
