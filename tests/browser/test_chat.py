"""The chat starter on a real server, through the chat page."""

import pytest
from playwright.sync_api import expect

from harnessweaver import starters
from tests.support.browser import PHONE, assert_usable, wait_until_live
from tests.support.people import PASSWORD
from tests.support.server import Site
from tests.support.shopfloor import hire_staff

pytestmark = pytest.mark.browser


@pytest.fixture
def server(tmp_path, site_database):
    with Site(tmp_path, site_database) as site:
        site.run("migrate")
        hire_staff(site)
        spec = starters.FOLDER / "chat" / "harness.yaml"
        if site_database:
            site.worker(spec)
        yield site.serve(spec)


def say(page, text):
    expect(page.get_by_label("Message")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_a_conversation_asks_waits_lives_through_a_kill_and_goes_on(server, visitors):
    page = visitors.open(server.url, "olivia", PASSWORD, path="/chat/")
    assert_usable(page)
    page.locator(".task-card").click()
    say(page, "Show my bookings")
    expect(page.get_by_role("cell", name="Lisbon")).to_be_visible()
    expect(page.locator(".quiet-row")).to_contain_text("list_bookings")
    wait_until_live(page)
    say(page, "Cancel one")
    expect(page.locator(".turn-request")).to_contain_text("Which booking?")
    expect(page.get_by_label("Your answer", exact=True)).to_be_focused()
    assert_usable(page)
    page.get_by_label("Your answer", exact=True).select_option(label="B-102")
    page.get_by_role("button", name="Send the answer").click()
    expect(page.locator(".turn-request")).to_contain_text("Cancel booking B-102")
    expect(page.locator(".said").last).to_have_text("B-102")

    server.kill()
    say(page, "Hello?")
    expect(page.get_by_role("alert")).to_contain_text("The server didn't answer")
    server.start()
    page.keyboard.press("Enter")
    expect(page.locator(".turn").last).to_contain_text("Waiting for an earlier turn")
    expect(page.get_by_label("Message")).to_have_value("")
    assert_usable(page)

    request = page.get_by_role("link", name="Review and answer").get_attribute("href")
    fiona = visitors.open(server.url, "fiona", PASSWORD, path=request)
    fiona.get_by_role("button", name="Approve", exact=True).click()
    page.mouse.move(0, 0)
    expect(page.locator(".answer strong")).to_have_text("cancelled")
    expect(page.locator(".turn").last).to_contain_text("Hello! I can help")
    expect(page.locator(".turn")).to_have_count(3)
    expect(page.locator(".quiet-row", has_text="Approved by Fiona Finance")).to_have_count(1)

    page.set_viewport_size(PHONE)
    expect(page.get_by_role("button", name="Send")).to_be_in_viewport()
    page.get_by_role("link", name="New conversation").click()
    page.get_by_text("Earlier", exact=True).click()
    page.get_by_role("link", name="Show my bookings").click()
    page.get_by_role("link", name="Timeline").last.click()
    expect(page.get_by_role("link", name="Its thread")).to_be_visible()
