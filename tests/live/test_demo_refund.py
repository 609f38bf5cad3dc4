"""The demo's refund desk on a real model and a real server, answered in a browser."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitors, launch_chromium
from tests.support.people import PASSWORD
from tests.support.server import Site, wait_until
from tests.support.shopfloor import hire_staff

pytestmark = [pytest.mark.live, pytest.mark.browser]

INSTRUCTIONS = "You are a refund desk. Use the refund tool once, then confirm."


@pytest.fixture
def site(tmp_path):
    if not os.environ.get("HARNESSWEAVER_LIVE_OPENAI_URL"):
        pytest.skip("No live model: set HARNESSWEAVER_LIVE_OPENAI_URL (see docs/models.md).")
    with Site(tmp_path, MODEL_KEY=os.environ.get("HARNESSWEAVER_LIVE_KEY") or "none") as site:
        yield site


@pytest.fixture
def app(site):
    """The demo's app, made easy enough for a very small model: one tool and a short prompt."""
    site.run("init", "desk")
    folder = site.folder / "desk"
    overlay = {
        "models": {
            "provider": "openai.chat",
            "base_url": os.environ["HARNESSWEAVER_LIVE_OPENAI_URL"],
            "api_key_env": "MODEL_KEY",
            "aliases": {"main": os.environ["HARNESSWEAVER_LIVE_MODEL"]},
            "temperature": 0,
            "max_tokens": 100,
        },
        "tasks": {"refund": {"input": "str", "tools": ["refund"]}},
    }
    (folder / "harness.live.yaml").write_text(json.dumps(overlay))
    (folder / "prompts" / "refund@1.md").write_text(INSTRUCTIONS)
    return folder


@pytest.fixture
def visitors(app):
    with launch_chromium() as chromium:
        opened = Visitors(chromium)
        yield opened
        opened.close()


def deploy(app):
    """A new prompt, and a new optional field in the schema of the tool that waits."""
    (app / "prompts" / "refund@1.md").write_text(f"{INSTRUCTIONS} Be brief.")
    manifest, properties = app / "tools" / "refund.tool.yaml", "    properties:\n"
    before = manifest.read_text()
    assert properties in before
    manifest.write_text(before.replace(properties, f"{properties}      ticket: {{type: string}}\n"))


def refunds(site):
    with closing(sqlite3.connect(site.home / "shop.sqlite3")) as shop:
        return shop.execute("SELECT order_id, cents FROM refunds").fetchall()


def test_a_refund_is_approved_across_a_kill_and_a_deploy_and_paid_once(site, app, visitors):
    server = site.serve(app / "harness.yaml", "--env", "live")
    api = server.api(hire_staff(site))
    page = visitors.open(server.url, "olivia", PASSWORD, path="/tasks/refund-desk/refund/")
    page.get_by_role("textbox").first.fill("Refund 250 dollars for order A1042.")
    page.get_by_role("button", name="Start").click()
    page.get_by_role("link", name="Review and answer").click(timeout=180_000)
    expect(page.get_by_role("heading", level=1)).to_have_text("Refund $250.00 on order A1042")
    [waiting] = api.get("runs").json()["items"]

    server.kill()
    deploy(app)
    # This process dies too, when the money has moved and before the result is stored.
    server.start(HARNESSWEAVER_FAULT="effect.after")
    page.reload()
    page.get_by_role("button", name="Approve", exact=True).click(no_wait_after=True)
    wait_until(lambda: not server.is_alive, "the crash")
    assert refunds(site) == [("A1042", 250_00)]
    server.start()

    def at_rest():
        run = api.get(f"runs/{waiting['run_id']}").json()
        return run["status"] not in ("pending", "running") and run

    run = wait_until(at_rest, "the run to go on", seconds=240)
    # A tiny model sometimes asks for the same refund again, which then waits for a person.
    assert run["status"] == "completed" or run["approval"]["kind"] == "approval", run["summary"]
    assert refunds(site) == [("A1042", 250_00)]
    page.goto(f"/runs/{run['run_id']}/")
    expect(page.locator("#timeline")).to_contain_text("Approved by Olivia Owner")
    expect(page.locator(".step.kind-tool")).to_contain_text("Returned without an error")
