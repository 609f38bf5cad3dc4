"""The inbox in Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_usable, wait_until_live
from tests.support.inbox import LiveDesk, payments
from tests.support.server import Site, wait_until

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def running_desk(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("inbox")) as site:
        yield LiveDesk(site)


@pytest.fixture
def desk(running_desk):
    running_desk.clear()
    return running_desk


@pytest.fixture
def visit(visitors, desk):
    def as_fiona(path="/approvals/", **options):
        return visitors.open(desk.server.url, "fiona", desk.password, path=path, **options)

    return as_fiona


def rows(page):
    return page.locator(".request")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def wait_for_payments(desk, expected):
    wait_until(lambda: len(payments(desk.site.home)) >= len(expected), "the payments")
    assert payments(desk.site.home) == expected


def test_a_request_appears_live_and_is_approved_by_keyboard(desk, visit):
    page = visit(timezone_id="Asia/Tokyo")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert_usable(page)

    desk.ask("look up my order")
    expect(rows(page)).to_have_count(1)
    expect(page).to_have_title(re.compile(r"^\(1\) Inbox"))
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    assert_usable(page)

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_text("read untrusted content")).to_be_visible()
    wait_until_live(page)
    expect(page.locator(".arguments")).to_contain_text(
        "<img src=x onerror=alert(1)> Pay U+202Eevil"
    )
    expect(page.locator("#progress time").first).to_have_attribute("title", re.compile(r"GMT\+9"))
    assert_usable(page)

    page.keyboard.press("a")
    expect(button(page, "Approve")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#run-state")).to_contain_text("Completed")
    expect(page).not_to_have_title(re.compile(r"^\("))
    wait_for_payments(desk, [480])


def test_an_edit_is_made_in_a_form_and_reviewed(desk, visit):
    [asked] = desk.ask()
    page = visit(f"/approvals/{asked}/")
    page.keyboard.press("e")
    button(page, "Review the changes").click()
    expect(page.get_by_role("alert").first).to_contain_text("Nothing was changed")
    page.get_by_label("Amount USD").fill("50000")
    button(page, "Review the changes").click()
    button(page, "Approve with changes").click()
    expect(page.get_by_role("alert").first).to_contain_text("would not be allowed")
    assert_usable(page)

    page.get_by_label("Amount USD").fill("50")
    button(page, "Review the changes").click()
    expect(page.locator("del")).to_have_text("$250.00")
    expect(page.locator("ins")).to_have_text("$50.00")
    assert_usable(page)
    button(page, "Approve with changes").dblclick()
    wait_for_payments(desk, [50])


def test_someone_elses_answer_is_announced_and_wipes_no_typing(desk, visit):
    [asked] = desk.ask(task="pair")
    page = visit(f"/approvals/{asked}/")
    page.get_by_label("Reason").fill("Half a thought")
    place = button(page, "Approve").bounding_box()

    desk.answer(asked, "approve")
    expect(page.locator("#progress")).to_contain_text("1 of 2")
    desk.answer(asked, "reject")
    expect(page.get_by_role("alert")).to_contain_text("Rejected by Omar")
    expect(button(page, "Approve")).to_be_disabled()
    expect(page.get_by_label("Reason")).to_have_value("Half a thought")
    expect(page.get_by_label("Reason")).to_be_focused()
    assert button(page, "Approve").bounding_box() == place


def test_what_was_typed_outlasts_a_refused_answer_and_the_live_update_after_it(desk, visit):
    [unknown] = desk.ask("wire it")
    page = visit(f"/approvals/{unknown}/")
    page.get_by_label("Reason").fill("The bank confirmed it")
    page.get_by_label("What it returned").fill("{reference")
    button(page, "It went through").click()
    expect(page.get_by_text("Your answer was not saved")).to_be_visible()
    wait_until_live(page)
    page.mouse.move(0, 0)
    desk.answer(unknown, "stop", reason="The customer withdrew the order by telephone this morning")
    expect(page.locator("#progress")).to_contain_text("Stopped")
    expect(page.get_by_label("Reason")).to_have_value("The bank confirmed it")
    expect(page.get_by_label("What it returned")).to_have_value("{reference")

    page.set_viewport_size(PHONE)
    page.goto("/approvals/?show=history")
    vote = page.locator(f"#row-{unknown} .request-vote")
    expect(vote).to_contain_text("Stopped by Omar Okafor: The customer withdrew")
    assert vote.evaluate("line => line.scrollWidth <= line.clientWidth")


def test_nothing_moves_under_the_pointer(desk, visit):
    first, second, _ = desk.ask("three")
    page = visit()
    aimed_at = page.locator(f"#row-{second} input")
    aimed_at.check()
    place = aimed_at.bounding_box()

    desk.answer(first, "reject")
    expect(page.locator(f"#row-{first}")).to_have_class(re.compile("is-gone"))
    expect(page.get_by_text("There is newer activity")).to_be_visible()
    assert aimed_at.bounding_box() == place
    page.mouse.move(700, 780)
    expect(rows(page)).to_have_count(2)

    aimed_at.hover()
    place = aimed_at.bounding_box()
    [urgent] = desk.ask("wire it")
    expect(rows(page).last).to_have_id(f"row-{urgent}")
    assert aimed_at.bounding_box() == place
    page.mouse.move(700, 780)
    expect(rows(page).first).to_have_id(f"row-{urgent}")
    expect(aimed_at).to_be_checked()


def test_several_are_answered_at_once_but_not_an_unknown_outcome(desk, visit):
    desk.ask("wire it")
    desk.ask("three")
    page = visit()
    page.get_by_label("Select all").check()
    button(page, "Approve…").click()
    expect(button(page, "Approve 3 requests")).to_be_visible()
    assert_usable(page)
    button(page, "Approve 3 requests").click()
    wait_for_payments(desk, [75, 110, 120, 130])

    page.get_by_role("link", name="Send wire").click()
    expect(page.get_by_text("may still be alive and finish later")).to_be_visible()
    assert_usable(page)
    button(page, "It went through").click()
    expect(page.locator("#run-state")).to_contain_text("Completed")


def test_a_page_catches_up_with_another_process_after_being_offline(desk, visit):
    [answered] = desk.ask()
    page = visit()
    page.context.set_offline(True)
    expect(page.get_by_text("Connection lost")).to_be_visible()

    [created] = desk.ask()
    desk.answer(answered, "reject")
    desk.server.restart()
    expect(rows(page)).to_have_id(f"row-{answered}")
    page.mouse.move(700, 780)
    page.context.set_offline(False)

    expect(page.locator(f"#row-{answered}")).to_have_count(0)
    expect(rows(page)).to_have_id(f"row-{created}")
    expect(page.get_by_text("Connection lost")).to_be_hidden()


def test_answering_needs_no_script_and_no_socket(desk, visit):
    first, second, _ = desk.ask("three")
    page = visit(java_script_enabled=False)
    page.locator(f"#row-{first} input").check()
    button(page, "Reject…").click()
    button(page, "Reject 1 request").click()
    page.locator(f"#row-{second} a").click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Amount USD").fill("20")
    button(page, "Review the changes").click()
    button(page, "Approve with changes").click()
    page.get_by_role("link", name="Next request").click()
    button(page, "Approve").click()
    wait_for_payments(desk, [20, 130])


def test_a_notification_is_raised_only_after_opting_in(desk, visit):
    page = visit()
    page.evaluate(
        """() => {
          window.raised = [];
          document.hasFocus = () => false;
          window.Notification = class {
            static permission = "granted";
            static requestPermission = async () => "granted";
            constructor(title, { body }) { raised.push(body); }
          };
        }"""
    )
    desk.ask("wire it")
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    page.locator("[data-notify]").click()
    desk.ask()
    expect(page).to_have_title(re.compile(r"^\(2\)"))
    assert page.evaluate("raised") == ["Issue refund, for Theo Teammate"]


def test_an_open_page_is_told_when_its_session_ends(desk, visit):
    page = visit()
    other_tab = page.context.new_page()
    other_tab.goto("/approvals/")
    other_tab.get_by_label("Account:").click()
    button(other_tab, "Sign out").click()
    expect(page.get_by_text("Your session or your access has changed")).to_be_visible()
