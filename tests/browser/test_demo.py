"""The demo's whole loop, as two people go through it and as one does."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_usable, wait_until_live
from tests.support.server import Site

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("demo")) as site:
        yield site


@pytest.fixture(scope="module")
def demo(site):
    return site.demo()


@pytest.fixture
def visit(visitors, demo):
    def signed_in_as(name, path):
        return visitors.open(demo.url, name, demo.password_of(name), path=path)

    return signed_in_as


def start(page, text):
    page.get_by_role("textbox").first.fill(text)
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/runs/*/")
    wait_until_live(page)


def refunds_on(page, order):
    page.goto("/ledger/")
    return page.locator("#refunds tbody tr", has_text=order)


def test_a_refund_waits_through_a_crash_and_is_paid_once(demo, visit):
    finance = visit("finance", "/approvals/")
    support = visit("support", "/tasks/refund-desk/refund/")
    start(support, "Refund $250 for order A1042, the desk arrived scratched.")
    request = finance.locator(".request", has_text="Refund $250.00 on order A1042")
    expect(request).to_contain_text("Support agent")

    accounts = demo.output.partition("Username")[2]
    demo.restart()
    assert demo.output.partition("Username")[2] == accounts

    request.get_by_role("link").first.click()
    expect(finance.get_by_text("Refunds above $100 need the finance role")).to_be_visible()
    finance.get_by_role("button", name="Approve", exact=True).click()
    expect(support.get_by_text("(Stand-in model) I refunded $250.00").first).to_be_visible()
    expect(refunds_on(support, "A1042")).to_have_count(1)
    assert_usable(support)


def test_one_visitor_alone_can_ask_and_reject(visit):
    page = visit("finance", "/tasks/refund-desk/refund/")
    start(page, "I want all my money back for A1043")
    page.goto("/approvals/")
    page.locator(".request", has_text="A1043").get_by_role("link").first.click()
    page.get_by_label("Reason (optional)").fill("It was used for a year.")
    page.get_by_role("button", name="Reject", exact=True).click()
    page.goto("/runs/?status=blocked")
    page.locator("a.row-link").first.click()
    expect(page.get_by_text("It was used for a year.").first).to_be_visible()
    expect(refunds_on(page, "A1043")).to_have_count(0)


def test_the_seeded_weeks_steps_take_time_and_open_to_their_content(visit):
    page = visit("finance", "/runs/?answered=true")
    page.locator("a.row-link").last.click()
    began, ended = page.locator(".kind-model").first.get_attribute("data-span").split()
    assert float(began) < float(ended)
    page.locator(".kind-model summary").first.click()
    expect(page.get_by_role("group", name="Sent to the model")).to_contain_text("Refund $")


@pytest.mark.parametrize(("name", "other"), [("support", "finance"), ("finance", "support")])
def test_two_people_get_different_sources(visit, name, other):
    page = visit(name, "/tasks/help-desk/ask/")
    start(page, "What are the refund limits?")
    expect(page.get_by_text(f"[{name}-limits:1]").first).to_be_visible()
    expect(page.get_by_text(f"{other}-limits")).to_have_count(0)


def test_the_seeded_conversation_goes_on_and_so_does_one_with_the_refund_desk(visit):
    page = visit("finance", "/chat/")
    page.get_by_role("link", name="Show my bookings").click()
    expect(page.get_by_role("cell", name="Lisbon")).to_be_visible()
    expect(page.locator(".quiet-row", has_text="Approved by Finance lead")).to_be_visible()
    page.goto("/chat/refund-desk/refund/")
    for order in ("A1041", "A1043"):
        page.get_by_label("Message").fill(f"What about {order}?")
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".answer").last).to_contain_text(f"Order {order}")


def test_an_agent_of_ones_own_reaches_the_ledger_through_the_gateway(demo, visit):
    page = visit("admin", "/connect/")
    expect(page.get_by_role("region", name="See it arrive")).to_contain_text("Shop's own agent")
    page.get_by_role("button", name="Make a key").click()
    agent = demo.api(page.locator("[data-secret]").inner_text())
    doors = f"{demo.url}/gateway/refund-desk/support"
    asked = {"model": "main", "messages": [{"role": "user", "content": "Refund $20 on A1046."}]}
    assert "I need the tools" in agent.post(f"{doors}/v1/chat/completions", json=asked).text
    paid = agent.post(f"{doors}/tools/refund", json={"order_id": "A1046", "amount_usd": 20})
    assert paid.status_code == 200
    expect(refunds_on(page, "A1046")).to_have_count(1)


def test_a_missing_key_gets_one_sentence(tmp_path):
    with Site(tmp_path) as site:
        refused = site.run("demo", "--port", "0", "--env", "openai", check=False)
    assert refused.returncode == 2
    assert re.fullmatch(r"Error: .*OPENAI_API_KEY.*\n", refused.stderr)


def test_the_command_in_a_saved_test_case_runs_as_it_is_written(site, visit):
    page = visit("admin", "/runs/?task=refund&status=completed")
    page.locator(".row-link").first.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Save as test case").click()
    saved = site.folder / download.value.suggested_filename
    download.value.save_as(saved)
    command = re.search("run: harnessweaver (.*)", saved.read_text())[1]
    assert "1 of 1 passed" in site.run(*shlex.split(command)).stdout
