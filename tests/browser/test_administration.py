"""An administrator's work and single sign-on, in Chromium against a real server."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_usable
from tests.support.oidc import OidcProvider
from tests.support.payapp import write_pay_app
from tests.support.people import PASSWORD
from tests.support.server import Site, wait_until

pytestmark = pytest.mark.browser

PEOPLE = """
from tests.support.people import add_account, add_principal, owner, superuser
owner(), superuser()
for name in ("wanda", "vera"):
    add_principal("acme", name, account=add_account(name, email=f"{name}@example.com"))
"""
NO_PAYMENTS = (
    "policy:\n  rules:\n    - id: frozen\n      when: tool.name == 'pay'\n      effect: deny\n"
)


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    folder = write_pay_app(tmp_path_factory.mktemp("company"))
    with OidcProvider() as provider, Site(folder, **provider.env) as site:
        server = site.serve(folder / "harness.yaml")
        site.django(PEOPLE)
        yield SimpleNamespace(url=server.url, api=server.api, provider=provider)


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()


def add_principal(page, name, kind):
    page.goto("/admin/tenancy/principal/add/")
    page.locator("#id_name").fill(name)
    page.locator("#id_kind").select_option(kind)
    page.get_by_text("Add another Grant").click()
    page.locator("#id_grants-0-action").select_option("run")
    click(page, "button", "Save")


def through_the_provider(company, page, **claims):
    company.provider.claims = claims
    click(page, "button", "Continue with Loopback")
    return page


def test_a_key_and_a_published_profile_take_effect_without_a_restart(company, visitors):
    page = visitors.open(company.url, "olivia", PASSWORD)
    add_principal(page, "bot", "service")
    click(page, "link", "Make an API key")
    click(page, "button", "Save")
    api = company.api(page.locator("[data-secret]").inner_text())

    def refund_is_blocked():
        run_id = api.post("runs", json={"task": "answer", "input": "refund"}).json()["run_id"]
        under_way = ("pending", "running")
        wait_until(lambda: api.get(f"runs/{run_id}").json()["status"] not in under_way)
        return api.get(f"runs/{run_id}").json()["status"] == "blocked"

    assert not refund_is_blocked()
    page.goto("/manage/profiles/tenant/")
    page.get_by_label("The draft").fill(NO_PAYMENTS.replace("tool.name", "toll.name"))
    click(page, "button", "Save and check")
    click(page, "link", "Line 4")
    selected = "t => t.value.slice(t.selectionStart, t.selectionEnd).trim()"
    assert page.get_by_label("The draft").evaluate(selected) == "when: toll.name == 'pay'"
    assert_usable(page)
    page.get_by_label("The draft").fill(NO_PAYMENTS)
    click(page, "button", "Save and review")
    click(page, "button", "Publish")
    expect(page.get_by_text("Published tenant@1.0.0.")).to_be_visible()
    wait_until(refund_is_blocked, "the profile to apply")

    page.goto("/admin/tenancy/apikey/")
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("is revoked")).to_be_visible()
    assert api.get("runs").status_code == 401


def test_the_admins_pages_are_usable(company, visitors):
    page = visitors.open(company.url, "sue", PASSWORD)
    for path in ("/admin/tenancy/principal/1/change/", "/admin/knowledge/document/add/", "/audit/"):
        page.goto(path)
        assert_usable(page)
    page.goto("/admin/")
    expect(page.get_by_role("link", name="Social")).to_have_count(0)


def test_a_page_that_was_left_open_does_not_enable_whom_another_disabled(company, visitors):
    first = visitors.open(company.url, "olivia", PASSWORD)
    add_principal(first, "leaver", "service")
    first.wait_for_url("**/change/")
    second = first.context.new_page()
    second.goto(first.url)
    second.get_by_label("Enabled").uncheck()
    click(second, "button", "Save")
    expect(second.get_by_text("changed successfully")).to_be_visible()

    first.get_by_label("Display name").fill("Lee Leaver")
    click(first, "button", "Save")
    expect(first.get_by_text("someone changed “Enabled”")).to_be_visible()
    click(first, "button", "Save")
    expect(first.get_by_role("row", name="Lee Leaver")).to_contain_text("Disabled")


def test_single_sign_on_finds_an_awaited_account_by_its_verified_address(company, visitors):
    page = visitors.open(company.url, path="/access/")
    through_the_provider(company, page, sub="w", email="Wanda@example.com", email_verified=True)
    expect(page.get_by_role("main")).to_contain_text("wanda")

    page = visitors.open(company.url, path="/access/")
    through_the_provider(company, page, sub="w", email="renamed@example.com")
    expect(page.get_by_role("main")).to_contain_text("wanda")


def test_single_sign_on_refuses_what_it_cannot_trust(company, visitors):
    page = visitors.open(company.url, path="/access/")
    vera = {"sub": "v", "email": "vera@example.com", "email_verified": True}
    for claims, refusal in [
        ({**vera, "email_verified": False}, "no account here"),
        ({**vera, "email": "olivia@example.com"}, "no account here"),
        ({**vera, "aud": "another-client"}, "didn't complete"),
        ({**vera, "exp": 1}, "didn't complete"),
        ({}, "didn't complete"),
    ]:
        expect(through_the_provider(company, page, **claims).get_by_text(refusal)).to_be_visible()
    company.provider.is_down = True
    try:
        expect(
            through_the_provider(company, page, **vera).get_by_text("didn't complete")
        ).to_be_visible()
    finally:
        company.provider.is_down = False


def test_single_sign_on_accepts_an_invitation_and_links_a_signed_in_account(company, visitors):
    admin = visitors.open(company.url, "olivia", PASSWORD)
    add_principal(admin, "newcomer", "person")
    click(admin, "button", "Make an invitation")
    page = visitors.open(company.url, path=admin.locator("[data-secret]").inner_text())
    through_the_provider(company, page, sub="n")
    page.get_by_role("button", name="Join with the account").click()
    page.wait_for_url(f"{company.url}/")
    page.goto("/access/")
    expect(page.get_by_role("main")).to_contain_text("newcomer")

    admin.goto("/password/")
    company.provider.claims = {"sub": "o"}
    click(admin, "button", "Link this account")
    admin.wait_for_url(f"{company.url}/")
    page = through_the_provider(company, visitors.open(company.url, path="/access/"), sub="o")
    expect(page.get_by_role("main")).to_contain_text("olivia")
