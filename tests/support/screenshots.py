"""What scripts/screenshots runs: a refund and a conversation in the demo."""

import tempfile

from playwright.sync_api import expect

from tests.support.browser import DESKTOP, Visitors, launch_chromium, wait_until_live
from tests.support.server import REPO, Site

IMAGES = REPO / "docs/images"
WIDTH = 1280
_BOTTOMS = "parts => parts.map((part) => part.getBoundingClientRect().bottom + scrollY)"


def photograph(page, name):
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    bottom = max(page.locator("main > *").evaluate_all(_BOTTOMS))
    page.set_viewport_size({"width": WIDTH, "height": round(bottom) + 32})
    page.screenshot(path=IMAGES / name, animations="disabled")


def take_pictures(visitors, demo):
    def visit(name, path="/"):
        return visitors.open(demo.url, name, demo.password_of(name), path=path)

    support = visit("support", "/tasks/refund-desk/refund/")
    support.get_by_role("textbox").first.fill(
        "Refund $250 for order A1042, the desk arrived scratched."
    )
    support.get_by_role("button", name="Start").click()
    support.wait_for_url("**/runs/*/")

    finance = visit("finance")
    finance.get_by_role("link", name="Refund $250.00 on order A1042").click()
    approve = finance.get_by_role("button", name="Approve", exact=True)
    expect(approve).to_be_visible()
    wait_until_live(finance)
    photograph(finance, "inbox.png")

    approve.click()
    expect(support.locator("#run-head")).to_have_attribute("data-status", "completed")
    finance.goto(support.url)
    wait_until_live(finance)
    photograph(finance, "timeline.png")

    finance.set_viewport_size(DESKTOP)
    finance.goto("/chat/")
    finance.get_by_role("link", name="Show my bookings").click()
    expect(finance.get_by_text("Which booking?")).to_be_visible()
    wait_until_live(finance)
    finance.mouse.move(0, 0)
    finance.screenshot(path=IMAGES / "chat.png", animations="disabled")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(folder) as site,
        launch_chromium() as browser,
    ):
        take_pictures(Visitors(browser), site.demo())
