"""The first five minutes: the gateway starter, a key, a pasted client and an approval."""

import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_usable, wait_until_live
from tests.support.clients import run_pasted
from tests.support.server import PATIENCE, Site

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """As the starter's README says, with no Python on the PATH."""
    with Site(tmp_path_factory.mktemp("shop"), PATH="") as site:
        site.run("init", "--template", "gateway")
        readme = (site.folder / "README.md").read_text()
        added = site.run(*shlex.split(re.search("harnessweaver (principal .*)", readme)[1]))
        site.password = added.stdout.split()[-1]
        site.server = site.serve()
        yield site


@pytest.fixture
def page(shop, visitors):
    permissions = ["clipboard-read", "clipboard-write"]
    return visitors.open(shop.server.url, "me", shop.password, permissions=permissions)


def make_key(page, name):
    page.get_by_role("link", name="Connect an agent").click()
    page.get_by_label("The agent's name").fill(name)
    page.get_by_role("button", name="Make a key").click()
    key = page.locator("[data-secret]").inner_text()
    wait_until_live(page)
    return key


def copied(page, title):
    client = page.locator("details", has=page.get_by_text(title, exact=True))
    client.locator("summary").click()
    client.get_by_role("button", name="Copy").last.click()
    expect(client.get_by_text("Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_an_mcp_client_connects_and_its_refund_is_approved_and_paid_once(shop, page):
    key = make_key(page, "desktop")
    arrivals = page.get_by_role("region", name="See it arrive")
    expect(arrivals).to_contain_text("Waiting for the first call from desktop")
    settings = copied(page, "An MCP client's settings")
    assert "['lookup_order', 'refund']" in run_pasted("mcp", settings, "")
    expect(arrivals).to_contain_text("The key works")

    with ThreadPoolExecutor() as pool:
        refund = ["refund", {"order": "A1042", "usd": 250}]
        answer = pool.submit(run_pasted, "mcp", settings, "", refund)
        request = arrivals.get_by_role("link", name="Open the request")
        # The client and the shop's server must both start first.
        link = request.get_attribute("href", timeout=PATIENCE * 1000)
        assert not (shop.folder / "refunds.log").exists()
        inbox = page.context.new_page()
        inbox.goto(link)
        inbox.get_by_role("button", name="Approve", exact=True).click()
        assert "refunded_usd" in answer.result()
    page.bring_to_front()
    expect(arrivals).to_contain_text("Completed")
    assert (shop.folder / "refunds.log").read_text() == "A1042 250.00\n"
    expect(page.locator("[data-secret]")).to_have_text(key)
    assert_usable(page)


def test_a_reload_makes_no_second_key_and_shows_the_first_no_more(page):
    key = make_key(page, "reloaded")
    page.reload()
    expect(page.get_by_text("That key was made already")).to_be_visible()
    assert key not in page.content()
    assert_usable(page)
    keys = page.request.get("/api/v1/keys?principal=reloaded").json()["items"]
    assert len(keys) == 1


def test_a_tool_that_a_client_offers_is_listed_and_its_command_writes_the_manifest(shop, page):
    key = make_key(page, "scripted")
    tool = '{"type": "function", "name": "send_email", "description": "<b>Mail</b> someone."}'
    text = copied(page, "OpenAI SDK").replace("input=", f"tools=[{tool}], input=")
    assert "The gateway works" in run_pasted("openai", text, key)
    offered = page.get_by_role("region", name="Tools without a manifest")
    expect(offered).to_contain_text("<b>Mail</b> someone.")
    command = offered.get_by_role("button", name="Copy").get_attribute("data-copy")
    shop.run(*shlex.split(command)[1:], HARNESSWEAVER_API_KEY=key)
    assert "transport: client" in (shop.folder / "tools/send_email.tool.yaml").read_text()


def test_a_server_without_the_mcp_extra_says_how_to_install_it(shop, visitors):
    hidden = "import sys; sys.modules['mcp'] = None; import harnessweaver.cli.main as m; m.main()"
    with Site(shop.folder / "bare") as site:
        site.run("init", "--template", "gateway")
        added = site.run("principal", "add", "acme", "me", "--allow", "run", "--generate-password")
        site.command = (sys.executable, "-c", hidden)
        page = visitors.open(site.serve().url, "me", added.stdout.split()[-1], path="/connect/")
        expect(page.get_by_text("pip install 'harnessweaver[mcp]'")).to_be_visible()


def test_a_gateway_among_the_tasks_leads_here(page):
    page.goto("/tasks/")
    page.get_by_role("link", name="The shop's orders").click()
    expect(page.get_by_role("heading", name="Connect an agent")).to_be_visible()
