"""Evals, replay and what-if, as a visitor of the demo tries them."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_usable
from tests.support.server import Site

pytestmark = pytest.mark.browser

DRAFT = "/manage/profiles/tenant/"
# As if a server that had taken the trial on were still at work, until `_LET_GO`.
_HOLD = """
from datetime import timedelta
from django.utils import timezone
from dashboard.evals.models import Trial, TriedRun
Trial.objects.update(state="running", held_until=timezone.now() + timedelta(hours=1))
TriedRun.objects.update(verdict="", why="")
"""
_LET_GO = """
from django.utils import timezone
from dashboard.evals.models import Trial
Trial.objects.update(held_until=timezone.now())
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("whatif")) as site:
        yield site


@pytest.fixture(scope="module")
def demo(site):
    return site.demo()


@pytest.fixture
def page(visitors, demo):
    return visitors.open(demo.url, "admin", demo.password_of("admin"), path="/evals/")


def test_from_a_shadow_guard_to_a_run_its_replay_and_a_test_case(page):
    # The gateway's task is sampled too, and has panels of the same names.
    refund = page.locator("section").filter(has=page.get_by_role("heading", name="Refund"))
    expect(refund.get_by_role("group", name="The grader schema_valid")).to_contain_text("% passed")
    assert_usable(page)

    refund.get_by_role("link", name="that it would have fired on").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("“legal-threats” would have fired")
    assert_usable(page)

    page.locator(".row-link").first.click()
    expect(page.locator("#run-input")).to_contain_text("chargeback")
    page.get_by_role("link", name="Replay").click()
    expect(page.get_by_role("heading", name="This run would stay the same")).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("link", name="Save as test case").click()
    assert "chargeback" in download.value.path().read_text()


def test_a_draft_is_tried_through_a_crash_and_summed_up_before_publishing(page, site, demo):
    page.goto(DRAFT)
    page.get_by_role("button", name="Try on recent runs").click()
    headline = page.get_by_role("heading", name=re.compile(r"would have changed [1-9]\d* of"))
    expect(headline).to_be_visible()
    found = headline.inner_text()
    assert_usable(page)

    site.django(_HOLD)
    page.reload()
    expect(page.get_by_role("progressbar", name="Runs replayed")).to_be_visible()
    demo.kill()
    expect(page.get_by_text("Connection lost")).to_be_visible()
    site.django(_LET_GO)
    demo.start()
    expect(headline).to_have_text(found)
    expect(page.get_by_text("Connection lost")).to_be_hidden()

    page.get_by_role("link", name=re.compile(r"\d would now be blocked")).press("Enter")
    expect(page.get_by_role("heading", name="Runs that would now be blocked")).to_be_visible()
    page.locator("#runs .row-link").first.click()
    expect(page.locator("#first-difference + tr")).to_contain_text("“deny-above-400” blocks")
    assert_usable(page)

    page.goto(DRAFT)
    editor = page.get_by_role("textbox", name="The draft")
    editor.fill(editor.input_value().replace("> 50", "> 75"))
    page.get_by_role("button", name="Save and review").click()
    expect(headline).to_have_text(found)
    expect(page.get_by_text("The draft has changed since this was tried")).to_be_visible()
    assert_usable(page)

    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#trial[data-state=done]")).to_be_visible()
    expect(headline).not_to_have_text(found)
