"""A finance lead builds, tries and publishes rules in Chromium, against a real server."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_usable
from tests.support.server import Site, wait_until

pytestmark = pytest.mark.browser

SPEC = Path(__file__).parents[1] / "support" / "rules_desk" / "harness.yaml"
RULES = "/manage/profiles/tenant/rules/"
PASSWORD = "correct horse battery"
PEOPLE = f"""
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey

for name, tenant in (("fran", "acme"), ("phil", "globex"), ("nora", "initech")):
    account = add_account(name, password={PASSWORD!r})
    allow = ["approve", "view", "manage"]
    add_principal(tenant, name, account=account, roles=["cfo", "manager"], allow=allow)
print(issue_key(ApiKey(principal=add_principal("acme", "theo", allow=["run"])), by="test"))
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("rules")) as site:
        server = site.serve(SPEC)
        yield server, server.api(site.django(PEOPLE).strip())


def settled(page):
    expect(page.locator("[data-waiting]")).to_have_count(0)


def tab_to(page, control):
    settled(page)
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab doesn't reach {control}")


def type_into(page, control, text):
    tab_to(page, control)
    page.keyboard.type(text)


def press(page, control):
    tab_to(page, control)
    page.keyboard.press("Enter")


def test_two_stages_are_built_by_keyboard_tried_and_published(served, visitors):
    server, theo = served
    page = visitors.open(server.url, "fran", PASSWORD)
    page.goto(RULES)
    assert_usable(page)
    press(page, page.get_by_role("link", name="Add a rule"))
    first, second = (page.get_by_role("group", name=f"Stage {number}") for number in (1, 2))
    when, sentence = page.get_by_role("group", name="Condition 1"), page.locator("#sentence")

    type_into(page, page.get_by_label("Tool", exact=True), "Ref")
    type_into(page, when.get_by_label("Argument"), "Am")
    type_into(page, when.get_by_label("Value (USD)"), "1,50")
    expect(when).to_contain_text("Enter a number")
    page.keyboard.press("Control+a")
    page.keyboard.type("50")
    type_into(page, first.get_by_label("Role"), "cfo")
    press(page, page.get_by_role("button", name="Add a stage"))
    expect(second.get_by_label("Role")).to_be_focused()
    page.keyboard.type("man")
    press(page, page.get_by_role("button", name="Move stage 2 up"))
    expect(first.get_by_label("Role")).to_have_value("manager")
    type_into(page, second.get_by_label("Only if"), "Am")
    type_into(page, second.get_by_label("Value (USD)"), "10,000")
    said = (
        "When Amount USD is more than $50, Refund needs approval from manager, then from cfo if "
        "Amount USD is more than $10,000."
    )
    expect(sentence).to_have_text(said)

    amount, verdicts = page.locator("#try-it").get_by_label("Amount USD"), page.locator("#verdicts")
    type_into(page, amount, "12000\n")
    expect(verdicts.locator("b")).to_have_text("manager, then cfo")
    assert_usable(page)
    amount.fill("50")
    expect(verdicts).to_be_empty()
    amount.press("Enter")
    expect(verdicts).to_contain_text("It would go through")

    page.get_by_role("button", name="Save to the draft").press("Enter")
    expect(page.locator("#rules")).to_contain_text(said)
    page.get_by_role("link", name="Review", exact=True).click()
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("Published tenant@1.0.0.")).to_be_visible()

    def is_asked():
        theo.post("runs", json={"task": "support", "input": "A refund."}).raise_for_status()
        page.goto("/approvals/")
        return page.locator(".request").count()

    wait_until(is_asked, "the profile to apply")
    expect(page.locator(".request").first).to_contain_text("manager")
    page.goto(RULES)
    expect(page.locator("#rules")).to_contain_text("In force")


def test_on_a_phone_a_total_joins_what_the_text_editor_wrote(served, visitors):
    page = visitors.open(served[0].url, "phil", PASSWORD, viewport=PHONE, has_touch=True)
    text = (
        "# Ours.\npolicy:\n  rules:\n"
        "    - {id: a, when: \"tool.name == 'Refund' && args.amount_usd > 50\", effect: deny}\n"
        "    - {id: b, when: \"tool.risk == 'critical'\", effect: deny}  # Never.\n"
    )
    page.goto("/manage/profiles/tenant/")
    page.get_by_label("The draft").fill(text)
    page.get_by_role("button", name="Save and check").tap()
    expect(page.get_by_role("alert")).to_contain_text("No tool is called Refund. Did you mean")
    page.goto(RULES)

    page.get_by_role("link", name="Add a rule").tap()
    page.get_by_role("button", name="Save to the draft").tap()
    expect(page.get_by_label("Tool", exact=True)).to_be_focused()
    page.get_by_label("Tool", exact=True).select_option("Refund")
    page.get_by_label("Argument", exact=True).select_option("Customer")
    page.get_by_label("Comparison").select_option("is none of")
    page.get_by_label("Values").fill("O'Brien: \"A\" # 1\n' || true")
    page.get_by_text("Keep a running total").tap()
    page.get_by_label("Add up", exact=True).select_option("Amount USD")
    page.get_by_label("For each").select_option("Customer")
    page.get_by_label("Limit (USD)").fill("$150")
    page.get_by_label("Times already made").fill("1")
    page.get_by_role("button", name="Try this call").tap()
    expect(page.locator("#verdicts")).to_contain_text("would go over the total of $150")
    assert_usable(page)
    page.get_by_role("button", name="Save to the draft").tap()

    listed = page.locator(".listed-rule")
    expect(listed.last).to_contain_text("none of “O'Brien: \"A\" # 1” or “' || true”")
    expect(listed.first).to_contain_text("Did you mean refund?")
    assert_usable(page)
    page.goto("/manage/profiles/tenant/")
    assert page.get_by_label("The draft").input_value().startswith(text)

    page.goto(RULES)
    listed.last.get_by_text("Remove", exact=True).tap()
    page.get_by_role("button", name="Remove from the draft").tap()
    expect(listed).to_have_count(2)


def test_a_rule_can_be_built_without_scripts(served, visitors):
    page = visitors.open(served[0].url, "nora", PASSWORD, java_script_enabled=False)
    page.goto(f"{RULES}new/")
    page.get_by_label("Tool", exact=True).select_option("Look up")
    page.get_by_role("radio", name="Refuse").check()
    page.get_by_role("button", name="Update the fields").click()
    page.get_by_role("button", name="Save to the draft").click()
    expect(page.locator("#rules")).to_contain_text("Every call to Look up is refused.")
