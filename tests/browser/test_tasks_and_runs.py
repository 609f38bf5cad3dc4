"""Starting tasks, reading timelines and finding runs, in Chromium against one real server."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_usable, wait_until_live
from tests.support.people import PASSWORD
from tests.support.server import Site, wait_until
from tests.support.shopfloor import SPEC, hire_staff, order

pytestmark = pytest.mark.browser


class Shop:
    """Fiona uses the API, and Olivia the browser."""

    def __init__(self, site):
        server = site.serve(SPEC)
        self.url, self.api = server.url, server.api(hire_staff(site))

    def run(self, task, input):
        run_id = self.api.post("runs", json={"task": task, "input": input}).json()["run_id"]
        wait_until(lambda: self.read(run_id)["status"] not in ("pending", "running"))
        return run_id

    def read(self, run_id):
        return self.api.get(f"runs/{run_id}", params={"trace": False}).json()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("shop")) as site:
        yield Shop(site)


@pytest.fixture
def visit(visitors, shop):
    return lambda path, **options: visitors.open(shop.url, "olivia", PASSWORD, path=path, **options)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def has_status(page, status):
    expect(page.locator("#run-head")).to_have_attribute("data-status", status)


def test_a_task_is_started_from_its_form_and_its_timeline_fills_in_live(visit, shop):
    page = visit("/tasks/", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="Refund").click()
    # Until then, the form's script may not be there to add a row.
    page.wait_for_url("**/refund/")
    page.get_by_label("Order ID").fill("1042")
    page.get_by_label("Amount in dollars").fill("250")
    for sku in ("cup", "mug"):
        button(page, "Add to Items").click()
        page.keyboard.type(sku)
    button(page, "Remove from Items").first.click()
    button(page, "Start the run").click()
    expect(page.get_by_label("Order ID")).to_be_focused()
    expect(page.get_by_label("Order ID")).to_have_accessible_description(re.compile("pattern"))
    assert_usable(page)

    page.get_by_label("Order ID").fill("A1042")
    button(page, "Start the run").dblclick()
    page.wait_for_url("**/runs/run_*/")
    page.mouse.move(0, 0)
    has_status(page, "awaiting_approval")
    expect(page.locator("#stream")).to_contain_text("Thanks for <b>writing</b>. We are on it.")
    (run,) = shop.api.get("runs", params={"principal": "olivia"}).json()["items"]
    assert run["input"]["items"] == [{"sku": "mug", "quantity": 1}]

    wait = page.locator(".kind-wait")
    wait.locator("summary").click()
    # As the page shifts, a button could come under the pointer and hold the update back.
    page.mouse.move(0, 0)
    shop.api.post(f"approvals/{run['approval']['approval_id']}", json={"decision": "approve"})
    has_status(page, "completed")
    expect(wait.locator(".step-body")).to_contain_text("Approved by Fiona Finance")
    expect(page.locator(".kind-end")).to_contain_text("Completed")
    expect(page.locator("#stream")).to_be_hidden()
    assert_usable(page)

    live = page.locator(".step summary").all_text_contents()
    button(page, "Copy a link to this step").click()
    link = wait_until(lambda: page.evaluate("navigator.clipboard.readText()"))
    page.goto("/tasks/")
    page.goto(link)
    expect(wait.locator(".step-body")).to_contain_text("Approved by Fiona Finance")
    assert page.locator(".step summary").all_text_contents() == live

    expect(page.locator(".kind-idle").first).to_be_hidden()
    page.get_by_label("Show hooks that did nothing").check()
    expect(page.locator(".kind-idle").first).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON").click()
    assert json.loads(Path(download.value.path()).read_text())["run"]["status"] == "completed"

    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_text("had side effects")).to_be_visible()
    expect(page.get_by_label("SKU")).to_have_value("mug")


def test_a_date_that_does_not_exist_stays_in_its_field_and_starts_nothing(visit, shop):
    page = visit("/tasks/shop/refund/")
    runs, day = shop.api.get("runs").json()["items"], page.get_by_label("Bought on")
    page.get_by_label("Order ID").fill("A7")
    day.focus()
    page.keyboard.type("02302027")
    button(page, "Edit as JSON").click()
    expect(page.get_by_text("Finish or clear the date")).to_be_visible()
    button(page, "Start the run").click()
    expect(day).to_have_accessible_description(re.compile("a date that exists"))
    expect(page.get_by_label("Amount in dollars")).to_have_accessible_description(
        re.compile("required")
    )

    page.get_by_label("Amount in dollars").fill("7")
    button(page, "Start the run").click()
    expect(day).to_be_focused()
    assert day.evaluate("field => field.validity.badInput")
    assert len(shop.api.get("runs").json()["items"]) == len(runs)

    day.fill("2027-02-28")
    button(page, "Start the run").click()
    page.wait_for_url("**/runs/run_*/")
    assert shop.read(page.url.split("/")[-2])["input"]["bought_on"] == "2027-02-28"


def test_the_paused_banner_goes_with_the_pause(visit, shop):
    page, switch = visit("/tasks/"), {"key": "tool:unused"}
    shop.api.post("pauses", json=switch)
    page.reload()
    expect(page.get_by_text("Paused:")).to_be_visible()
    shop.api.post("pauses/lift", json=switch)
    expect(page.get_by_text("Paused:")).to_be_hidden()


def test_a_value_crosses_between_fields_and_json_unless_it_would_lose_something(visit):
    page = visit("/tasks/shop/refund/")
    raw = page.get_by_label("Input as JSON")
    page.get_by_label("Amount in dollars").fill("12.5")
    page.get_by_label("Urgent").check()
    button(page, "Edit as JSON").click()
    shown = json.loads(raw.input_value())
    assert shown == {"usd": 12.5, "message": "", "method": "card", "items": [], "urgent": True}

    raw.fill('{"usd": 5, "unknown": 1}')
    button(page, "Edit as fields").click()
    expect(page.get_by_text("can't hold this value")).to_be_visible()
    raw.fill('{"method": "voucher", "items": [{"sku": "a"}, {"sku": "b", "quantity": 3}]}')
    button(page, "Edit as fields").click()
    expect(page.get_by_label("Method")).to_have_value("voucher")
    expect(page.get_by_label("Quantity").last).to_have_value("3")


def test_a_day_of_waiting_leaves_room_for_two_seconds_of_work(visit):
    page = visit("/tasks/")
    places = page.evaluate(
        """async () => {
          const { timeScale } = await import("/static/js/waterfall.js");
          const day = 86_400_000;
          const { place } = timeScale([[0, 1000], [day, day + 1000]], 0, day + 1000);
          return [0, 1000, day, day + 1000].map(place);
        }"""
    )
    assert places == pytest.approx([0, 5 / 12, 7 / 12, 1])


def test_a_long_timeline_takes_in_only_its_new_steps(visit, shop):
    page = visit(f"/runs/{shop.run('stocktake', 200)}/")
    expect(page.locator(".kind-tool")).to_have_count(200)
    page.evaluate("document.querySelector('.kind-tool').marked = true")
    updates = []
    page.on("response", lambda response: "/steps/" in response.url and updates.append(response))
    shop.api.post(f"runs/{page.url.split('/')[-2]}/cancel")
    expect(page.locator(".kind-wait")).to_contain_text("No longer needed")
    assert page.evaluate("document.querySelector('.kind-tool').marked")
    assert 0 < max(len(response.body()) for response in updates) < 5_000


def test_a_run_is_cancelled_and_a_failed_one_retried_from_its_page(visit, shop):
    page = visit(f"/runs/{shop.run('refund', order(500))}/")
    expect(page.get_by_role("link", name="Review and answer")).to_be_visible()
    button(page, "Cancel").click()
    button(page, "Cancel the run").click()
    has_status(page, "cancelled")

    page.goto(f"/runs/{shop.run('refund', order(message='outage'))}/")
    button(page, "Retry").click()
    page.mouse.move(0, 0)
    has_status(page, "completed")


def test_the_list_is_live_filters_by_its_address_and_exports(visit, shop):
    page = visit("/runs/")
    page.get_by_label("Cause").select_option("Policy denied")
    button(page, "Filter").click()
    page.wait_for_url("**cause=policy_denied**")
    expect(page.get_by_text("No run matches")).to_be_visible()
    wait_until_live(page)
    page.mouse.move(0, 0)

    run_id = shop.run("refund", order(5000))
    expect(page.locator("tbody tr")).to_have_id(f"row-{run_id}")
    assert_usable(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    _, row = Path(download.value.path()).read_text().splitlines()
    assert row.startswith(f'"{run_id}"')


def test_an_escalation_is_closed_with_a_note_that_a_newer_one_does_not_wipe(visit, shop):
    first = shop.run("chat", "My lawyer will call")
    page = visit("/escalations/")
    entry = page.locator(f"#escalation-{first}")
    entry.get_by_label("Closing note").fill("Called them back.")
    page.mouse.move(0, 0)
    shop.run("chat", "So will my lawyer")
    expect(page.locator("article")).to_have_count(2)
    assert_usable(page)

    button(entry, "Close with this note").click()
    expect(page.locator("article")).to_have_count(1)
    page.get_by_role("link", name="Closed").click()
    expect(entry).to_contain_text("Called them back.")


def test_the_api_docs_work_under_the_content_security_policy(visit):
    page = visit("/tasks/")
    page.goto("/api/v1/docs")
    page.get_by_text("/api/v1/tasks").click()
    button(page, "Try it out").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("stocktake")
