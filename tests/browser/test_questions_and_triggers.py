"""A schedule and a webhook are made in the admin, and a question is answered, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.triggers.test_webhooks import signed
from tests.support.browser import assert_usable
from tests.support.people import PASSWORD
from tests.support.server import Site

pytestmark = pytest.mark.browser

HANDLER = """
from typing import Literal
from pydantic import BaseModel, Field

class Order(BaseModel):
    number: int = Field(ge=1000)
    remedy: Literal["refund", "replacement"]

async def follow_up(s, text):
    await s.ask("Which order is this about, and what would you like?", Order)
    await s.sleep("2d")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("desk")) as site:
        (site.folder / "desk.py").write_text(HANDLER)
        (site.folder / "harness.yaml").write_text(
            "tasks: {follow_up: {runner: {use: session, handler: 'desk:follow_up'}}}"
        )
        site.django("from tests.support.people import owner; owner()")
        yield site.serve()


def new_trigger(visitors, server):
    page = visitors.open(server.url, "olivia", PASSWORD)
    page.goto("/admin/triggers/trigger/add/")
    page.locator("#id_task").fill("follow_up")
    page.locator("#id_principal").select_option(index=1)
    return page


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()


def test_a_schedule_is_read_back_as_it_is_typed(visitors, server):
    page = new_trigger(visitors, server)
    expect(page.locator("#id_filter")).to_be_hidden()
    page.locator("#id_cron").fill("0 25 * * *")
    expect(page.locator("#read-back")).to_contain_text("Bad hour")
    page.locator("#id_cron").fill("0 9 29 2 *")
    page.locator("#id_zone").fill("Europe/London")
    page.locator("#id_input").fill("Plain text")
    expect(page.locator("#read-back")).to_contain_text("Europe/London time")
    expect(page.locator("#read-back li")).to_have_count(3)
    assert_usable(page)
    save(page)
    expect(page.locator("#result_list")).to_contain_text("At 09:00 on")


def test_a_webhook_starts_a_run_that_asks_and_then_sleeps(visitors, server):
    page = new_trigger(visitors, server)
    page.locator("#id_kind").select_option("webhook")
    expect(page.locator("#id_cron")).to_be_hidden()
    save(page)
    expect(page.locator("[data-secret]")).to_have_count(2)
    address, secret = page.locator("[data-secret]").all_inner_texts()
    headers = signed({"scheme": "standard", "secret": secret}, b"Late parcel")
    assert page.request.post(address, data=b"Late parcel", headers=headers).status == 202
    assert page.request.post(address, data=b"Other", headers=headers).status == 401
    page.get_by_role("link", name="Done").click()
    assert_usable(page)
    page.locator(".trigger-latest a").click()
    expect(page.locator("#run-trigger")).to_contain_text("Webhook for follow_up")
    page.get_by_role("link", name="Review and answer").click()
    page.get_by_label("Number").fill("12")
    page.get_by_label("Remedy").select_option(index=1)
    page.get_by_role("button", name="Send the answer").click()
    expect(page.get_by_role("alert").first).to_contain_text("not saved")
    assert_usable(page)
    expect(page.get_by_label("Number")).to_have_value("12")
    page.get_by_label("Number").fill("1042")
    page.get_by_role("button", name="Send the answer").click()
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator("#run-story")).to_contain_text("It wakes on")
    assert_usable(page)
