"""A payment in two stages, in Chromium, against a real server."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_usable, wait_until_live
from tests.support.inbox import payments
from tests.support.server import Site, wait_until

pytestmark = pytest.mark.browser

SPEC = Path(__file__).parents[1] / "support" / "payables" / "harness.yaml"
PASSWORD = "correct horse battery"
PEOPLE = f"""
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey

for name, shown, role in (("mia", "Mia Moreau", "manager"), ("cleo", "Cleo Chen", "cfo")):
    account = add_account(name, password={PASSWORD!r})
    allow = ["approve", "view", "manage"]
    add_principal("acme", name, display_name=shown, account=account, roles=[role], allow=allow)
theo = add_principal("acme", "theo", display_name="Theo Teammate", allow=["run"])
print(issue_key(ApiKey(principal=theo), by="test"))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("stages")) as running:
        yield running


def test_the_manager_edits_the_account_and_then_the_cfo_approves(site, visitors):
    server = site.serve(SPEC)
    theo = server.api(site.django(PEOPLE).strip())
    mia = visitors.open(server.url, "mia", PASSWORD)
    cleo = visitors.open(server.url, "cleo", PASSWORD)
    theo.post("runs", json={"task": "invoice", "input": "Please pay 7781."}).raise_for_status()

    mia.get_by_role("link", name="Pay €12,000.00 to ana@acme.example").click()
    expect(mia.locator(".stage.is-next")).to_contain_text("manager")
    expect(cleo.locator(".request")).to_have_count(0)
    mia.get_by_role("link", name="Edit").click()
    mia.get_by_label("IBAN").fill("GB82 WEST 1234 5698 7654 32")
    mia.get_by_role("button", name="Review").click()
    mia.get_by_label("Reason").fill("The vendor confirmed the new account by phone.")
    mia.get_by_role("button", name="Approve with changes").click()

    expect(cleo.locator(".request")).to_contain_text("Stage 2 of 2")
    cleo.get_by_role("link", name="Pay €12,000.00").click()
    wait_until_live(cleo)
    expect(cleo.locator("#edit-1 del")).to_have_text("DE89 3704 0044 0532 0130 00")
    expect(cleo.locator("#edit-1 ins")).to_have_text("GB82 WEST 1234 5698 7654 32")
    expect(cleo.locator(".stage").first).to_contain_text("Mia Moreau")
    expect(cleo.locator(".stage.is-next")).to_contain_text("cfo")
    assert_usable(cleo)
    cleo.set_viewport_size(PHONE)
    assert_usable(cleo)
    assert payments(site.home) == []

    cleo.get_by_role("button", name="Approve", exact=True).click()
    assert wait_until(lambda: payments(site.home), "the payment") == [["ana@acme.example", 12_000]]
    expect(cleo.locator(".stage").last).to_contain_text("Cleo Chen")
